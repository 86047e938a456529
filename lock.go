package shedlock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock/internal/runs"
)

var (
	errPanicked = errors.New("shedlock: the task panicked")
	errReleased = fmt.Errorf("%w: it was released", ErrLost)
)

// A Lock is a handle on one acquisition. Its methods are safe for concurrent use.
type Lock struct {
	lease *lease
	// outer is the innermost lock of the context that this one was taken under.
	outer   *Lock
	ctx     lockContext
	cancel  context.CancelCauseFunc
	forTask bool
	// beforeRelease, if set, is called between the end of the task and the release.
	beforeRelease func()
	// released is guarded by lease.mu.
	released bool
}

// Context returns a context for the work under the lock. It is cancelled, with
// a cause that is [ErrLost], before anyone else can win, and also on release.
// It has the values of the context that the lock was taken with.
func (l *Lock) Context() context.Context { return &l.ctx }

// Name returns the lock's name.
func (l *Lock) Name() string { return l.lease.grant.Name }

// Token returns the fencing token, which is higher for each acquisition of the
// name. A resource that refuses tokens below the highest it has seen is safe
// even from a holder that was paused past the end of its lock.
func (l *Lock) Token() int64 { return l.lease.grant.Token }

// Tick returns the scheduled time that the lock serves, or zero.
func (l *Lock) Tick() time.Time { return l.lease.tick }

// Attempt returns which attempt at its tick the lock serves, counted from 1.
func (l *Lock) Attempt() int { return max(1, l.lease.attempt) }

// PreviousTick returns the tick that was granted before [Lock.Tick], on any
// node. It is zero if there was none, if the lock has no tick, or for a run by hand.
func (l *Lock) PreviousTick() time.Time { return l.lease.previousTick }

// Deadline returns when the lock's context will end unless the lock is renewed
// or extended first. That is a little before the store lets anyone else win.
func (l *Lock) Deadline() time.Time {
	return l.lease.start.Add(time.Duration(l.lease.deadline.Load()))
}

// Extend makes the lock last at least d from now; it never shortens it. For a
// lock that is kept alive it moves the cap and renews the lease, so a dead
// node still frees the lock within [Config.KeepAlive].
//
// If the lock has ended the error wraps [ErrLost]. After a [*StoreError] the
// lock lasts as long as it did before.
func (l *Lock) Extend(ctx context.Context, d time.Duration) error {
	if err := checkPositive("the extension", d); err != nil {
		return err
	}
	if err := l.lease.check(l); err != nil {
		return err
	}
	return l.lease.extend(ctx, ceilMilli(d))
}

// HoldAfterRelease makes the release keep others out for d longer, or until
// [Config.AtLeastFor] is over if that is later. It gives a fixed delay between
// the end of one run and the start of the next.
func (l *Lock) HoldAfterRelease(d time.Duration) {
	l.lease.mu.Lock()
	defer l.lease.mu.Unlock()
	l.lease.holdAfter = min(d, maxDuration)
}

// Release cancels the lock's context and gives the lock back, subject to
// [Config.AtLeastFor]. It has its own time limit and works even if ctx is
// cancelled. The error wraps [ErrLost] if the lock had ended already, or is a
// [*StoreError], after which the release is retried in the background.
//
// A second Release does nothing. A task cannot release the lock that
// [Executor.Run] took for it.
func (l *Lock) Release(ctx context.Context) error {
	if l.forTask {
		return fmt.Errorf("shedlock: lock %q is released when its task returns, not by hand", l.Name())
	}
	lost, failed := l.lease.leave(ctx, l)
	return errors.Join(lost, failed)
}

// run calls task, unless the lock ends first, and then releases l, however the
// task ends.
func (l *Lock) run(task func(context.Context) error) (ran bool, err error) {
	s := l.lease
	ev := s.event(EventStart)
	ctx := s.e.emit(&l.ctx, ev)
	if lost := s.check(l); lost != nil {
		ev.Kind, ev.Err = EventFinish, lost
		s.e.emit(ctx, ev)
		l.abandon(ctx)
		return false, slowObserverError(l.Name())
	}
	s.keepRenewing(true)
	began, returned := s.age(), false
	defer func() {
		s.keepRenewing(false)
		ev.Kind, ev.Elapsed, ev.Err = EventFinish, s.age()-began, err
		if !returned {
			ev.Err = errPanicked
		}
		ev.Err = withLoss(ev.Err, s.check(l))
		s.e.emit(ctx, ev)
		if l.beforeRelease != nil {
			l.beforeRelease()
		}
		lost, _ := s.leave(ctx, l)
		err = withLoss(err, lost)
	}()
	err = task(ctx)
	returned = true
	return true, err
}

// abandon releases a handle under which no task began. If it is the first, the
// lock's tick is given back.
func (l *Lock) abandon(ctx context.Context) {
	s := l.lease
	s.mu.Lock()
	s.unused = s.unused || l == &s.first
	s.mu.Unlock()
	_, _ = s.leave(ctx, l) // A loss was reported.
}

// withLoss leaves a task's error as it is unless there is a loss to add.
func withLoss(err, lost error) error {
	if lost == nil || errors.Is(err, lost) {
		return err
	}
	return errors.Join(err, lost)
}

type lockKey struct{}

// A lockContext reads the clock whenever it is asked for its state, so that
// a process that wakes from a pause learns of its loss before any timer fires.
type lockContext struct {
	context.Context
	lock *Lock
}

func (c *lockContext) refresh() {
	// Another goroutine may have found the loss first, and not yet cancelled.
	if c.lock.lease.expireIfDue() {
		c.lock.cancel(ErrLost)
	}
}

func (c *lockContext) Done() <-chan struct{} {
	c.refresh()
	return c.Context.Done()
}

func (c *lockContext) Err() error {
	c.refresh()
	return c.Context.Err()
}

func (c *lockContext) Value(key any) any {
	if key == (lockKey{}) {
		return c.lock
	}
	if key == (runs.ServedKey{}) && !c.lock.Tick().IsZero() {
		return runs.Served{Tick: c.lock.Tick(), Attempt: c.lock.Attempt()}
	}
	return c.Context.Value(key)
}

// FromContext returns the innermost lock that ctx comes from, if any.
func FromContext(ctx context.Context) (*Lock, bool) {
	l, ok := ctx.Value(lockKey{}).(*Lock)
	return l, ok
}

// AssertLocked returns nil if ctx comes from a lock that is in force. Call it
// in code that must never run unlocked. The error wraps [ErrNotLocked], and
// [ErrLost] too if the lock has ended. For unit tests, package shedlocktest
// makes a context that passes.
func AssertLocked(ctx context.Context) error {
	l, ok := FromContext(ctx)
	if !ok {
		return ErrNotLocked
	}
	if err := l.lease.check(l); err != nil {
		return fmt.Errorf("%w: %w", ErrNotLocked, err)
	}
	return nil
}
