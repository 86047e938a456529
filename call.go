package shedlock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock/internal/batch"
	"github.com/shedlock-go/shedlock/internal/retry"
)

// An operation is one kind of store call, with requests Q and results R. It is
// limited in time, retried and, where the provider allows, batched.
type operation[Q, R any] struct {
	policy retry.Policy
	queue  *batch.Queue[Q, R]
	// delayed, if set, returns a request as it should be sent d after it was made.
	delayed func(request Q, d time.Duration) Q
}

// newOperation returns an operation whose calls go alone.
func (e *Executor) newOperation[Q, R any](one func(context.Context, Q) (R, error)) operation[Q, R] {
	return e.newBatched(one, nil, nil)
}

// newBatched returns an operation whose calls, on a [Batcher], go to many if
// they come together. The function name returns a request's lock name.
func (e *Executor) newBatched[Q, R any](
	one func(context.Context, Q) (R, error),
	many func(context.Context, []Q) ([]batch.Result[R], error), name func(Q) string,
) operation[Q, R] {
	c := batch.Config[Q, R]{One: one, Key: name, Timeout: e.timeout}
	if b, ok := e.provider.(Batcher); ok {
		if c.MaxSize, c.MaxInFlight = b.BatchLimits(); c.MaxSize > 1 {
			c.Many = many
		}
	}
	return operation[Q, R]{policy: retry.Policy{Timeout: e.timeout}, queue: batch.NewQueue(c)}
}

// call sends a request, and again after transient errors, until ctx ends or the
// time limit, counted from start, is reached.
func (o operation[Q, R]) call(ctx context.Context, start time.Time, request Q) *batch.Reply[R] {
	tries, next := o.policy.Start(start), request
	for {
		reply := o.queue.Do(ctx, tries.Deadline, next, tries.Count)
		if again, err := tries.Again(ctx, reply.Err); !again {
			reply.Err = err
			return reply
		}
		if o.delayed != nil {
			next = o.delayed(request, time.Since(start))
		}
	}
}

// bindLockOperations sets up the calls that concern locks.
func (e *Executor) bindLockOperations() {
	p := e.provider
	// The batch methods are called only if p has them.
	b, _ := p.(Batcher)
	e.claims = e.newBatched(p.Acquire, func(ctx context.Context, cs []Claim) ([]batch.Result[Answer], error) {
		answers, err := b.AcquireBatch(ctx, cs)
		return results(answers, func(a BatchAnswer) (Answer, error) { return a.Answer, a.Err }), err
	}, func(c Claim) string { return c.Name })

	e.extensions = e.newBatched(func(ctx context.Context, x Extension) (lost, failed error) {
		return splitLoss(p.Extend(ctx, x))
	}, func(ctx context.Context, xs []Extension) ([]batch.Result[error], error) {
		errs, err := b.ExtendBatch(ctx, xs)
		return results(errs, splitLoss), err
	}, func(x Extension) string { return x.Name })

	e.releases = e.newBatched(func(ctx context.Context, r Release) (lost, failed error) {
		return splitLoss(p.Release(ctx, r))
	}, func(ctx context.Context, rs []Release) ([]batch.Result[error], error) {
		errs, err := b.ReleaseBatch(ctx, rs)
		return results(errs, splitLoss), err
	}, func(r Release) string { return r.Name })
	e.releases.delayed = delayedRelease

	e.inspections = e.newOperation(p.Inspect)
	if inspector, ok := p.(BatchInspector); ok {
		e.inspections = e.newBatched(p.Inspect, entrywise(inspector.InspectBatch), func(name string) string { return name })
	}
	if prefetcher, ok := p.(Prefetcher); ok {
		e.prefetches = e.newListOperation(prefetcher.Prefetch, func(name string) string { return name })
	}
}

// newListOperation returns an operation for a provider's method that takes a
// list of requests, be it of one.
func (e *Executor) newListOperation[Q, R any](method func(context.Context, []Q) ([]R, error), name func(Q) string) operation[Q, R] {
	return e.newBatched(func(ctx context.Context, request Q) (result R, err error) {
		list, err := method(ctx, []Q{request})
		if err != nil {
			return result, err
		}
		if len(list) != 1 {
			return result, fmt.Errorf("the provider gave %d results for one call", len(list))
		}
		return list[0], nil
	}, entrywise(method), name)
}

// entrywise adapts a batch method whose entries cannot fail one by one.
func entrywise[Q, R any](method func(context.Context, []Q) ([]R, error)) func(context.Context, []Q) ([]batch.Result[R], error) {
	return func(ctx context.Context, requests []Q) ([]batch.Result[R], error) {
		list, err := method(ctx, requests)
		return results(list, func(r R) (R, error) { return r, nil }), err
	}
}

// fullLoad returns how many calls at once fill the store's batches.
func (e *Executor) fullLoad() int {
	const unbatched = 32
	if b, ok := e.provider.(Batcher); ok {
		size, inFlight := b.BatchLimits()
		return max(unbatched, size*inFlight)
	}
	return unbatched
}

// forEach calls f for 0 to n-1, a full load at a time.
func (e *Executor) forEach(n int, f func(i int)) {
	var next atomic.Int64
	var wg sync.WaitGroup
	work := func() {
		for i := next.Add(1); i <= int64(n); i = next.Add(1) {
			f(int(i - 1))
		}
	}
	for range min(n, e.fullLoad()) - 1 {
		wg.Go(work)
	}
	work()
	wg.Wait()
}

// results turns the entries that a provider gave for a batch into its results.
func results[E, R any](entries []E, read func(E) (R, error)) []batch.Result[R] {
	out := make([]batch.Result[R], len(entries))
	for i, entry := range entries {
		out[i].Value, out[i].Err = read(entry)
	}
	return out
}

// splitLoss separates [ErrLost], which is the store's answer, from a failure.
func splitLoss(err error) (lost, failed error) {
	if errors.Is(err, ErrLost) {
		return err, nil
	}
	return nil, err
}

// delayedRelease keeps the end of a hold in place when its release is sent late.
func delayedRelease(r Release, d time.Duration) Release {
	r.Hold = ceilMilli(max(0, r.Hold-d))
	return r
}

func noValue[Q any](f func(context.Context, Q) error) func(context.Context, Q) (struct{}, error) {
	return func(ctx context.Context, q Q) (struct{}, error) { return struct{}{}, f(ctx, q) }
}
