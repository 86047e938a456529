package schedule

import (
	"errors"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/retry"
)

// onSchedule is the wait that leaves the next try to the job's schedule.
const onSchedule time.Duration = -1

// step makes one try at a serial job, and queues the job for the next.
func (s *Scheduler) step(j *job, c *settings) {
	began, wait, blocked := s.clock.now(), onSchedule, false
	// Deferred, as a task may end this goroutine.
	defer func() { s.planStep(j, c, began, wait, blocked) }()
	if !s.acquireCapacity(j, c, began.Add(maxDuration)) {
		return
	}
	defer s.releaseCapacity()
	began = s.clock.now()
	tick, err := s.dueTick(j, c)
	if s.stopped(j) {
		return
	}
	if err == nil && !tick.IsZero() {
		if err = s.try(j, c, tick, time.Time{}); err == nil {
			j.backoff.Reset()
			j.longHold = false
			j.ownTick = tick
			s.setLastTick(j, c, tick, time.Time{})
			return
		}
	}
	if err == nil {
		return
	}
	if errors.Is(err, errEarlierTickOwed) {
		wait = 0
		return
	}
	s.watchOthers(j, c, tick, err)
	refusal, refused := errors.AsType[*shedlock.Refusal](err)
	if !refused {
		s.reportStoreError(j, c, tick, err)
		wait = j.backoff.Next()
		return
	}
	s.emit(c, Event{Kind: EventSkip, Tick: tick, Err: err})
	if blocked = errors.Is(err, shedlock.ErrHeld); blocked {
		wait = s.untilFree(j, c, refusal.Left)
		return
	}
	j.backoff.Reset()
	s.setLastTick(j, c, later(tick, refusal.LastTick), refusal.LastTick)
}

var errEarlierTickOwed = errors.New("schedule: an earlier tick was given back")

// checkOrder takes the store's last tick, and fails if a job that catches up would
// skip one. Say this node saw 02:00 granted and so asks for 03:00, but the other node
// lost its reply and gave 02:00 back: the last tick is then 01:00.
func (s *Scheduler) checkOrder(j *job, c *settings, previous time.Time) error {
	if c.CatchUp == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A store with no tick has more likely lost its record, unless the job is new.
	if !previous.Before(j.othersTick) || previous.IsZero() && j.othersTick.After(c.trigger.Next(j.notBefore)) {
		return nil
	}
	j.lastTick, j.othersTick = later(j.ownTick, c.owedAfter(previous, j.watch.scheduleChanged, j.notBefore)), previous
	return errEarlierTickOwed
}

// dueTick returns the tick that a serial job should run now, or zero.
func (s *Scheduler) dueTick(j *job, c *settings) (time.Time, error) {
	if c.trigger != nil {
		// What it has missed depends on whether its schedule has changed.
		if err := s.awaitReview(j, maxDuration); retry.IsTransient(err) || errors.Is(err, shedlock.ErrHeld) {
			return c.trigger.Latest(s.clock.now()), err
		}
		return s.overdue(j, c, s.clock.now())
	}
	_ = s.awaitReview(j, reviewWait) // The job runs even if its record cannot be read.
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Until(j.watch.delayEnd) > 0 {
		return time.Time{}, nil
	}
	return s.clock.now().Truncate(time.Millisecond), nil
}

// untilFree returns how long to wait for a lock with the time left given, which
// is zero if the store did not say.
func (s *Scheduler) untilFree(j *job, c *settings, left time.Duration) time.Duration {
	if c.trigger != nil {
		// The holder catches up when it is done. This is for one that stops first.
		if wait := j.backoff.Next(); left == 0 || wait < left {
			return wait
		}
		return left
	}
	if left == 0 && !c.Local {
		if record, err := s.exec.Inspect(s.live, c.Name); err == nil {
			left = record.Left
		}
	}
	if left == 0 {
		return j.backoff.Next()
	}
	// A node with a longer delay may have run the job, and a review shortens that.
	long := left > max(c.FixedDelay, c.AtLeastFor, c.lease)
	if long && !j.longHold {
		s.followUp(s.live, j, c)
	}
	j.longHold = long
	j.backoff.Reset()
	return left + c.jitter()
}

// setLastTick notes that no tick up to this one is owed. seen is the last tick as
// the store reported it, or zero if this node has just run it.
func (s *Scheduler) setLastTick(j *job, c *settings, tick, seen time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.ticked && j.settings.timing() == c.timing() {
		j.lastTick, j.othersTick = tick, seen
	}
}

