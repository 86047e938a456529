package schedule

import (
	"cmp"
	"errors"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/retry"
	"github.com/shedlock-go/shedlock/internal/runs"
)

// review makes a review, and plans what follows from it.
func (s *Scheduler) review(r *review) {
	j, w := r.j, &r.j.watch
	s.mu.Lock()
	c, first, downtime, notBefore, watched := j.settings, w.first, w.downtime, j.notBefore, s.watches(j)
	firstSeen := w.firstSeen
	s.mu.Unlock()
	var o runs.Outlook
	var downtimeIn time.Duration
	if watched {
		o, r.err = s.recorder.Review(s.live, &c.record, first)
	}
	if first {
		firstSeen = o.Lock.LastTick
	}
	// If a tick has been granted since the first review, its winner reports the gap.
	if downtime = downtime && watched && r.err == nil && !o.Lock.Held; downtime && o.Lock.LastTick == firstSeen {
		lastTick := o.Lock.LastTick.Time()
		if o.Begun != 0 {
			lastTick = c.trigger.Latest(o.Begun.Time())
		}
		downtimeIn = s.reportDowntime(c, lastTick, notBefore.Add(-c.InitialDelay))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if w.latest == r {
		w.latest = nil
	}
	switch {
	case !s.watches(j) || j.settings.timing() != c.timing():
		return
	case errors.Is(r.err, errors.ErrUnsupported) || errors.Is(r.err, shedlock.ErrConfig):
		// The job's runs report that.
	case retry.IsTransient(r.err):
		w.failures++
		by := never
		if !r.by.IsZero() {
			by = max(0, time.Until(r.by))
		}
		s.reviewIn(j, min(time.Duration(w.failures)*time.Second, c.poll()), by)
	case r.err != nil:
		s.reviewIn(j, c.poll(), never)
	default:
		w.first, w.firstSeen, w.failures = w.first && !first, firstSeen, 0
		if downtimeIn > 0 {
			s.reviewIn(j, downtimeIn, never)
		} else if downtime {
			w.downtime = false
		}
		s.planReview(j, c, o)
		s.resume(j, c, o)
		if o.Unwritten && c.Retries == 0 {
			s.reviewIn(j, c.poll(), 0)
			r.err = stillRunning(c)
		}
	}
	if w.at.IsZero() && w.latest == nil {
		s.unwatch(j)
	}
}

// planReview plans the next review of a job, if it needs one. The caller holds s.mu.
func (s *Scheduler) planReview(j *job, c *settings, o runs.Outlook) {
	if o.Running {
		expiry := cmp.Or(o.Expiry, c.poll())
		if c.slots() > 0 {
			s.reviewIn(j, expiry, never)
		} else {
			s.reviewIn(j, expiry, expiry)
		}
	}
	if o.ReviewIn > 0 {
		s.reviewIn(j, o.ReviewIn, never)
	}
	switch o.Pause {
	case runs.NoPause:
	case runs.InForce:
		if c.serial() {
			s.reviewIn(j, c.poll(), never) // To hear of its end.
		}
	case runs.KeepLock:
		s.reviewIn(j, min(time.Second, c.poll()), 0)
	default:
		s.reviewIn(j, c.poll(), 0)
	}
	switch initialDelay := j.notBefore.Sub(s.clock.now()); {
	case c.Retries > 0 && initialDelay > 0:
		s.reviewIn(j, initialDelay, never)
	case o.RetryTick == 0:
	case o.RetryIn > 0:
		s.reviewIn(j, o.RetryIn, never)
	case o.Lock.Held || o.Pause != runs.NoPause || j.watch.retrying || j.full():
		s.reviewIn(j, min(cmp.Or(o.Lock.Left, c.poll()), c.poll()), never)
	default:
		j.watch.retrying = true
		s.work.Go(func() { s.retry(j, c, c.inZone(o.RetryTick.Time())) })
	}
}

// resume lets a job go on that a review found to be held up no longer: by a lock,
// an earlier fixed delay, or a claim that was abandoned. The caller holds s.mu.
func (s *Scheduler) resume(j *job, c *settings, o runs.Outlook) {
	w, now := &j.watch, s.clock.now()
	w.scheduleChanged, w.begun, w.delayEnd = o.Changed.Time(), o.Begun.Time(), time.Time{}
	if o.DelayIn > 0 {
		w.delayEnd = time.Now().Add(o.DelayIn)
	}
	givenBack := !o.Lock.Held && o.RetryTick == 0 && runs.At(w.lostTick) > o.Lock.LastTick
	tick := w.lostTick
	if !o.Lock.Held {
		w.lostTick = time.Time{}
	}
	if !c.serial() {
		if givenBack && c.trigger.Next(tick).After(now) {
			s.work.Go(func() { s.serve(j, c, tick, c.trigger.Next(tick)) })
		}
		return
	}
	if givenBack {
		j.lastTick = time.Time{}
	}
	free := now.Add(o.Lock.Left)
	if (givenBack || j.blocked) && j.index >= 0 && o.RetryTick == 0 && (!o.Lock.Held || o.Lock.Left > 0) && free.Before(j.wake) {
		if c.trigger == nil {
			j.tick = free
		}
		s.plan(j, j.tick, free)
	}
}

// retry makes another attempt at a tick, unless another node is first.
func (s *Scheduler) retry(j *job, c *settings, tick time.Time) {
	var err error
	// Deferred, as a task may end this goroutine.
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		j.watch.retrying = false
		switch {
		case err == nil:
			s.startReview(j)
		case storeFailed(err):
			s.reviewIn(j, min(time.Second, c.poll()), never)
		default:
			s.reviewIn(j, c.poll(), never)
		}
	}()
	if !s.acquireCapacity(j, c, s.clock.now().Add(maxDuration)) {
		return
	}
	defer s.releaseCapacity()
	if err = s.try(j, c, tick, time.Time{}); storeFailed(err) {
		s.reportStoreError(j, c, tick, err)
	}
}
