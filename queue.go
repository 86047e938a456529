package shedlock

import (
	"context"
	"sync"
	"time"
)

const (
	// stallTime is how long queued calls wait for round trips in flight before
	// they stop counting them, so that one blocked call holds up no others.
	// It doubles, up to longestStall, for each that is still out from an earlier
	// stall: the store may just be busy, and more calls would make that worse.
	stallTime    = 100 * time.Millisecond
	longestStall = 500 * time.Millisecond
	// spareFlights are the further round trips that full batches may have.
	spareFlights = 2
)

// A queue coalesces calls of one kind. A call goes out at once, on its own
// goroutine, unless too many round trips are in flight or a [crowd] is waking;
// then it joins a batch that leaves when that is over. There is no timer to wait
// for company, and an idle queue has no goroutine.
type queue[Q, R any] struct {
	op            *operation[Q, R]
	size, flights int
	name          func(Q) string
	many          sendBatch[Q, R]
	// infer, if set, may answer a call from the answer to one of the same name.
	infer func(first Q, answer R, second Q) (R, bool)

	mu      sync.Mutex
	waiting []*batch[Q, R]
	// flying counts the round trips in flight that started in this epoch, and
	// stalled the older ones. A stall starts a new epoch.
	flying, stalled int
	epoch           uint64
	stall           *time.Timer
	// spare has the [room] of batches that everyone has left.
	spare sync.Pool
}

func (o *operation[Q, R]) coalesce(size, flights int, name func(Q) string, many sendBatch[Q, R]) {
	o.queue = &queue[Q, R]{op: o, size: size, flights: max(flights, 1), name: name, many: many}
}

// do makes one try of a call.
func (q *queue[Q, R]) do(ctx context.Context, deadline time.Time, request Q, try int) reply[R] {
	q.mu.Lock()
	if q.flying < q.flights && len(q.waiting) == 0 {
		q.flying++
		gone := q.op.crowd.waking()
		if gone == nil {
			defer q.landedAlone(q.epoch)
			q.mu.Unlock()
			return q.op.send(ctx, deadline, request)
		}
		// The place in flight is kept for the batch that this call starts.
		go func(epoch uint64) {
			gather(gone)
			q.fly(q.landed(epoch), epoch)
		}(q.epoch)
	}
	if try > 1 {
		// It has less time left than the others, and must not cut theirs short.
		limited := q.op.limit(ctx, deadline)
		defer limited.end()
		ctx = limited
	}
	b, i := q.add(queued[Q, R]{ctx: ctx, deadline: deadline, request: request, try: try})
	q.mu.Unlock()

	defer q.leave(b)
	if !b.await(ctx.Done()) {
		return reply[R]{err: ctx.Err(), inFlight: b.done}
	}
	c := &b.calls[i]
	return reply[R]{value: c.value, err: c.err, repeated: c.repeated, unsent: !c.sent}
}

// add puts c in the last waiting batch, or in a new one. The caller holds q.mu.
func (q *queue[Q, R]) add(c queued[Q, R]) (*batch[Q, R], int) {
	n := len(q.waiting)
	if n == 0 {
		q.watch()
	}
	if n == 0 || len(q.waiting[n-1].calls) == q.size {
		q.waiting = append(q.waiting, q.newBatch())
	}
	b := q.waiting[len(q.waiting)-1]
	b.calls = append(b.calls, c)
	b.users.Add(1)
	i := len(b.calls) - 1
	if len(b.calls) == q.size {
		q.launch()
	}
	return b, i
}

// patience is the time until the next stall. The caller holds q.mu.
func (q *queue[Q, R]) patience() time.Duration {
	return min(stallTime<<min(q.stalled, 3), longestStall, q.op.timeout/4)
}

// watch restarts the stall timer. The caller holds q.mu.
func (q *queue[Q, R]) watch() {
	if q.stall == nil {
		q.stall = time.AfterFunc(q.patience(), q.unstall)
	} else {
		q.stall.Reset(q.patience())
	}
}

func (q *queue[Q, R]) unstall() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return
	}
	q.epoch++
	q.stalled, q.flying = q.stalled+q.flying, 0
	q.launch()
	// Calls must not sit out their time limit in the queue.
	for len(q.waiting) > 0 && time.Until(deadlineOf(q.waiting[0].calls)) < q.patience() {
		go q.fly(q.pop(), q.epoch)
	}
}

// launch sends every batch that may leave. The caller holds q.mu.
func (q *queue[Q, R]) launch() {
	for b := q.next(); b != nil; b = q.next() {
		go q.fly(b, q.epoch)
	}
}

// next takes the first batch if it may leave. The caller holds q.mu.
func (q *queue[Q, R]) next() *batch[Q, R] {
	if len(q.waiting) == 0 {
		return nil
	}
	limit := q.flights
	if len(q.waiting[0].calls) == q.size {
		limit += max(0, spareFlights-q.stalled)
	}
	if q.flying >= limit {
		return nil
	}
	return q.pop()
}

// pop takes the first batch and counts it as in flight. The caller holds q.mu.
func (q *queue[Q, R]) pop() *batch[Q, R] {
	b := q.waiting[0]
	q.flying++
	q.waiting[0] = nil
	if q.waiting = q.waiting[1:]; len(q.waiting) == 0 {
		q.stall.Stop()
	} else {
		q.watch()
	}
	return b
}

// landed ends a round trip and returns the batch, if any, that takes its place.
func (q *queue[Q, R]) landed(epoch uint64) *batch[Q, R] {
	q.mu.Lock()
	defer q.mu.Unlock()
	if epoch == q.epoch {
		q.flying--
		return q.next()
	}
	if q.stalled--; len(q.waiting) > 0 {
		q.watch()
	}
	return nil
}

func (q *queue[Q, R]) landedAlone(epoch uint64) {
	if b := q.landed(epoch); b != nil {
		go q.fly(b, epoch)
	}
}

func (q *queue[Q, R]) fly(b *batch[Q, R], epoch uint64) {
	for ; b != nil; b = q.landed(epoch) {
		q.serve(b.room)
		q.op.crowd.gone.Store(&b.gone)
		close(b.done)
		q.leave(b)
		gather(b.gone)
	}
}
