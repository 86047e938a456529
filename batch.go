package shedlock

import (
	"context"
	"sync/atomic"
	"time"
)

// A batch is the calls that share a round trip. Their results are set when
// done is closed.
type batch[Q, R any] struct {
	*room[Q, R]
	done chan struct{}
	// users counts the callers that are still there, and the round trip. At zero,
	// gone is closed.
	users atomic.Int32
	gone  chan struct{}
	// watcher is the first caller that can be cancelled.
	watcher atomic.Pointer[watcher]
}

// A room is a batch's memory. It is used again, since under load collecting it
// would cost more than the calls.
type room[Q, R any] struct {
	calls  []queued[Q, R]
	byName map[string]*queued[Q, R]
}

func (q *queue[Q, R]) newBatch() *batch[Q, R] {
	r, ok := q.spare.Get().(*room[Q, R])
	if !ok {
		r = &room[Q, R]{byName: make(map[string]*queued[Q, R])}
	}
	b := &batch[Q, R]{room: r, done: make(chan struct{}), gone: make(chan struct{})}
	b.users.Store(1)
	return b
}

func (q *queue[Q, R]) leave(b *batch[Q, R]) {
	if b.users.Add(-1) == 0 {
		close(b.gone)
		clear(b.calls)
		clear(b.byName)
		b.calls = b.calls[:0]
		q.spare.Put(b.room)
	}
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
	// try counts from 1. After the first, ctx ends at the deadline.
	try int

	sent, repeated bool
	value          R
	err            error
}

// deadlineOf returns when a batch must be over: at the first deadline that no
// caller watches for itself, or else at the last.
func deadlineOf[Q, R any](calls []queued[Q, R]) time.Time {
	var first, last time.Time
	for i := range calls {
		if c := &calls[i]; c.try == 1 && (first.IsZero() || c.deadline.Before(first)) {
			first = c.deadline
		} else if c.deadline.After(last) {
			last = c.deadline
		}
	}
	if first.IsZero() {
		return last
	}
	return first
}

// serve sends the calls that are still wanted, one for each name, and sets the
// result of every call.
func (q *queue[Q, R]) serve(r *room[Q, R]) {
	now, calls, byName := time.Now(), r.calls, r.byName
	sent := make([]*queued[Q, R], 0, len(calls))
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
		c.sent, byName[name] = true, c
		sent = append(sent, c)
	}
	if len(sent) > 0 {
		q.exchange(deadlineOf(calls), sent)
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
