// Package retry repeats a call that fails with transient errors, within a time limit.
package retry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// Transient marks err as one that a later try may not meet. It returns nil for nil.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return transientError{err}
}

type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// IsTransient reports whether err is marked by [Transient], or is a network
// error, a time-out or an early end of file.
func IsTransient(err error) bool {
	_, marked := errors.AsType[transientError](err)
	_, network := errors.AsType[*net.OpError](err)
	return marked || network || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// A Policy limits the tries of one call.
type Policy struct {
	// Timeout is the time for all tries together.
	Timeout time.Duration
	// MaxTries, if not zero, is the most tries.
	MaxTries int
}

// Do calls try until it succeeds or [Tries.Again] says to stop, and returns its
// error. The context that try gets ends with ctx, and Timeout after start.
func (p Policy) Do(ctx context.Context, start time.Time, try func(context.Context) error) error {
	tries := p.Start(start)
	limited, cancel := context.WithDeadline(ctx, tries.Deadline)
	defer cancel()
	for {
		if again, err := tries.Again(ctx, try(limited)); !again {
			return err
		}
	}
}

// Start returns the tries of a call that begins at start, for a caller that
// keeps to the deadline by itself.
func (p Policy) Start(start time.Time) Tries {
	return Tries{
		Deadline: start.Add(p.Timeout), Count: 1,
		policy: p, backoff: Backoff{First: 4 * time.Millisecond, Max: 250 * time.Millisecond},
	}
}

// Tries is the state of one call.
type Tries struct {
	// Deadline is when the last try must end.
	Deadline time.Time
	// Count is the number of the current try, from 1.
	Count int

	policy  Policy
	backoff Backoff
	cause   error
}

// Again takes the result of a try. After a transient error it waits a moment and
// returns true, unless ctx ends or the policy's limits are reached. Otherwise it
// returns the call's error, which at the deadline is transient and states the limit.
func (t *Tries) Again(ctx context.Context, err error) (bool, error) {
	if err == nil {
		return false, nil
	}
	left := time.Until(t.Deadline)
	inTime := left > 0 && ctx.Err() == nil
	if inTime && (!IsTransient(err) || t.Count == t.policy.MaxTries) {
		return false, err
	}
	// A client may report the end of its context in any words, and an earlier
	// error says more about why the call failed.
	if inTime || t.cause == nil {
		t.cause = err
	}
	cancelled := Sleep(ctx, min(t.backoff.Next(), left)) != nil
	switch {
	case time.Until(t.Deadline) <= 0:
		return false, Transient(fmt.Errorf("the store did not succeed within %v: %w", t.policy.Timeout.Round(time.Millisecond), t.cause))
	case cancelled:
		return false, t.cause
	}
	t.Count++
	return true, nil
}
