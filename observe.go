package shedlock

import (
	"context"
	"log/slog"
	"time"
)

// An EventKind says what happened to a lock.
type EventKind string

// The kinds of event. Each EventAttempt is followed by one of EventAcquire,
// EventSkip and EventStoreError, unless the caller's context ends first.
// Re-entry gives EventStart and EventFinish only.
const (
	// EventAttempt precedes each request for a lock; [Config.Wait] may make many.
	EventAttempt EventKind = "attempt"
	// EventAcquire follows a grant.
	EventAcquire EventKind = "acquire"
	// EventSkip follows a refusal. Err is a [*Refusal].
	EventSkip EventKind = "skip"
	// EventStart precedes a task.
	EventStart EventKind = "start"
	// EventFinish follows a task, before its release. Err is the task's error,
	// joined with the loss if the lock ended first, or says that it panicked.
	EventFinish EventKind = "finish"
	// EventRenewal follows a successful keep-alive or [Lock.Extend].
	EventRenewal EventKind = "renewal"
	// EventLoss is sent once when a lock ends before its release. Err wraps [ErrLost].
	EventLoss EventKind = "loss"
	// EventRelease follows a successful release.
	EventRelease EventKind = "release"
	// EventStoreError follows a failed acquire, extension or release. Err is a [*StoreError].
	EventStoreError EventKind = "store error"
)

// An Event is one step in the life of a lock.
type Event struct {
	// Kind says what happened.
	Kind EventKind
	// Name and Tick are those of the [Config].
	Name string
	Tick time.Time
	// Token is the fencing token, once the lock is granted.
	Token int64
	// Elapsed is how long the store call took or, for EventFinish, the task.
	Elapsed time.Duration
	// Err is set for the kinds that say so.
	Err error
}

// An Observer hears of every [Event], with a context that has the caller's
// values. It is called concurrently and on the lock's path, so it must not
// block. A panic in it is logged and goes no further.
//
// It returns ctx or one derived from it. For [EventStart] that becomes the
// task's context and the context of [EventFinish], which is how a trace span
// wraps a run. For other kinds the result is ignored.
type Observer func(ctx context.Context, e Event) context.Context

// emit logs ev, passes it to the observers and returns their context.
func (e *Executor) emit(ctx context.Context, ev Event) context.Context {
	level := slog.LevelDebug
	if ev.Kind == EventLoss || ev.Kind == EventStoreError {
		level = slog.LevelWarn
	}
	if log := e.logger(); log.Enabled(ctx, level) {
		log.LogAttrs(ctx, level, "shedlock: "+string(ev.Kind), ev.attrs()...)
	}
	for _, o := range e.observers {
		if derived := e.notify(ctx, o, ev); derived != nil {
			ctx = derived
		}
	}
	return ctx
}

func (e *Executor) notify(ctx context.Context, o Observer, ev Event) context.Context {
	defer func() {
		if p := recover(); p != nil {
			e.logger().ErrorContext(ctx, "shedlock: observer panicked", "lock", ev.Name, "event", ev.Kind, "panic", p)
		}
	}()
	return o(ctx, ev)
}

func (e *Executor) logger() *slog.Logger {
	if e.log != nil {
		return e.log
	}
	return slog.Default()
}

func (ev Event) attrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("lock", ev.Name)}
	if !ev.Tick.IsZero() {
		attrs = append(attrs, slog.Time("tick", ev.Tick))
	}
	if ev.Token != 0 {
		attrs = append(attrs, slog.Int64("token", ev.Token))
	}
	if ev.Elapsed != 0 {
		attrs = append(attrs, slog.Duration("elapsed", ev.Elapsed))
	}
	if ev.Err != nil {
		attrs = append(attrs, slog.Any("error", ev.Err))
	}
	return attrs
}
