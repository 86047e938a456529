package shedlock

import (
	"context"
	"errors"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
)

// A waiter paces the tries of a caller that waits for a lock which is held, or
// for a store that fails transiently.
type waiter struct {
	giveUp time.Time
	poll   retry.Backoff
}

func newWaiter(d time.Duration) waiter {
	return waiter{time.Now().Add(d), retry.Backoff{First: 10 * time.Millisecond, Max: 250 * time.Millisecond}}
}

// again takes the result of a try. If another is to follow, it waits until that is
// due and returns true. Otherwise it returns the caller's error.
func (w *waiter) again(ctx context.Context, err error) (bool, error) {
	if err == nil {
		return false, nil
	}
	left := time.Until(w.giveUp)
	if left <= 0 || !errors.Is(err, ErrHeld) && !retry.IsTransient(err) {
		return false, err
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Left > 0 {
		left = min(left, refusal.Left)
	}
	err = retry.Sleep(ctx, min(w.poll.Next(), left))
	return err == nil, err
}

// prolong makes the wait last at least until t.
func (w *waiter) prolong(t time.Time) {
	if t.After(w.giveUp) {
		w.giveUp = t
	}
}
