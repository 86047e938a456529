package shedlock

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock/internal/batch"
	"github.com/shedlock-go/shedlock/internal/retry"
	"github.com/shedlock-go/shedlock/internal/runs"
)

var (
	// ErrHeld means that someone else holds the lock.
	ErrHeld = errors.New("shedlock: lock is held")
	// ErrTickDone means that the tick, or a later one, was already granted.
	ErrTickDone = errors.New("shedlock: tick is done")
	// ErrLost means that a lock ended before its holder released it.
	ErrLost = runs.ErrLost
	// ErrInterrupted means that a recorded run was cut short: its context ended
	// before its task returned. A task that stops early for a shutdown which its
	// context does not show says so with an error that wraps this one.
	ErrInterrupted = runs.ErrInterrupted
	// ErrNotLocked means that a context does not come from a lock in force.
	ErrNotLocked = errors.New("shedlock: not under a lock")
	// ErrConfig is wrapped by errors about a [Config], an option or a store URL
	// that can never work.
	ErrConfig = errors.New("shedlock: invalid configuration")
	// ErrSendAlone is a [Batcher]'s result for a call that it left undecided,
	// having written nothing for it. The call is sent again by itself.
	ErrSendAlone = batch.ErrSendAlone
)

// A ConfigError is an error about settings that can never work. It wraps
// [ErrConfig]. A program that has other names for the settings, such as flags,
// shows it with [ConfigError.Describe].
type ConfigError struct {
	// Format and Args are the message, as for [fmt.Sprintf]. Each setting that it
	// names is an argument of type [Field].
	Format string
	Args   []any
}

// A Field is the name of a setting in Go, such as "AtLeastFor".
type Field string

// Error gives the message with the settings' names in Go.
func (e *ConfigError) Error() string {
	return fmt.Sprintf("%v: %s", ErrConfig, e.Describe(func(f Field) string { return string(f) }))
}

// Describe gives the message with name(f) for each setting f. An argument that
// is itself a *ConfigError is described in the same way.
func (e *ConfigError) Describe(name func(Field) string) string {
	args := slices.Clone(e.Args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case Field:
			args[i] = name(arg)
		case *ConfigError:
			args[i] = arg.Describe(name)
		}
	}
	return fmt.Sprintf(e.Format, args...)
}

// Unwrap returns [ErrConfig].
func (e *ConfigError) Unwrap() error { return ErrConfig }

func invalid(format string, args ...any) error { return &ConfigError{format, args} }

// A Refusal is the error for a lock that was not granted. It wraps [ErrHeld]
// or [ErrTickDone].
type Refusal struct {
	// Name is the lock's name.
	Name string
	// Reason is ErrHeld or ErrTickDone. If both are true it is ErrTickDone.
	Reason error
	// Left, for ErrHeld, is the time that the lock had left; zero if unknown.
	Left time.Duration
	// LastTick is the latest tick that was granted; for ErrHeld, zero if unknown.
	LastTick time.Time
	// Paused, for ErrHeld, says that the job is known to be paused. That is found
	// out for a run by hand and for one with retries.
	Paused bool
}

// Error gives the reason and the lock's name.
func (r *Refusal) Error() string {
	if r.Paused {
		return fmt.Sprintf("%v: %q is paused", r.Reason, r.Name)
	}
	return fmt.Sprintf("%v: %q", r.Reason, r.Name)
}

// Unwrap returns the reason.
func (r *Refusal) Unwrap() error { return r.Reason }

// A StoreError means that the store failed, or did not answer in time. It says
// nothing about who holds the lock.
type StoreError struct {
	// Op is "acquire", "extend", "release", "inspect", "list", "unlock", "prune"
	// or, for a call about a run record, "record".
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

// Transient marks a [Provider]'s error as one that a later try may not meet,
// such as a deadlock or an election, so that the call is repeated within its
// time limit. Network errors, time-outs and an early end of file need no mark.
// Transient returns nil for nil.
func Transient(err error) error { return retry.Transient(err) }
