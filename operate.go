package shedlock

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
)

// Paused reports whether the lock is held by [Executor.Pause], whose owner
// ends in ":pause".
func (r Record) Paused() bool { return r.Held && strings.HasSuffix(r.Owner, pauseSuffix) }

// Inspect reads a lock's holder and last tick. A name that was never used is free.
func (e *Executor) Inspect(ctx context.Context, name string) (Record, error) {
	if err := e.checkName(name); err != nil {
		return Record{}, err
	}
	r := newOperation(e, e.provider.Inspect).call(ctx, time.Now(), name)
	return r.Value, storeError(ctx, "inspect", name, r.Err)
}

// List yields the locks whose names start with prefix, Java's too, in the
// store's order and in bounded memory. It is no snapshot. An error ends it, and
// wraps [errors.ErrUnsupported] if the provider is not a [Lister]. The store
// timeout applies to each page.
func (e *Executor) List(ctx context.Context, prefix string) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		lister, ok := e.provider.(Lister)
		err := e.badOption
		if !ok {
			err = fmt.Errorf("shedlock: this provider cannot list locks: %w", errors.ErrUnsupported)
		}
		if err != nil {
			yield(Record{}, err)
			return
		}
		paging, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		silence := time.AfterFunc(e.timeout, func() {
			cancel(fmt.Errorf("the store did not answer within %v: %w", e.timeout, context.DeadlineExceeded))
		})
		defer silence.Stop()
		stopped := false
		err = lister.List(paging, prefix, func(page []Record) error {
			silence.Stop()
			for _, r := range page {
				if stopped = stopped || !yield(r, nil); stopped {
					return context.Canceled
				}
			}
			silence.Reset(e.timeout)
			return nil
		})
		if err == nil || stopped {
			return
		}
		if paging.Err() != nil {
			err = context.Cause(paging)
		}
		yield(Record{}, storeError(ctx, "list", prefix, err))
	}
}

// Pause keeps the name from being locked by anyone, Java nodes too, for d. It
// first waits, as long as ctx allows, for a run in progress and its hold.
// [Executor.Unlock] ends a pause. If the name is paused already, the error
// wraps [ErrHeld].
func (e *Executor) Pause(ctx context.Context, name string, d time.Duration) error {
	if err := checkPositive("the pause", d); err != nil {
		return err
	}
	for {
		r, err := e.Inspect(ctx, name)
		if err != nil {
			return err
		}
		if r.Paused() {
			return fmt.Errorf("%w: %q is paused already, for %v more; unlock it first", ErrHeld, name, r.Left.Round(time.Second))
		}
		_, err = e.await(ctx, &Config{Name: name, AtMostFor: ceilMilli(d), Wait: time.Second}, pauseSuffix)
		if !errors.Is(err, ErrHeld) {
			return err
		}
	}
}

// Unlock ends a pause, and returns the record as it was. Any other live lock
// may have a task under it, and gives an error that wraps [ErrHeld] unless
// force is set; its holder learns of the loss when it next renews, extends or
// releases. The last tick is kept, unless it is over [MaxTickLead] in the
// future. The provider must be an [Unlocker].
func (e *Executor) Unlock(ctx context.Context, name string, force bool) (Record, error) {
	unlocker, ok := e.provider.(Unlocker)
	if !ok {
		return Record{}, fmt.Errorf("shedlock: this provider cannot unlock for others: %w", errors.ErrUnsupported)
	}
	seen, err := e.Inspect(ctx, name)
	if err != nil {
		return seen, err
	}
	if seen.Held && !seen.Paused() && !force {
		return seen, fmt.Errorf("%w: %q belongs to %q, whose task may still run; unlocking it needs force", ErrHeld, name, seen.Owner)
	}
	now := seen.Now
	if now.IsZero() {
		now = time.Now()
	}
	forgetTick := seen.LastTick.Sub(now) > MaxTickLead
	target := seen
	if !seen.Held {
		// Java's owner is only a host name, and that host may be back by now.
		target.Owner = newOwner()
	}
	op := newOperation(e, noValue(func(ctx context.Context, r Record) error {
		return unlocker.Unlock(ctx, r, forgetTick)
	}))
	if err = op.call(ctx, time.Now(), target).Err; errors.Is(err, ErrHeld) {
		return seen, fmt.Errorf("%w: %q changed hands meanwhile and was left alone", ErrHeld, name)
	}
	return seen, storeError(ctx, "unlock", name, err)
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
