package schedule

import (
	"errors"
	"time"

	"github.com/shedlock-go/shedlock"
)

// onSchedule is the pause that leaves the next try to the job's schedule.
const onSchedule time.Duration = -1

// step makes one try at a serial job, and queues the job for the next.
func (s *Scheduler) step(j *job) {
	if !s.takePlace(j, s.clock.now().Add(maxDuration)) {
		return
	}
	now, pause := s.clock.now(), onSchedule
	// Deferred, as a task may end this goroutine.
	defer func() {
		s.leavePlace()
		s.planStep(j, now, pause)
	}()
	tick, err := now, error(nil)
	if j.trigger != nil {
		tick, err = s.overdue(j, now)
	}
	if s.stopped(j) {
		return
	}
	if err == nil && !tick.IsZero() {
		if err = s.try(j, tick, time.Time{}); err == nil {
			j.retry, j.failed = 0, false
			s.granted(j, tick)
			return
		}
	}

	refusal, _ := errors.AsType[*shedlock.Refusal](err)
	if err != nil && refusal == nil {
		s.emit(j, Event{Kind: EventStoreError, Tick: tick, Err: err})
		j.failed, pause = true, j.retry.next()
		return
	}
	if refusal != nil {
		s.emit(j, Event{Kind: EventSkip, Tick: tick, Err: err})
	}
	switch {
	case errors.Is(err, shedlock.ErrHeld):
		pause = s.untilFree(j, refusal.Left)
	case j.failed:
		// What looks done may be our own failed claim, and be undone yet.
		j.retry, j.failed, pause = 0, false, undoTime
		s.granted(j, time.Time{})
	case refusal != nil:
		j.retry = 0
		s.granted(j, later(tick, refusal.LastTick))
	}
}

// untilFree returns how long to wait for a lock that has left to go, which is
// zero if the store did not say.
func (s *Scheduler) untilFree(j *job, left time.Duration) time.Duration {
	if j.trigger != nil {
		// The holder catches up when it is done. This is for one that stops first.
		if pause := j.retry.next(); left == 0 || pause < left {
			return pause
		}
		return left
	}
	if left == 0 {
		if record, err := s.exec.Inspect(s.live, j.Name); err == nil {
			left = record.Left
		}
	}
	if left == 0 {
		return j.retry.next()
	}
	j.retry = 0
	return left + j.jitter()
}

// granted notes the latest tick that the store is known to have granted.
func (s *Scheduler) granted(j *job, tick time.Time) {
	if j.ticked {
		s.mu.Lock()
		defer s.mu.Unlock()
		j.lastTick = tick
	}
}

// planStep queues a serial job whose try began at the time given: for when its
// schedule says, or after pause if that comes first.
func (s *Scheduler) planStep(j *job, began time.Time, pause time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock.now()
	// Even a run that is in progress elsewhere ends no sooner than now.
	next := now.Add(j.FixedDelay)
	if j.trigger != nil {
		if began.After(now) { // The clock went back.
			began = now
		}
		if pause == onSchedule && !j.lastTick.IsZero() && j.lastTick.Before(began) {
			began = j.lastTick
		}
		next = j.trigger.Next(began)
	}
	wake := next.Add(j.jitter())
	if retry := now.Add(pause); pause != onSchedule && retry.Before(wake) {
		wake = retry
	}
	if j.trigger == nil {
		next = wake
	}
	s.plan(j, next, wake)
}

// overdue returns the tick that a job that catches up should run now, or zero.
// With an error it returns the latest tick.
func (s *Scheduler) overdue(j *job, now time.Time) (time.Time, error) {
	s.mu.Lock()
	last, notBefore := j.lastTick, j.notBefore
	s.mu.Unlock()
	end := now.Add(time.Nanosecond)
	// With one tick to go, the claim itself finds out what the store knows.
	if j.ticked && (last.IsZero() || count(j.trigger, last, end, 2) != 1) {
		record, err := s.exec.Inspect(s.live, j.Name)
		if err != nil {
			return j.trigger.Latest(now), err
		}
		if !record.Now.IsZero() && now.Sub(record.Now) > shedlock.MaxTickLead {
			// The ticks that look overdue may lie ahead. This one gets the error that says so.
			return j.trigger.Next(now), nil
		}
		// A tick in the future may have been cleared since.
		if last.After(now) || record.LastTick.After(last) {
			last = record.LastTick
			s.granted(j, last)
		}
	}
	if last.IsZero() {
		last = notBefore
	}
	switch n := count(j.trigger, last, end, j.CatchUp+1); {
	case n == 0:
		return time.Time{}, nil
	case n <= j.CatchUp:
		return j.trigger.Next(last), nil
	}
	for range j.CatchUp {
		end = j.trigger.Latest(end.Add(-time.Nanosecond))
	}
	return end, nil
}
