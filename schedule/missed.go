package schedule

import (
	"context"
	"time"
)

const (
	maxMissed = 10_000
	// claimTime is how long after a tick, and its jitter, a node that has just
	// started leaves it to the others before it calls it missed.
	claimTime = 2 * time.Second
)

// isTick reports whether t is a tick of the job's schedule. A last tick that is
// not belongs to an earlier schedule, and nothing was missed since.
func (c *settings) isTick(t time.Time) bool { return !t.IsZero() && c.trigger.Latest(t).Equal(t) }

// reportGap reports the ticks between one that was granted and the one before.
// owner is that of the run, if its record keeps this report owed until it is made.
func (s *Scheduler) reportGap(c *settings, owner string, previous, tick time.Time) {
	if previous.IsZero() || !c.trigger.Next(previous).Before(tick) {
		return
	}
	from, to := previous, tick.Add(-time.Millisecond)
	if !c.Local {
		// Without the record, a second report is better than none.
		from, _ = s.recorder.TakeMissed(context.WithoutCancel(s.tasks), &c.record, owner, previous, to)
	}
	s.reportMissed(c, previous, from, to)
}

// reportDowntime reports the ticks after lastTick that came before this node took
// up the job. It returns how long to wait first, if the latest is too recent.
func (s *Scheduler) reportDowntime(c *settings, lastTick, began time.Time) (wait time.Duration) {
	latest := c.trigger.Latest(began)
	if lastTick.IsZero() || !latest.After(lastTick) || s.clock.farOff() {
		return 0
	}
	due := latest
	if s.clock.absent.Load() {
		due = began // This node's clock may be ahead, and the others about to go on.
	}
	if wait := due.Add(c.Jitter + claimTime).Sub(s.clock.now()); wait > 0 {
		return wait
	}
	// If this fails, the winner of the next tick reports them.
	if from, err := s.recorder.TakeMissed(s.tasks, &c.record, "", lastTick, latest); err == nil {
		s.reportMissed(c, lastTick, from, latest)
	}
	return 0
}

// reportMissed reports the ticks after from and up to the time to, of the gap
// that follows lastTick.
func (s *Scheduler) reportMissed(c *settings, lastTick, from, to time.Time) {
	if from.Equal(lastTick) && !c.isTick(lastTick) {
		return
	}
	if n := count(c.trigger, from, to.Add(time.Nanosecond), maxMissed); n > 0 {
		s.emit(c, Event{Kind: EventMissed, Tick: c.trigger.Next(from), Missed: n})
	}
}
