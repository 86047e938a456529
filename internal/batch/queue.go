// Package batch sends calls that come at the same time in one round trip.
package batch

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"
)

const (
	// firstStall is how long a round trip counts against [Config.MaxInFlight], so
	// that one blocked call holds up no others. It doubles, up to maxStall, for
	// each round trip that has outlasted it: the store may just be busy, and more
	// calls would make that worse.
	firstStall = 100 * time.Millisecond
	maxStall   = 500 * time.Millisecond
	// extraInFlight is how many more round trips may be in flight for full
	// batches, which gain nothing by waiting.
	extraInFlight = 2
	// A batch that is not full leaves once quietYields yields of the processor in
	// a row have brought no further call, or after maxGather.
	quietYields = 16
	maxGather   = time.Millisecond
)

// ErrSendAlone is the result of a call that its batch left undecided and
// without effect.
var ErrSendAlone = errors.New("shedlock: call must be sent alone")

// Config describes one kind of call, with requests Q and results R.
type Config[Q, R any] struct {
	// One sends a single call, under its caller's context.
	One func(context.Context, Q) (R, error)
	// Many sends several calls, under no caller's context, and returns a result
	// for each. If it is nil, every call is sent alone.
	Many func(context.Context, []Q) ([]Result[R], error)
	// Key names what a call acts on. Two calls with one key never share a batch.
	Key func(Q) string
	// MaxSize is the most calls in a batch, and MaxInFlight is how many round
	// trips may be in flight before calls wait.
	MaxSize, MaxInFlight int
	// Timeout is how long callers usually wait. The queue's own waits stay well
	// below it.
	Timeout time.Duration
}

// A Result is the outcome of a call.
type Result[R any] struct {
	Value R
	Err   error
}

// A Reply is a Result with what is known of the call's effect.
type Reply[R any] struct {
	Result[R]
	// Repeated says that the call was sent before, and may have taken effect then.
	Repeated bool
	// Unsent says that the call never left this process.
	Unsent bool
	// InFlight, if the caller left before its batch ended, is closed when that has.
	InFlight <-chan struct{}
}

// A Queue batches calls of one kind. It is safe for concurrent use, and has no
// goroutine while it is idle.
type Queue[Q, R any] struct {
	config Config[Q, R]

	mu      sync.Mutex
	waiting []*call[Q, R]
	// gathering is set while a goroutine is about to take the next batch.
	gathering bool
	// inFlight counts the round trips that have not ended or stalled, and stalled
	// those that have stalled and not ended.
	inFlight, stalled int
}

type call[Q, R any] struct {
	ctx     context.Context
	request Q
	try     int
	// batchSize is zero until the call leaves the queue. Queue.mu guards it.
	batchSize int
	// reply and alone are set when done is closed. If alone is set, the call has
	// no result yet and its caller must send it.
	done  chan struct{}
	reply Reply[R]
	alone bool
}

// NewQueue returns an empty queue.
func NewQueue[Q, R any](c Config[Q, R]) *Queue[Q, R] { return &Queue[Q, R]{config: c} }

// Do sends a request and waits for its reply or the end of ctx, which must have
// a deadline. A caller that repeats a failed call counts its tries from 1.
func (q *Queue[Q, R]) Do(ctx context.Context, request Q, try int) Reply[R] {
	c := &call[Q, R]{ctx: ctx, request: request, try: try, alone: q.config.Many == nil}
	if !c.alone {
		if left := q.wait(c); left != nil {
			return *left
		}
	}
	if c.alone {
		c.reply.Value, c.reply.Err = q.config.One(ctx, request)
	}
	return c.reply
}

// wait queues c and returns nil when it is done, or else the reply for a caller
// whose context ended first.
func (q *Queue[Q, R]) wait(c *call[Q, R]) *Reply[R] {
	c.done = make(chan struct{})
	q.mu.Lock()
	q.waiting = append(q.waiting, c)
	q.startNext()
	q.mu.Unlock()
	select {
	case <-c.done:
		return nil
	case <-c.ctx.Done():
	}
	q.mu.Lock()
	batchSize := c.batchSize
	q.mu.Unlock()
	switch batchSize {
	case 0:
		return &Reply[R]{Result: Result[R]{Err: c.ctx.Err()}, Unsent: true}
	case 1:
		// It runs under the same context, and its own error says more.
		<-c.done
		return nil
	}
	return &Reply[R]{Result: Result[R]{Err: c.ctx.Err()}, InFlight: c.done}
}

// startNext starts a round trip if calls wait and there is room for it. The
// caller holds q.mu.
func (q *Queue[Q, R]) startNext() {
	limit := max(q.config.MaxInFlight, 1)
	if len(q.waiting) >= q.config.MaxSize {
		limit += max(0, extraInFlight-q.stalled)
	}
	if len(q.waiting) > 0 && !q.gathering && q.inFlight < limit {
		q.gathering = true
		q.inFlight++
		go q.sendNext()
	}
}

// sendNext takes a batch from the queue and sees it to its end.
func (q *Queue[Q, R]) sendNext() {
	q.gather()
	q.mu.Lock()
	calls := q.take()
	q.gathering = false
	stalled := make(chan struct{})
	stall := time.AfterFunc(min(firstStall<<min(q.stalled, 3), maxStall, q.config.Timeout/4), func() {
		q.count(-1, +1)
		close(stalled)
	})
	q.startNext()
	q.mu.Unlock()

	q.send(calls)
	for _, c := range calls {
		close(c.done)
	}
	if stall.Stop() {
		q.count(-1, 0)
	} else {
		<-stalled // Else the count could dip below zero.
		q.count(0, -1)
	}
}

func (q *Queue[Q, R]) count(inFlight, stalled int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.inFlight += inFlight
	q.stalled += stalled
	q.startNext()
}

// gather lets the goroutines that are ready to run add their calls. Jobs that
// are due together wake one by one, and if the first went alone, the rest would
// wait out its round trip. A timer would take a millisecond on an idle machine.
func (q *Queue[Q, R]) gather() {
	start := time.Now()
	for seen, quiet := 0, 0; quiet < quietYields && time.Since(start) < maxGather; quiet++ {
		q.mu.Lock()
		n := len(q.waiting)
		q.mu.Unlock()
		if n >= q.config.MaxSize {
			return
		}
		if n > seen {
			seen, quiet = n, 0
		}
		runtime.Gosched()
	}
}

// take removes the next batch from the queue, and drops the calls whose callers
// have left. The caller holds q.mu.
func (q *Queue[Q, R]) take() []*call[Q, R] {
	calls := make([]*call[Q, R], 0, min(len(q.waiting), q.config.MaxSize))
	for len(q.waiting) > 0 && len(calls) < q.config.MaxSize {
		if c := q.waiting[0]; c.ctx.Err() == nil {
			calls = append(calls, c)
		}
		q.waiting[0], q.waiting = nil, q.waiting[1:]
	}
	for _, c := range calls {
		c.batchSize = len(calls)
	}
	return calls
}
