// Package shedlock runs a task on one node of many, under a timed lock in a
// store that the nodes share. Java nodes that use ShedLock can share it too.
//
// An [Executor] does the locking, over a [Provider] for the store. Package
// providers opens one from a URL, and package schedule adds cron.
//
// A lock has a time limit, so that a dead node cannot keep it. A task's context
// is cancelled before that limit, but nothing can stop a task that ignores its
// context, or a process that is paused, from acting late. Where that matters,
// make the resource check [Lock.Token]. A tick runs at most once, and a node can
// die after it was granted one. With the retries of [Executor.RunTick] or package
// schedule, it runs until it succeeds or is reported as given up.
package shedlock

import (
	"context"
	"log/slog"
	"reflect"
	"time"
)

// An Executor runs tasks under locks. It is safe for concurrent use and needs
// no closing. Share one across a program: calls through the same Executor that
// come at the same time go to the store together.
type Executor struct {
	provider Provider
	traits   Traits
	// store is equal among executors over one provider, for re-entry.
	store any

	timeout          time.Duration
	defaultAtMostFor time.Duration
	log              *slog.Logger
	observers        []Observer
	badOption        error

	// Each kind of call has its own queue, so that renewals and releases never
	// wait behind a flood of claims. The result of the last two is nil or [ErrLost].
	claims      operation[Claim, Answer]
	extensions  operation[Extension, error]
	releases    operation[Release, error]
	pending     pendingReleases
	inspections operation[string, Record]
	// prefetches is unset unless the provider is a [Prefetcher].
	prefetches operation[string, any]
	recorder   recorder
}

// New returns an Executor over p, which must not be nil. The caller still owns p.
func New(p Provider, options ...Option) *Executor {
	if p == nil {
		panic("shedlock: New with a nil Provider")
	}
	e := &Executor{provider: p, traits: p.Traits(), store: p, timeout: defaultStoreTimeout}
	if !reflect.ValueOf(p).Comparable() {
		e.store = e
	}
	for _, option := range options {
		option(e)
	}
	e.bindLockOperations()
	e.recorder.bind(e)
	return e
}

// Run calls task if it gets the lock, and releases the lock when the task has
// returned or panicked. The four outcomes are:
//
//   - ran: true and the task's own error;
//   - skipped, as the lock is held or the tick is done: false and nil;
//   - not run: false and a [*StoreError], an [ErrConfig] or ctx's error;
//   - lost: true and the task's error joined with [ErrLost].
//
// The task's context ends with ctx, and with cause [ErrLost] before anyone
// else can win the lock. A release that fails is logged, reported to observers
// and retried in the background, but not returned: the work is done.
//
// If ctx comes from a live lock of the same name on the same provider, the
// task goes straight in, under that lock's terms.
func (e *Executor) Run(ctx context.Context, c Config, task func(context.Context) error) (ran bool, err error) {
	ran, err = e.Try(ctx, c, task)
	if _, refused := err.(*Refusal); refused && !ran { //nolint:errorlint // Try does not wrap it.
		return false, nil
	}
	return ran, err
}

// Try is [Executor.Run] for callers that want the reason for a skip: it
// returns false and a [*Refusal] for one.
func (e *Executor) Try(ctx context.Context, c Config, task func(context.Context) error) (ran bool, err error) {
	if task == nil {
		return false, invalid("the task of lock %.64q is nil", c.Name)
	}
	l, err := e.lock(ctx, c, true)
	if err != nil {
		return false, err
	}
	return l.run(task)
}

// Acquire takes a lock that the caller must release. If it is refused, the
// error is a [*Refusal] and wraps [ErrHeld] or [ErrTickDone]. The context
// bounds the acquisition, not the lock. Re-entry works as in [Executor.Run],
// and the lock is then released with its last handle.
func (e *Executor) Acquire(ctx context.Context, c Config) (*Lock, error) {
	l, err := e.lock(ctx, c, false)
	if err == nil {
		l.lease.keepRenewing(true)
	}
	return l, err
}

// lock returns a handle for a task if forTask is set, and else for the caller.
func (e *Executor) lock(ctx context.Context, c Config, forTask bool) (*Lock, error) {
	c, err := e.resolve(c)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	outer, _ := FromContext(ctx)
	for held := outer; held != nil; held = held.outer {
		if s := held.lease; s.grant.Name == c.Name && s.e.store == e.store {
			if l := new(Lock); s.join(ctx, l, outer, forTask) {
				return l, nil
			}
		}
	}
	w, err := e.await(ctx, &c, "", nil)
	if err != nil {
		return nil, err
	}
	return e.newLease(ctx, &c, &w, outer, forTask), nil
}
