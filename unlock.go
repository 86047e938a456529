package shedlock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
)

// Unlock ends a pause, and returns the record as it was. If the pause was still
// waiting for a run, that run keeps its lock; the record counts as
// [Record.Paused] all the same. What is left of AtLeastFor or a fixed delay goes on.
//
// Any other live lock may have a task under it, and gives an error that wraps
// [ErrHeld] unless force is set; its holder learns of the loss when it next
// renews, extends or releases. The last tick is kept, unless it is over
// [MaxTickLead] in the future. The provider must be an [Unlocker].
func (e *Executor) Unlock(ctx context.Context, name string, force bool) (Record, error) {
	unlocker, ok := e.provider.(Unlocker)
	if !ok {
		return Record{}, fmt.Errorf("shedlock: this provider cannot unlock for others: %w", errors.ErrUnsupported)
	}
	if err := e.checkName(name); err != nil {
		return Record{}, err
	}
	v, err := e.recorder.unpause(ctx, name)
	if err != nil && !recordUnusable(err) {
		return Record{}, err
	}
	var seen Record
	if v != nil {
		seen = v.lock
	} else if seen, err = e.Inspect(ctx, name); err != nil {
		return seen, err
	}
	was := seen
	was.paused = was.paused || v != nil
	switch {
	case v == nil || force:
	case v.Busy(v.locks[0]):
		return was, nil
	case v.Pause != nil && !seen.Paused() && v.now < v.Hold.Until:
		if _, err = e.setLockEnd(ctx, name, seen.Owner, v.now.Until(v.Hold.Until)); err == nil {
			err = e.recorder.replacePause(ctx, name, v.Pause.ID, nil)
		}
		return was, err
	}
	if seen.Held && !was.Paused() && !force {
		return was, fmt.Errorf("%w: %q belongs to %q, whose task may still run; unlocking it needs force", ErrHeld, name, seen.Owner)
	}
	if err = e.free(ctx, unlocker, was); errors.Is(err, ErrHeld) && v != nil && !force {
		err = nil // A node has seen the pause's end first, and freed its lock.
	}
	return was, err
}

// free ends the lock that was seen, and a last tick that a clock far ahead left.
func (e *Executor) free(ctx context.Context, unlocker Unlocker, seen Record) error {
	now := seen.Now
	if now.IsZero() {
		now = time.Now()
	}
	forgetTick := seen.LastTick.Sub(now) > MaxTickLead
	if !seen.Held {
		// Java's owner is only a host name, and that host may be back by now.
		seen.Owner = newOwner()
	}
	op := e.newOperation(noValue(func(ctx context.Context, r Record) error {
		return unlocker.Unlock(ctx, r, forgetTick)
	}))
	err := op.call(ctx, time.Now(), seen).Err
	if errors.Is(err, ErrHeld) {
		return fmt.Errorf("%w: %q changed hands meanwhile and was left alone", ErrHeld, seen.Name)
	}
	return storeError(ctx, "unlock", seen.Name, err)
}

// unpause is the first step of ending a pause. It returns nil if the record has no pause.
func (r *recorder) unpause(ctx context.Context, name string) (*view, error) {
	if v, err := r.load(ctx, name); err != nil || v.Pause == nil {
		return nil, err
	}
	for found := false; ; {
		var wait time.Duration
		v, err := r.updateWithLocks(ctx, name, func(v *view) {
			found = found || v.Pause != nil
			wait = v.Unpause(v.locks[0], v.now)
		})
		if err != nil || !found {
			return nil, err
		}
		if wait == 0 {
			return v, nil
		}
		if err := retry.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}
