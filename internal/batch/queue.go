// Package batch sends calls that come at the same time in one round trip.
package batch

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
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
	quietYields = 128
	maxGather   = time.Millisecond
	// maxOverrun is how far a call may outlast its deadline for the sake of sharing
	// its batch's timer. A timer for each call would double the queue's cost.
	maxOverrun = 10 * time.Millisecond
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
	// Timeout is the longest that a caller waits.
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

	mu sync.Mutex
	// waiting has the batches that have not left. Calls join the last.
	waiting []*batch[Q, R]
	// gathering is set while a goroutine is about to take the next batch.
	gathering bool
	// inFlight counts the round trips that have not ended or stalled, and stalled
	// those that have stalled and not ended.
	inFlight, stalled int
}

// A batch is the calls that share a round trip.
type batch[Q, R any] struct {
	// calls and sent are guarded by Queue.mu.
	calls []*call[Q, R]
	sent  bool
	// ctx ends [Config.Timeout] after the first call joined, or once done is closed.
	ctx    context.Context
	cancel context.CancelFunc
	// done is closed when the calls have their results.
	done chan struct{}
}

type call[Q, R any] struct {
	ctx      context.Context
	deadline time.Time
	request  Q
	try      int
	reply    Reply[R]
	// alone says that the call has no result yet, and its caller must send it.
	alone bool
}

// NewQueue returns an empty queue.
func NewQueue[Q, R any](c Config[Q, R]) *Queue[Q, R] { return &Queue[Q, R]{config: c} }

// Do sends a request, and waits for its reply until the deadline or the end of
// ctx. A caller that repeats a failed call counts its tries from 1.
func (q *Queue[Q, R]) Do(ctx context.Context, deadline time.Time, request Q, try int) *Reply[R] {
	c := &call[Q, R]{ctx: ctx, deadline: deadline, request: request, try: try, alone: q.config.Many == nil}
	c.reply.Repeated = try > 1
	if !c.alone {
		if left := q.wait(c); left != nil {
			return left
		}
	}
	if c.alone {
		q.sendOne(c)
	}
	return &c.reply
}

// wait queues c and returns nil when its batch is done, or else the reply for a
// caller whose time ran out first.
func (q *Queue[Q, R]) wait(c *call[Q, R]) *Reply[R] {
	ctx := c.ctx
	if time.Until(c.deadline) < q.config.Timeout-maxOverrun {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, c.deadline)
		defer cancel()
	}
	b := q.add(c)
	select {
	case <-b.ctx.Done():
	case <-ctx.Done():
	}
	select {
	case <-b.done:
		return nil
	default:
		return q.leave(b, c, cmp.Or(ctx.Err(), context.DeadlineExceeded))
	}
}

func (q *Queue[Q, R]) add(c *call[Q, R]) *batch[Q, R] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := len(q.waiting); n == 0 || len(q.waiting[n-1].calls) == q.config.MaxSize || q.waiting[n-1].ctx.Err() != nil {
		b := &batch[Q, R]{done: make(chan struct{})}
		b.ctx, b.cancel = context.WithTimeout(context.Background(), q.config.Timeout)
		q.waiting = append(q.waiting, b)
	}
	b := q.waiting[len(q.waiting)-1]
	b.calls = append(b.calls, c)
	q.startNext()
	return b
}

// leave takes c out of its batch if that has not left, and returns the reply for
// its caller, or nil if c has its own result after all.
func (q *Queue[Q, R]) leave(b *batch[Q, R], c *call[Q, R], err error) *Reply[R] {
	reply := &Reply[R]{Err: err, Repeated: c.try > 1}
	q.mu.Lock()
	single := len(b.calls) == 1
	if reply.Unsent = !b.sent; reply.Unsent {
		b.calls = slices.DeleteFunc(b.calls, func(other *call[Q, R]) bool { return other == c })
	}
	if len(b.calls) == 0 {
		q.waiting = slices.DeleteFunc(q.waiting, func(other *batch[Q, R]) bool { return other == b })
		b.cancel()
	}
	q.mu.Unlock()
	switch {
	case reply.Unsent:
	case single:
		// It runs under the caller's context, and its own error says more.
		<-b.done
		return nil
	default:
		reply.InFlight = b.done
	}
	return reply
}

// startNext starts a round trip if calls wait and there is room for it. The
// caller holds q.mu.
func (q *Queue[Q, R]) startNext() {
	if len(q.waiting) == 0 || q.gathering {
		return
	}
	limit := max(q.config.MaxInFlight, 1)
	if q.firstIsFull() {
		limit += max(0, extraInFlight-q.stalled)
	}
	if q.inFlight < limit {
		q.gathering = true
		q.inFlight++
		go q.sendNext()
	}
}

// firstIsFull reports whether the next batch will get no more calls. The caller holds q.mu.
func (q *Queue[Q, R]) firstIsFull() bool {
	return len(q.waiting) > 1 || len(q.waiting[0].calls) == q.config.MaxSize
}

// sendNext takes a batch from the queue and sees it to its end.
func (q *Queue[Q, R]) sendNext() {
	q.mu.Lock()
	q.gather()
	q.gathering = false
	if len(q.waiting) == 0 { // Its callers have left.
		q.inFlight--
		q.mu.Unlock()
		return
	}
	b := q.waiting[0]
	q.waiting, b.sent = slices.Delete(q.waiting, 0, 1), true
	stalled := make(chan struct{})
	stall := time.AfterFunc(min(firstStall<<min(q.stalled, 3), maxStall, q.config.Timeout/4), func() {
		q.count(-1, +1)
		close(stalled)
	})
	q.startNext()
	q.mu.Unlock()

	q.send(b.ctx, b.calls)
	close(b.done)
	b.cancel()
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
// The caller holds q.mu, which is released meanwhile.
func (q *Queue[Q, R]) gather() {
	start := time.Now()
	for seen, quiet := 0, 0; len(q.waiting) > 0 && !q.firstIsFull() && quiet < quietYields && time.Since(start) < maxGather; quiet++ {
		if n := len(q.waiting[0].calls); n > seen {
			seen, quiet = n, 0
		}
		q.mu.Unlock()
		runtime.Gosched()
		q.mu.Lock()
	}
}
