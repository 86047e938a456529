package shedlock

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// batchTime limits a batch, leaving its calls time to go alone. It is what a
// row that someone else has locked can cost the other names.
const batchTime = time.Second

// A batch is the calls that share a round trip. Their results are set when
// done is closed.
type batch[Q, R any] struct {
	calls []queued[Q, R]
	done  chan struct{}
	// watcher is the first caller that can be cancelled.
	watcher atomic.Pointer[watcher]
}

// A watcher waits for a batch or for cancelled, and then closes woken.
type watcher struct {
	cancelled <-chan struct{}
	woken     chan struct{}
}

// await waits until b is done, which it reports, or cancelled is closed.
// Callers tend to share one context, and would all contend for its channel, so
// one of them watches it for the rest.
func (b *batch[Q, R]) await(cancelled <-chan struct{}) bool {
	w := b.watcher.Load()
	switch {
	case cancelled == nil:
		<-b.done
		return true
	case w != nil && w.cancelled == cancelled:
		<-w.woken
	default:
		if w == nil {
			w = &watcher{cancelled, make(chan struct{})}
			b.watcher.Store(w)
			defer close(w.woken)
		}
		select {
		case <-b.done:
		case <-cancelled:
		}
	}
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

type queued[Q, R any] struct {
	ctx      context.Context
	deadline time.Time
	request  Q

	sent  bool
	value R
	err   error
}

// A sendBatch sends requests and stores each result in the call at its index.
type sendBatch[Q, R any] func(ctx context.Context, requests []Q, calls []*queued[Q, R]) error

// A batchError is a failure of a whole batch that one of its calls may have
// caused, so that each must try alone.
type batchError struct{ error }

func (e batchError) Unwrap() error { return e.error }

// serve sends the calls that are still wanted, one for each name, and sets the
// result of every call.
func (q *queue[Q, R]) serve(calls []queued[Q, R]) {
	now := time.Now()
	deadline := now.Add(min(batchTime, q.op.timeout/2))
	requests := make([]Q, 0, len(calls))
	sent := make([]*queued[Q, R], 0, len(calls))
	byName := make(map[string]*queued[Q, R], len(calls))
	var twins []*queued[Q, R]
	for i := range calls {
		c := &calls[i]
		if c.err = c.ctx.Err(); c.err == nil && !now.Before(c.deadline) {
			c.err = context.DeadlineExceeded
		}
		if c.err != nil {
			continue
		}
		name := q.name(c.request)
		if byName[name] != nil {
			twins = append(twins, c)
			continue
		}
		if c.deadline.Before(deadline) {
			deadline = c.deadline
		}
		c.sent, byName[name] = true, c
		requests, sent = append(requests, c.request), append(sent, c)
	}
	if len(sent) > 0 {
		q.exchange(deadline, requests, sent)
	}
	for _, c := range twins {
		c.err = ErrSendAlone
		if first := byName[q.name(c.request)]; first.err == nil && q.infer != nil {
			if value, ok := q.infer(first.request, first.value, c.request); ok {
				c.value, c.err = value, nil
			}
		}
	}
}

// exchange makes the round trip, under no caller's context, so that no caller
// can cancel it for the others.
func (q *queue[Q, R]) exchange(deadline time.Time, requests []Q, calls []*queued[Q, R]) {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	if len(calls) == 1 {
		calls[0].value, calls[0].err = q.op.one(ctx, requests[0])
	} else if err := q.many(ctx, requests, calls); err != nil {
		if !isTransient(err) {
			err = batchError{err}
		}
		for _, c := range calls {
			c.err = err
		}
	}
	if time.Now().Before(deadline) {
		return
	}
	for _, c := range calls {
		if c.err != nil && !errors.Is(c.err, ErrLost) {
			c.err = batchError{c.err}
		}
	}
}
