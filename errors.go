package shedlock

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

var (
	// ErrHeld means that someone else holds the lock.
	ErrHeld = errors.New("shedlock: lock is held")
	// ErrTickDone means that the tick, or a later one, was already granted.
	ErrTickDone = errors.New("shedlock: tick is done")
	// ErrLost means that a lock ended before its holder released it.
	ErrLost = errors.New("shedlock: lock was lost")
	// ErrNotLocked means that a context does not come from a lock in force.
	ErrNotLocked = errors.New("shedlock: not under a lock")
	// ErrConfig is wrapped by errors about a [Config], an option or a store URL
	// that can never work.
	ErrConfig = errors.New("shedlock: invalid configuration")
	// ErrSendAlone is a [Batcher]'s result for a call that it left undecided,
	// having written nothing for it. The call is sent again by itself.
	ErrSendAlone = errors.New("shedlock: call must be sent alone")
)

// A Refusal is the error for a lock that was not granted. It wraps [ErrHeld]
// or [ErrTickDone].
type Refusal struct {
	// Name is the lock's name.
	Name string
	// Reason is ErrHeld or ErrTickDone. If both are true it is ErrTickDone.
	Reason error
	// Left, for ErrHeld, is the time that the lock had left; zero if unknown.
	Left time.Duration
	// LastTick, for ErrTickDone, is the latest tick that was granted.
	LastTick time.Time
}

// Error gives the reason and the lock's name.
func (r *Refusal) Error() string { return fmt.Sprintf("%v: %q", r.Reason, r.Name) }

// Unwrap returns the reason.
func (r *Refusal) Unwrap() error { return r.Reason }

// A StoreError means that the store failed, or did not answer in time. It says
// nothing about who holds the lock.
type StoreError struct {
	// Op is "acquire", "extend", "release", "inspect", "list" or "unlock".
	Op string
	// Name is the lock's name, or the prefix of a listing.
	Name string
	// Err is the cause.
	Err error
}

// Error gives the operation, the lock's name and the cause.
func (e *StoreError) Error() string { return fmt.Sprintf("shedlock: %s %q: %v", e.Op, e.Name, e.Err) }

// Unwrap returns the cause.
func (e *StoreError) Unwrap() error { return e.Err }

// Transient marks a [Provider]'s error as one that may pass, such as a
// deadlock or an election, so that the call is repeated within its time limit.
// Network errors, time-outs and an early end of file need no mark. Transient
// returns nil for nil.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return transientError{err}
}

type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

func isTransient(err error) bool {
	_, marked := errors.AsType[transientError](err)
	_, network := errors.AsType[*net.OpError](err)
	return marked || network || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
