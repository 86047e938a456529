package shedlock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"
)

// Inspect reads a lock's holder and last tick. A name that was never used is
// free. [Executor.Status] adds the job's runs.
func (e *Executor) Inspect(ctx context.Context, name string) (Record, error) {
	if err := e.checkName(name); err != nil {
		return Record{}, err
	}
	r, err := e.inspect(ctx, name)
	if mayBePause(r) {
		r = e.statusOfListed(ctx, r).Record
	}
	return r, err
}

// inspect reads a lock's record alone.
func (e *Executor) inspect(ctx context.Context, name string) (Record, error) {
	sent := time.Now()
	r := e.inspections.call(ctx, sent, name)
	if r.Err != nil {
		return Record{}, storeError(ctx, "inspect", name, r.Err)
	}
	e.recorder.clock.Observe(r.Value.Now, sent, time.Now())
	r.Value.Name = name
	return r.Value, nil
}

// mayBePause reports whether only the run record can tell if r is a pause.
func mayBePause(r Record) bool { return r.Held && lockOf(r).Marked() }

// List yields the locks whose names start with prefix, Java's too, in the
// store's order and in bounded memory. It is no snapshot. An error ends it, and
// wraps [errors.ErrUnsupported] if the provider is not a [Lister]. The store
// timeout applies to each page.
func (e *Executor) List(ctx context.Context, prefix string) iter.Seq2[Record, error] {
	return e.mapPages(ctx, prefix, func(r Record) (Record, bool, error) {
		if mayBePause(r) {
			r = e.statusOfListed(ctx, r).Record
		}
		return r, true, nil
	})
}

// mapPages lists locks and yields what f makes of each, unless f drops it. It
// calls f for a whole page at once, so that its store calls go together. The
// first error is yielded after the rest of its page, and ends the listing.
func (e *Executor) mapPages[T any](ctx context.Context, prefix string, f func(Record) (result T, keep bool, err error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var failure error
		stopped := false
		err := e.listPages(ctx, prefix, func(page []Record) bool {
			results, keep, errs := make([]T, len(page)), make([]bool, len(page)), make([]error, len(page))
			e.forEach(len(page), func(i int) { results[i], keep[i], errs[i] = f(page[i]) })
			for i, result := range results {
				stopped = stopped || keep[i] && !yield(result, nil)
			}
			failure = cmp.Or(failure, cmp.Or(errs...))
			return !stopped && failure == nil
		})
		if err = cmp.Or(failure, err); err != nil && !stopped {
			var none T
			yield(none, err)
		}
	}
}

// listPages calls page until it returns false, which counts as an error.
func (e *Executor) listPages(ctx context.Context, prefix string, page func([]Record) bool) error {
	lister, ok := e.provider.(Lister)
	if !ok {
		return fmt.Errorf("shedlock: this provider cannot list locks: %w", errors.ErrUnsupported)
	}
	if e.badOption != nil {
		return e.badOption
	}
	paging, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(e.timeout, func() {
		cancel(fmt.Errorf("the store did not answer within %v: %w", e.timeout, context.DeadlineExceeded))
	})
	defer silence.Stop()
	err := lister.List(paging, prefix, func(records []Record) error {
		silence.Stop()
		if !page(records) {
			return context.Canceled
		}
		silence.Reset(e.timeout)
		return nil
	})
	if err != nil && paging.Err() != nil {
		err = context.Cause(paging)
	}
	return storeError(ctx, "list", prefix, err)
}

// storeError wraps a provider's error, unless the caller's context caused it.
func storeError(ctx context.Context, op, name string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return &StoreError{Op: op, Name: name, Err: err}
}
