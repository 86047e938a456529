package schedule

import (
	"slices"
	"time"

	"github.com/shedlock-go/shedlock/internal/wallclock"
)

const (
	// maxSleep bounds how late a tick is noticed after the wall clock jumps or
	// the machine sleeps, since timers heed neither.
	maxSleep = 15 * time.Second
	// maxRewind is the longest step back that a job waits out so as not to repeat
	// a tick that no store remembers. A longer one corrects a wild clock.
	maxRewind = 24 * time.Hour
)

// loop starts the work that is due until s.live ends.
func (s *Scheduler) loop() {
	// read is when, by the monotonic clock, s.clock showed shown.
	read := time.Now()
	wallclock.Wait(s.compareClocks(), compareWait)
	shown, compared := s.clock.now().Add(-time.Since(read)), read
	s.mu.Lock()
	for _, j := range s.jobs {
		s.planFirst(j, shown)
	}
	s.mu.Unlock()

	timer := time.NewTimer(maxSleep)
	defer timer.Stop()
	for s.live.Err() == nil {
		now, at := s.clock.now(), time.Now()
		jump := func() time.Duration { return now.Sub(shown) - at.Sub(read) }
		switch {
		case jump().Abs() > tolerance:
			wallclock.Wait(s.compareClocks(), compareWait)
			now, at, compared = s.clock.now(), time.Now(), at
			if back := -jump(); back > tolerance {
				s.rewind(now, back)
			}
		case at.Sub(compared) >= compareEvery:
			s.compareClocks()
			compared = at
		}
		shown, read = now, at

		wait := time.Duration(0)
		for wait == 0 && s.live.Err() == nil {
			wait = s.dispatch(now)
		}
		timer.Reset(wait - time.Since(at))
		select {
		case <-timer.C:
		case <-s.changed:
		case <-s.live.Done():
		}
	}
}

// dispatch starts the first job if it is due and returns zero, or else returns
// how long to sleep. Each try has its own goroutine, so that none delays
// another and the executor can send their claims together.
func (s *Scheduler) dispatch(now time.Time) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return maxSleep
	}
	j := s.queue[0]
	if wait := j.wake.Sub(now); wait > 0 {
		return min(wait, maxSleep)
	}
	if j.serial() {
		s.queue.remove(j)
		s.work.Go(func() { s.step(j) })
		return 0
	}
	tick, next := j.tick, j.trigger.Next(j.tick)
	if !next.After(now) {
		tick, next = j.trigger.Latest(now), j.trigger.Next(now)
	}
	j.tick, j.wake = next, next.Add(j.jitter())
	s.queue.place(j)
	s.work.Go(func() { s.serve(j, tick, next) })
	return 0
}

// planFirst queues a job that starts its life at now. The caller holds s.mu.
func (s *Scheduler) planFirst(j *job, now time.Time) {
	j.notBefore = now.Add(j.InitialDelay)
	tick := j.notBefore
	if j.trigger != nil {
		tick = j.trigger.Next(tick)
	}
	if j.serial() {
		// It may be overdue, which only the store can tell.
		s.plan(j, tick, j.notBefore.Add(j.jitter()))
	} else {
		s.plan(j, tick, tick.Add(j.jitter()))
	}
}

// plan queues j to wake for tick, unless it was removed. The caller holds s.mu.
func (s *Scheduler) plan(j *job, tick, wake time.Time) {
	if s.jobs[j.Name] != j {
		return
	}
	j.tick, j.wake = tick, wake
	if s.queue.place(j); j.index == 0 {
		s.poke()
	}
}

func (s *Scheduler) poke() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// rewind plans the queued jobs anew after the clock has gone back to now.
func (s *Scheduler) rewind(now time.Time, back time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range slices.Clone(s.queue) {
		j.notBefore = j.notBefore.Add(-back)
		switch {
		case j.trigger == nil:
			s.plan(j, j.tick.Add(-back), j.wake.Add(-back))
		case j.ticked || back > maxRewind:
			// The store refuses the ticks that have run.
			j.lastTick = time.Time{}
			if tick := j.trigger.Next(later(now, j.notBefore)); tick.Before(j.wake) {
				s.plan(j, tick, tick.Add(j.jitter()))
			}
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
