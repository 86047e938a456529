package schedule

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/runs"
)

// RunNow runs a job on this node, in the caller's goroutine, and returns its
// task's error. The scheduler need not be running. A zero tick stands for the
// job's latest, or for now if it has none.
//
// The run takes the job's lock and is recorded as manual. It ignores whether the
// tick is done, does not move the last tick, and is not retried; if it succeeds,
// the tick has no further retries. If the job is running or paused, the error is
// a [*shedlock.Refusal]. It wraps [shedlock.ErrConfig] for an unknown job, a tick
// in the future, or one that is in neither the job's schedule nor its history.
func (s *Scheduler) RunNow(ctx context.Context, name string, tick time.Time) error {
	defer s.log.flush()
	s.mu.Lock()
	j := s.jobs[name]
	if j == nil {
		s.mu.Unlock()
		return badField("there is no job %.64q", name)
	}
	c := *j.settings
	s.mu.Unlock()
	c.record.Stopping = func() bool { return false }

	now := s.clock.now()
	switch {
	case !tick.IsZero():
	case c.trigger != nil:
		tick = c.trigger.Latest(now)
	default:
		tick = now
	}
	if tick.Sub(now) > runs.MaxManualLead || tick.Unix() <= 0 {
		return badJob(name, badField("the %s (%s) is in the future or before 1970; a run by hand is for a tick that has come",
			shedlock.Field("Tick"), tick.Format(time.RFC3339)))
	}
	tick = c.inZone(tick.Truncate(time.Millisecond))
	if err := s.checkTickByHand(ctx, &c, tick); err != nil {
		return err
	}
	r := &run{s: s, j: j, c: &c, ctx: ctx, tick: tick, manual: true}
	if err := r.try(time.Time{}); err != nil {
		return err
	}
	return r.err
}

// checkTickByHand refuses a time that is no tick of the job, as when its zone is
// mistyped: the tick that was meant would still be retried or caught up on.
func (s *Scheduler) checkTickByHand(ctx context.Context, c *settings, tick time.Time) error {
	if c.trigger == nil || c.isTick(tick) {
		return nil
	}
	// The schedule may have changed since.
	history, err := s.exec.History(ctx, c.Name)
	if storeFailed(err) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if slices.ContainsFunc(history, func(r shedlock.Run) bool { return r.Tick.Equal(tick) }) {
		return nil
	}
	format := func(t time.Time) string { return c.inZone(t).Format(time.RFC3339Nano) }
	return badJob(c.Name, badField("the %s (%s) is in neither its schedule nor its history; the one before is %s",
		shedlock.Field("Tick"), format(tick), format(c.trigger.Latest(tick))))
}
