package shedlock

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/shedlock-go/shedlock/internal/wallclock"
)

const (
	firstRetry = 4 * time.Millisecond
	lastRetry  = 250 * time.Millisecond
)

// An operation is one kind of store call, with its time limit and retries.
type operation[Q, R any] struct {
	timeout time.Duration
	clock   *alarmClock
	crowd   *crowd
	one     func(context.Context, Q) (R, error)
	// age, if set, returns a call as it should be sent d after it was made.
	age func(q Q, d time.Duration) Q
	// tries, if set, limits how often a call is sent.
	tries int
	// queue is nil unless the provider takes batches.
	queue *queue[Q, R]
}

func newOperation[Q, R any](e *Executor, one func(context.Context, Q) (R, error)) *operation[Q, R] {
	return &operation[Q, R]{timeout: e.timeout, clock: &e.clock, crowd: &e.crowd, one: one}
}

// A reply is the outcome of a call, with what is known of its effect.
type reply[R any] struct {
	value R
	err   error
	// repeated says that an earlier try failed, and may have taken effect.
	repeated bool
	// unsent says that the last try never left this process.
	unsent bool
	// inFlight, if the caller left early, is closed when the try has ended.
	inFlight <-chan struct{}
}

// call sends q, and again after errors that may pass, until ctx ends or the
// time limit, counted from start, is reached.
func (o *operation[Q, R]) call(ctx context.Context, start time.Time, q Q) reply[R] {
	deadline := start.Add(o.timeout)
	alone, repeated, pause := o.queue == nil, false, firstRetry
	var cause error
	for try, original := 1, q; ; try++ {
		if try > 1 && o.age != nil {
			q = o.age(original, time.Since(start))
		}
		var r reply[R]
		if alone {
			r = o.send(ctx, deadline, q)
		} else {
			r = o.queue.do(ctx, deadline, q, try)
		}
		repeated = repeated || r.repeated
		r.repeated = repeated
		if r.err == nil || ctx.Err() != nil || errors.Is(r.err, ErrLost) {
			return r
		}
		undecided := !alone && errors.Is(r.err, ErrSendAlone)
		repeated = repeated || !undecided && !r.unsent
		// The time limit cuts the last try short; an earlier one says more.
		left := time.Until(deadline)
		if cause == nil || left > 0 {
			cause = r.err
		}
		_, inBatch := errors.AsType[batchError](r.err)
		switch {
		case left <= 0:
		case undecided || inBatch:
			alone, cause = true, nil
			continue
		case !isTransient(r.err) || o.tries > 0 && try >= o.tries:
			return r
		default:
			wait := jitter(pause)
			pause = min(2*pause, lastRetry)
			if err := sleep(ctx, min(wait, left)); err != nil {
				return r
			}
			if wait < left {
				continue
			}
		}
		r.err = Transient(fmt.Errorf("the store did not succeed within %v: %w", o.timeout, cause))
		return r
	}
}

// send makes one try, alone and on the caller's goroutine.
func (o *operation[Q, R]) send(ctx context.Context, deadline time.Time, q Q) (r reply[R]) {
	limited := o.limit(ctx, deadline)
	defer limited.end()
	if r.value, r.err = o.one(limited, q); r.err != nil {
		r.err = limited.explain(r.err)
	}
	return r
}

func (o *operation[Q, R]) limit(ctx context.Context, deadline time.Time) *callContext {
	return &callContext{parent: ctx, deadline: deadline, clock: o.clock}
}

// jitter returns a time between half of d and d, so that nodes fall out of step.
func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2) }

func sleep(ctx context.Context, d time.Duration) error {
	wallclock.Wait(ctx.Done(), d)
	return ctx.Err()
}