// planStep queues a serial job whose try began at the time given: for when its
// schedule says, or after wait if that comes first.
func (s *Scheduler) planStep(j *job, c *settings, began time.Time, wait time.Duration, blocked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j.stepping, j.blocked = false, blocked
	now := s.clock.now()
	if changed := j.settings; changed.timing() != c.timing() {
		if changed.Local {
			j.notBefore = later(j.notBefore, now.Add(changed.FixedDelay))
		}
		// The step may have left a hold of the old settings.
		s.begin(j, j.notBefore)
		return
	}
	// Even a run that is in progress elsewhere ends no sooner than now.
	next := now.Add(c.FixedDelay)
	if left := time.Until(j.watch.delayEnd); left > 0 {
		next, wait = now.Add(left), onSchedule
	}
	if c.trigger != nil {
		if began.After(now) { // The clock went back.
			began = now
		}
		if wait == onSchedule && !j.lastTick.IsZero() && j.lastTick.Before(began) {
			began = j.lastTick
		}
		next = c.trigger.Next(began)
	}
	wake := next.Add(c.jitter())
	if sooner := now.Add(wait); wait != onSchedule && sooner.Before(wake) {
		wake = sooner
	}
	if j.resting() {
		wake = now.Add(time.Until(j.restUntil))
	}
	if c.trigger == nil {
		next = wake
	}
	s.plan(j, next, wake)
}

// overdue returns the tick that a job that catches up should run now, or zero.
// With a refusal it returns that tick, and with any other error the latest.
func (s *Scheduler) overdue(j *job, c *settings, now time.Time) (time.Time, error) {
	s.mu.Lock()
	last, notBefore, changed, begun := j.lastTick, j.notBefore, j.watch.scheduleChanged, j.watch.begun
	s.mu.Unlock()
	end := now.Add(time.Nanosecond)
	var held error
	// With one tick to go, the claim itself finds out what the store knows.
	if c.ticked && (last.IsZero() || count(c.trigger, last, end, 2) != 1) {
		record, err := s.exec.Inspect(s.live, c.Name)
		if err == nil {
			err = s.checkOrder(j, c, record.LastTick)
		}
		if err != nil {
			return c.trigger.Latest(now), err
		}
		if !record.Now.IsZero() && now.Sub(record.Now) > shedlock.MaxTickLead {
			// The ticks that look overdue may lie ahead. This one gets the error that says so.
			return c.trigger.Next(now), nil
		}
		if record.Held {
			// Its tick may yet be given back. If nodes claimed the next one all the same, each
			// would see the other's grant, ask for one more, and give that back too.
			held = &shedlock.Refusal{Name: c.Name, Reason: shedlock.ErrHeld, Left: record.Left, Paused: record.Paused()}
		}
		// A tick in the future may have been cleared since.
		if last.After(now) || record.LastTick.After(last) {
			last = c.owedAfter(record.LastTick, changed, notBefore)
			s.setLastTick(j, c, last, record.LastTick)
			if record.LastTick.After(notBefore) {
				s.watchOthers(j, c, record.LastTick, shedlock.ErrTickDone)
			}
		}
	}
	if last.IsZero() {
		last = notBefore
		if !begun.IsZero() && begun.Before(notBefore) {
			last = c.owedAfter(c.trigger.Latest(begun), changed, notBefore)
		}
	}
	switch n := count(c.trigger, last, end, c.CatchUp+1); {
	case n == 0:
		return time.Time{}, nil
	case n <= c.CatchUp:
		return c.trigger.Next(last), held
	}
	for range c.CatchUp {
		end = c.trigger.Latest(end.Add(-time.Nanosecond))
	}
	return end, held
}

// owedAfter returns the time after which ticks are owed. That is the store's last
// tick, unless it belongs to an earlier schedule: a job that ran at 02:00 and is
// moved to 03:00 at noon does not owe that day's 03:00. Then it is when the
// schedule changed or this node took it up, whichever is known to be first.
func (c *settings) owedAfter(lastTick, changed, notBefore time.Time) time.Time {
	switch {
	case changed.After(lastTick) && changed.Before(notBefore):
		return changed
	case changed.After(lastTick) || !c.isTick(lastTick):
		return later(lastTick, notBefore)
	}
	return lastTick
}
