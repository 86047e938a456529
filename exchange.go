package shedlock

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock/internal/wallclock"
)

const (
	// batchTime limits a batch's first round trip, leaving its calls time to go
	// alone. It is what a row that someone else has locked costs the other names.
	batchTime = time.Second
	// batchTries is how often a batch may fail before a call in it is suspected.
	batchTries = 3
	// fewCalls can go alone without adding to a store's troubles.
	fewCalls = 4
)

// A sendBatch sends requests and stores each result in the call at its index.
type sendBatch[Q, R any] func(ctx context.Context, requests []Q, calls []*queued[Q, R]) error

// A batchError is a failure of a whole batch that one of its calls may have
// caused, so that each must try alone.
type batchError struct{ error }

func (e batchError) Unwrap() error { return e.error }

// exchange gets the results of calls with distinct names. If they fail together
// it finds out whether to split them up: that isolates a name that is blocked,
// but would keep an overloaded store down.
func (q *queue[Q, R]) exchange(deadline time.Time, calls []*queued[Q, R]) {
	patience := min(batchTime, q.op.timeout/2)
	limit := wallclock.Earlier(deadline, time.Now().Add(patience))
	err := q.roundTrip(limit, calls)
	timedOut := time.Until(limit) <= 0
	persistent := func(c *queued[Q, R]) bool { return c.try >= batchTries }
	if !timedOut && (err == nil || isTransient(err) && !slices.ContainsFunc(calls, persistent)) {
		return
	}
	calls = slices.DeleteFunc(calls, func(c *queued[Q, R]) bool { return answered(c.err) })
	for _, c := range calls {
		c.repeated = true
	}
	switch {
	case len(calls) <= fewCalls, !timedOut && !isTransient(err), q.answersAlone(wallclock.Earlier(deadline, time.Now().Add(patience/2)), calls):
		for _, c := range calls {
			c.err = batchError{c.err}
		}
	case timedOut && time.Until(deadline) > 0:
		_ = q.roundTrip(deadline, calls) // Each call has the error too.
	}
}

// roundTrip runs under no caller's context, so that none can cancel it for the
// others. It returns the error, if any, that all the calls got.
func (q *queue[Q, R]) roundTrip(deadline time.Time, calls []*queued[Q, R]) error {
	if c := calls[0]; len(calls) == 1 {
		r := q.op.send(context.Background(), deadline, c.request)
		c.value, c.err = r.value, r.err
		return nil
	}
	requests := make([]Q, len(calls))
	for i, c := range calls {
		requests[i] = c.request
	}
	ctx := q.op.limit(context.Background(), deadline)
	defer ctx.end()
	err := ctx.explain(q.many(ctx, requests, calls))
	if err != nil {
		for _, c := range calls {
			c.err = err
		}
	}
	return err
}

// answersAlone sends two of the calls, as one may be the blocked one, and
// reports whether the store answered either. They are repeated with the rest.
func (q *queue[Q, R]) answersAlone(deadline time.Time, calls []*queued[Q, R]) bool {
	var yes atomic.Bool
	var wg sync.WaitGroup
	for _, c := range []*queued[Q, R]{calls[0], calls[len(calls)-1]} {
		wg.Go(func() {
			if time.Until(deadline) > 0 && answered(q.op.send(context.Background(), deadline, c.request).err) {
				yes.Store(true)
			}
		})
	}
	wg.Wait()
	return yes.Load()
}

func answered(err error) bool { return err == nil || errors.Is(err, ErrLost) }
