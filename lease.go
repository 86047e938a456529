package shedlock

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A lease is the state of one acquisition, shared by its handles: the first,
// and one for each re-entry. Its times count from start on the monotonic clock.
type lease struct {
	e     *Executor
	grant Grant
	// start is when the claim was sent, so before the store began to count.
	start              time.Time
	tick, previousTick time.Time
	attempt            int
	keepAlive          time.Duration
	// heldUntil is the end of AtLeastFor. It counts from the grant's arrival, so
	// it is never early.
	heldUntil time.Duration
	// deadline is when the lock counts as lost. It only grows, under mu.
	deadline atomic.Int64
	first    Lock
	// afterRelease, if set, is called once the store has answered the release.
	afterRelease func(context.Context)

	mu     sync.Mutex
	nested []*Lock
	// lost is why the lock ended early, and over says that its last handle left.
	lost      error
	over      bool
	holdAfter time.Duration
	// unused says that no task began under the lock, so its tick is given back.
	unused bool
	// timer fires at the deadline or the next renewal, whichever is first.
	timer *time.Timer
	// limit is the cap on renewals, and renewAt the next one, if renewing is set.
	limit, renewAt time.Duration
	renewing       bool
	// renewalErr is the latest failure since the last renewal.
	renewalErr error
	extending  *extensions
}

func (e *Executor) newLease(ctx context.Context, c *Config, w *win, outer *Lock, forTask bool) *Lock {
	s := &lease{
		e: e, grant: w.grant, start: w.sent, tick: c.Tick,
		keepAlive: c.KeepAlive, limit: c.limit(), renewAt: forever,
	}
	if !c.Tick.IsZero() {
		s.previousTick = w.previousTick
	}
	if c.AtLeastFor > 0 {
		s.heldUntil = w.took + c.AtLeastFor
	}
	term := c.firstTerm()
	s.deadline.Store(int64(term - margin(term)))
	if c.KeepAlive > 0 && c.KeepAlive < s.limit {
		s.renewAt = c.KeepAlive / renewalsPerLease
	}
	s.open(ctx, &s.first, outer, forTask)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(s.untilNextEvent(), s.onTimer)
	return &s.first
}

// open makes l a handle on s. It asks ctx for its state, and so may lock any
// lease that ctx comes from; the caller must hold none.
func (s *lease) open(ctx context.Context, l, outer *Lock, forTask bool) {
	if !forTask {
		ctx = context.WithoutCancel(ctx)
	}
	l.lease, l.outer, l.forTask, l.ctx.lock = s, outer, forTask, l
	l.ctx.Context, l.cancel = context.WithCancelCause(ctx)
}

// join makes l a further handle, if the lock is still in force.
func (s *lease) join(ctx context.Context, l, outer *Lock, forTask bool) bool {
	s.expireIfDue()
	s.open(ctx, l, outer, forTask)
	s.mu.Lock()
	live := s.lost == nil && !s.over
	if live {
		s.nested = append(s.nested, l)
	}
	s.mu.Unlock()
	if !live {
		l.cancel(nil)
	}
	return live
}

func (s *lease) age() time.Duration { return time.Since(s.start) }

func (s *lease) event(kind EventKind) Event {
	return Event{Kind: kind, Name: s.grant.Name, Tick: s.tick, Token: s.grant.Token}
}

// check returns an error that wraps ErrLost unless l is in force.
func (s *lease) check(l *Lock) error {
	s.expireIfDue()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lost == nil && l.released {
		return errReleased
	}
	return s.lost
}

func (s *lease) due() bool { return s.age() >= time.Duration(s.deadline.Load()) }

func (s *lease) expireIfDue() bool {
	due := s.due()
	if due {
		s.lose("its time ran out")
	}
	return due
}

// lose ends a lock that is in force and tells its holders.
func (s *lease) lose(why string) {
	s.mu.Lock()
	if s.lost != nil || s.over {
		s.mu.Unlock()
		return
	}
	if s.renewalErr != nil {
		why = fmt.Sprintf("%s; the last renewal failed: %v", why, s.renewalErr)
	}
	lost, nested, extending := s.loss(why), slices.Clone(s.nested), s.extending
	s.lost = lost
	s.timer.Stop()
	s.mu.Unlock()
	// Cancelling a context asks its parent for its state, which may come back
	// here. The cause is the sentinel itself, so that it can be compared with ==.
	s.first.cancel(ErrLost)
	for _, l := range nested {
		l.cancel(ErrLost)
	}
	extending.stop()
	s.reportLoss(lost)
}

func (s *lease) loss(why string) error { return fmt.Errorf("%w: %q: %s", ErrLost, s.grant.Name, why) }

func (s *lease) reportLoss(lost error) {
	ev := s.event(EventLoss)
	ev.Err = lost
	s.e.emit(context.WithoutCancel(&s.first.ctx), ev)
}

// leave ends the handle l and, if that was the last, releases the lock.
func (s *lease) leave(ctx context.Context, l *Lock) (lost, failed error) {
	s.expireIfDue()
	s.mu.Lock()
	if l.released {
		s.mu.Unlock()
		return nil, nil
	}
	l.released = true
	if i := slices.Index(s.nested, l); i >= 0 {
		s.nested = slices.Delete(s.nested, i, i+1)
	}
	last := s.first.released && len(s.nested) == 0
	if last {
		s.over = true
		s.timer.Stop()
	}
	lost, holdAfter, extending, unused := s.lost, s.holdAfter, s.extending, s.unused
	s.mu.Unlock()
	l.cancel(nil)
	if !last {
		return lost, nil
	}
	extending.drain(min(time.Second, s.e.timeout))
	if unused {
		s.e.abandon(ctx, Claim{For: s.first.Deadline().Sub(s.start), Tick: s.tick}, s.grant, nil, true)
		return lost, nil
	}
	gone, failed := s.release(context.WithoutCancel(ctx), holdAfter)
	if gone != nil && lost == nil {
		lost = s.loss(whyLost(gone))
		s.reportLoss(lost)
	}
	return lost, failed
}

// whyLost explains a provider's [ErrLost], with the cause if it names one.
func whyLost(err error) string {
	if cause := strings.Trim(strings.Replace(err.Error(), ErrLost.Error(), "", 1), ": \n"); cause != "" {
		return "the store no longer has it: " + cause
	}
	return "the store no longer has it; it was unlocked, deleted or evicted"
}

// release gives the lock back. If that had certainly vanished from the store
// before its time, gone is the provider's [ErrLost].
func (s *lease) release(ctx context.Context, holdAfter time.Duration) (gone, failed error) {
	sent := s.age()
	request := Release{Grant: s.grant, Hold: ceilMilli(max(0, holdAfter, s.heldUntil-sent))}
	r := s.e.releases.call(ctx, s.start.Add(sent), request)
	if r.Err == nil && s.afterRelease != nil {
		s.afterRelease(ctx)
	}
	if r.Value != nil {
		// Our own first try may have freed it, or it expired on the way.
		if r.Repeated || s.due() {
			return nil, nil
		}
		return r.Value, nil
	}
	ev := s.event(EventRelease)
	ev.Elapsed = s.age() - sent
	if r.Err != nil {
		ev.Kind, ev.Err = EventStoreError, &StoreError{Op: "release", Name: s.grant.Name, Err: r.Err}
		s.e.releaseLater(request, s.start.Add(sent), s.first.Deadline(), s.afterRelease)
	}
	s.e.emit(ctx, ev)
	return nil, ev.Err
}
