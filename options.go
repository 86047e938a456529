package shedlock

import (
	"cmp"
	"log/slog"
	"time"
)

const defaultStoreTimeout = 5 * time.Second

// An Option configures an [Executor]. One with a bad value makes every call of
// the Executor fail with [ErrConfig].
type Option func(*Executor)

// WithDefaultAtMostFor sets [Config.AtMostFor] for locks that set neither it
// nor [Config.KeepAlive], like defaultLockAtMostFor in Spring.
func WithDefaultAtMostFor(d time.Duration) Option {
	return func(e *Executor) {
		e.defaultAtMostFor = d
		e.badOption = cmp.Or(e.badOption, checkPositive("the default AtMostFor", d))
	}
}

// WithStoreTimeout sets the time limit of each store call, retries included.
// The default is five seconds.
func WithStoreTimeout(d time.Duration) Option {
	return func(e *Executor) {
		e.timeout = d
		e.badOption = cmp.Or(e.badOption, checkPositive("the store timeout", d))
	}
}

// WithLogger sets the logger; the default is [slog.Default]. Lost locks and
// store errors are warnings, and all else is at debug level.
func WithLogger(l *slog.Logger) Option {
	return func(e *Executor) { e.log = l }
}

// WithObserver adds an observer. Several are called in the order given.
func WithObserver(o Observer) Option {
	return func(e *Executor) {
		if o != nil {
			e.observers = append(e.observers, o)
		}
	}
}
