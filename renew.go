package shedlock

import (
	"context"
	"sync"
	"time"
)

const renewalsPerLease = 3

// extensions tracks a lease's calls to Provider.Extend. A nil one has had none.
type extensions struct {
	calls  sync.WaitGroup
	ctx    context.Context
	cancel context.CancelFunc
}

func (x *extensions) stop() {
	if x != nil {
		x.cancel()
	}
}

// drain gives calls in flight up to d to end, since one that landed after the
// release would prolong its hold.
func (x *extensions) drain(d time.Duration) {
	if x != nil {
		defer time.AfterFunc(d, x.cancel).Stop()
		x.calls.Wait()
		x.cancel()
	}
}

// keepRenewing turns renewals on or off. They are off before a task begins and
// after it returns, so that an observer or a log that blocks there cannot keep
// the lock for ever.
func (s *lease) keepRenewing(on bool) {
	if s.keepAlive == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A handle that the task took by hand may outlive it.
	if s.lost == nil && !s.over && (on || len(s.nested) == 0) {
		s.renewing = on
		s.timer.Reset(s.untilNextEvent())
	}
}

// untilNextEvent returns the time to the deadline or the next renewal. The
// caller holds s.mu.
func (s *lease) untilNextEvent() time.Duration {
	next := time.Duration(s.deadline.Load())
	if s.renewing {
		next = min(next, s.renewAt)
	}
	return next - s.age()
}

// onTimer runs on a goroutine that lasts only as long as one renewal.
func (s *lease) onTimer() {
	s.expireIfDue()
	s.mu.Lock()
	if s.lost != nil || s.over {
		s.mu.Unlock()
		return
	}
	now := s.age()
	renew := s.renewing && now >= s.renewAt
	if renew {
		// Unless this renewal succeeds first, another starts beside it: this one
		// may be stuck on a dead connection.
		s.renewAt = now + s.keepAlive/(2*renewalsPerLease)
	}
	s.timer.Reset(s.untilNextEvent())
	s.mu.Unlock()
	if renew {
		_ = s.extend(context.WithoutCancel(&s.first.ctx), 0) // Reported to the log and the observers.
	}
}

// extend makes the lock last at least d from now or, if d is zero, renews it.
func (s *lease) extend(ctx context.Context, d time.Duration) error {
	s.mu.Lock()
	if s.lost != nil || s.over {
		s.mu.Unlock()
		return s.ended()
	}
	if s.extending == nil {
		s.extending = new(extensions)
		s.extending.ctx, s.extending.cancel = context.WithCancel(context.Background())
	}
	x := s.extending
	x.calls.Add(1)
	sent := s.age()
	limit, term := max(s.limit, sent+d), d
	if s.keepAlive > 0 {
		term = ceilMilli(max(1, min(s.keepAlive, limit-sent)))
	}
	s.mu.Unlock()

	call, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(x.ctx, cancel)()
	r := s.e.extensions.call(call, s.start.Add(sent), Extension{Grant: s.grant, For: term})
	lost, err := r.Value, r.Err
	x.calls.Done()

	ev := s.event(EventRenewal)
	ev.Elapsed = s.age() - sent
	s.expireIfDue()
	if lost != nil {
		s.lose(whyLost(lost))
	}
	if !s.recordExtension(err, sent, term, limit) {
		return s.ended()
	}
	if err != nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		ev.Kind, ev.Err = EventStoreError, &StoreError{Op: "extend", Name: s.grant.Name, Err: err}
	}
	s.e.emit(ctx, ev)
	return ev.Err
}

// recordExtension notes how an extension by term ended, if the lock is still in force.
func (s *lease) recordExtension(err error, sent, term, limit time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lost != nil || s.over {
		return false
	}
	if s.renewalErr = err; err != nil {
		return true
	}
	s.limit = max(s.limit, limit)
	// The last term before the cap may be short, but keeps the lease's margin.
	s.deadline.Store(max(s.deadline.Load(), int64(sent+term-margin(max(term, s.keepAlive)))))
	switch {
	case s.keepAlive == 0:
	case sent+term >= s.limit:
		s.renewAt = forever
	default:
		s.renewAt = sent + s.keepAlive/renewalsPerLease
	}
	s.timer.Reset(s.untilNextEvent())
	return true
}

// ended returns why a lock is no longer in force.
func (s *lease) ended() error { return s.check(&s.first) }
