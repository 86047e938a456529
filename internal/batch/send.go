package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
)

const (
	// firstTimeout limits a batch's first round trip, which leaves its calls time
	// to go alone. It is what one blocked call costs the others in its batch.
	firstTimeout = time.Second
	// maxSharedTries is how many times a call may fail with its batch before it is
	// suspected that one call is to blame.
	maxSharedTries = 3
	// fewCalls can go alone without adding much to a store's load.
	fewCalls = 4
)

// send gives each call its result, or tells it to go alone.
//
// When a batch fails as a whole, either one of its calls is to blame, as when
// its row is locked, or the store is. Sending the calls alone cures the first
// and would make the second worse, so two are tried alone to tell which it is.
func (q *Queue[Q, R]) send(shared context.Context, calls []*call[Q, R]) {
	if len(calls) == 1 {
		q.sendOne(calls[0])
		return
	}
	if calls = q.distinct(calls); len(calls) < 2 {
		sendAlone(calls)
		return
	}
	timeout := min(firstTimeout, q.config.Timeout/2)
	timedOut, err := q.roundTrip(shared, timeout, calls)
	keepsFailing := slices.ContainsFunc(calls, func(c *call[Q, R]) bool { return c.try >= maxSharedTries })
	if err == nil || retry.IsTransient(err) && !timedOut && !keepsFailing {
		return
	}
	for _, c := range calls {
		c.reply.Repeated = true
	}
	switch {
	case len(calls) <= fewCalls, !retry.IsTransient(err), q.answersAlone(shared, timeout/2, calls):
		sendAlone(calls)
	case timedOut && shared.Err() == nil:
		q.sendHalves(shared, timeout/2, calls)
	}
}

// sendHalves gives the calls all the time that is left, as the store may only be
// slow. One of them may be blocked as well, so they go in two halves. Once a half
// is answered, the other gets twice as long again, but at least minWait, and then
// its calls go alone.
func (q *Queue[Q, R]) sendHalves(shared context.Context, minWait time.Duration, calls []*call[Q, R]) {
	ctx, cancel := context.WithCancel(shared)
	defer cancel()
	start := time.Now()
	send := func(half []*call[Q, R]) error {
		_, err := q.roundTrip(ctx, q.config.Timeout, half)
		if err != nil && shared.Err() == nil && (ctx.Err() != nil || !retry.IsTransient(err)) {
			sendAlone(half)
		}
		return err
	}
	var wg sync.WaitGroup
	ended := make(chan error, 2)
	for half := range slices.Chunk(calls, (len(calls)+1)/2) {
		wg.Go(func() { ended <- send(half) })
	}
	if <-ended == nil {
		timer := time.AfterFunc(max(2*time.Since(start), minWait), cancel)
		defer timer.Stop()
	}
	wg.Wait()
}

// sendOne sends a call by itself, under its caller's context.
func (q *Queue[Q, R]) sendOne(c *call[Q, R]) {
	ctx, cancel := context.WithDeadline(c.ctx, c.deadline)
	defer cancel()
	c.reply.Value, c.reply.Err = q.config.One(ctx, c.request)
}

// distinct returns the first call of each key, and sends the others alone.
func (q *Queue[Q, R]) distinct(calls []*call[Q, R]) []*call[Q, R] {
	first, seen := make([]*call[Q, R], 0, len(calls)), make(map[string]bool, len(calls))
	for _, c := range calls {
		key := q.config.Key(c.request)
		if c.alone = seen[key]; !c.alone {
			first, seen[key] = append(first, c), true
		}
	}
	return first
}

func sendAlone[Q, R any](calls []*call[Q, R]) {
	for _, c := range calls {
		c.alone = true
	}
}

// roundTrip sets the result of each call. It returns the error, if any, that
// they all got, and whether the time limit caused it.
func (q *Queue[Q, R]) roundTrip(ctx context.Context, timeout time.Duration, calls []*call[Q, R]) (timedOut bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	requests := make([]Q, len(calls))
	for i, c := range calls {
		requests[i] = c.request
	}
	results, err := q.config.Many(ctx, requests)
	if err == nil && len(results) != len(calls) {
		err = fmt.Errorf("the provider gave %d results for %d calls", len(results), len(calls))
	}
	if timedOut = err != nil && expired(ctx); timedOut {
		err = retry.Transient(err)
	}
	for i, c := range calls {
		if c.reply.Err = err; err == nil {
			c.reply.Result, c.alone = results[i], errors.Is(results[i].Err, ErrSendAlone)
		}
	}
	return timedOut, err
}

// answersAlone sends two of the calls, as one may be the blocked one, and
// reports whether the store answered either. They are repeated with the rest.
func (q *Queue[Q, R]) answersAlone(ctx context.Context, timeout time.Duration, calls []*call[Q, R]) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if ctx.Err() != nil {
		return false
	}
	var answered atomic.Bool
	var wg sync.WaitGroup
	for _, c := range []*call[Q, R]{calls[0], calls[len(calls)-1]} {
		wg.Go(func() {
			if _, err := q.config.One(ctx, c.request); err == nil || !retry.IsTransient(err) && !expired(ctx) {
				answered.Store(true)
			}
		})
	}
	wg.Wait()
	return answered.Load()
}

// expired reads the clock, as a socket's deadline can come before the context's timer.
func expired(ctx context.Context) bool {
	deadline, _ := ctx.Deadline()
	return time.Until(deadline) <= 0
}
