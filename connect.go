package shedlock

import (
	"context"
	"fmt"
	"time"
)

// connect binds the three operations to the provider's methods.
func (e *Executor) connect() {
	p := e.provider
	e.claims = newOperation(e, p.Acquire)
	e.extensions = newOperation(e, noValue(p.Extend))
	e.releases = newOperation(e, noValue(p.Release))
	e.releases.age = ageRelease

	b, ok := p.(Batcher)
	if !ok {
		return
	}
	size, flights := b.BatchLimits()
	if size < 2 {
		return
	}
	onlyError := func(err error) (struct{}, error) { return struct{}{}, err }
	e.claims.coalesce(size, flights, func(c Claim) string { return c.Name },
		batchFunc(b.AcquireBatch, func(a BatchAnswer) (Answer, error) { return a.Answer, a.Err }))
	e.claims.queue.infer = inferAnswer
	e.extensions.coalesce(size, flights, func(x Extension) string { return x.Name }, batchFunc(b.ExtendBatch, onlyError))
	e.releases.coalesce(size, flights, func(r Release) string { return r.Name }, batchFunc(b.ReleaseBatch, onlyError))
}

// ageRelease keeps the end of a hold in place when its release is sent late.
func ageRelease(r Release, d time.Duration) Release {
	r.Hold = ceilMilli(max(0, r.Hold-d))
	return r
}

// inferAnswer answers a claim that waited in the same batch as first, for the
// same name, as the store would have right after it gave first the answer a.
func inferAnswer(first Claim, a Answer, second Claim) (Answer, bool) {
	switch {
	case !first.Tick.Equal(second.Tick):
		return Answer{}, false
	case a.Verdict != Granted:
		return a, true
	case first.Tick.IsZero():
		return Answer{Verdict: Held, Left: first.For}, true
	}
	return Answer{Verdict: TickDone, LastTick: first.Tick}, true
}

func noValue[Q any](f func(context.Context, Q) error) func(context.Context, Q) (struct{}, error) {
	return func(ctx context.Context, q Q) (struct{}, error) { return struct{}{}, f(ctx, q) }
}

// batchFunc adapts a [Batcher] method whose entries split reads.
func batchFunc[Q, R, E any](f func(context.Context, []Q) ([]E, error), split func(E) (R, error)) sendBatch[Q, R] {
	return func(ctx context.Context, qs []Q, calls []*queued[Q, R]) error {
		entries, err := f(ctx, qs)
		if err != nil {
			return err
		}
		if len(entries) != len(qs) {
			return fmt.Errorf("the provider gave %d results for %d calls", len(entries), len(qs))
		}
		for i, c := range calls {
			c.value, c.err = split(entries[i])
		}
		return nil
	}
}
