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

// Do calls try, which it numbers from 1, until it succeeds or fails with an
// error that is not transient, and returns that result. It also stops when ctx
// ends, or the Timeout is over, counted from start; the error is then transient
// and states the limit.
func (p Policy) Do(ctx context.Context, start time.Time, try func(ctx context.Context, n int) error) error {
	deadline := start.Add(p.Timeout)
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	backoff := Backoff{First: 4 * time.Millisecond, Max: 250 * time.Millisecond}
	var cause error
	for n := 1; ; n++ {
		err := try(limited, n)
		if err == nil {
			return nil
		}
		// A client may report the end of its context in any words, and an
		// earlier error says more about why the call failed.
		inTime := limited.Err() == nil && time.Until(deadline) > 0
		if inTime && (!IsTransient(err) || n == p.MaxTries) {
			return err
		}
		if inTime || cause == nil {
			cause = err
		}
		if inTime && Sleep(limited, backoff.Next()) == nil {
			continue
		}
		if time.Until(deadline) > 0 {
			return cause
		}
		return Transient(fmt.Errorf("the store did not succeed within %v: %w", p.Timeout.Round(time.Millisecond), cause))
	}
}
