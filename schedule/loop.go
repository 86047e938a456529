package schedule

import (
	"slices"
	"time"

	"github.com/shedlock-go/shedlock/internal/wallclock"
)

const (
	// maxSleep bounds how late a tick is noticed after the wall clock jumps or
	// the machine sleeps, since timers notice neither.
	maxSleep = 15 * time.Second
	// maxRewind is the longest step back that a job waits out so as not to repeat
	// a tick that no store remembers. A longer one corrects a clock that was far off.
	maxRewind = 24 * time.Hour
)

// loop starts the work that is due until s.live ends. It first waits a moment for
// the store's clock, and for probed to be closed.
func (s *Scheduler) loop(probed <-chan struct{}) {
	// read is when, by the monotonic clock, s.clock showed shown.
	read := time.Now()
	wallclock.Wait(s.compareClocks(), compareWait)
	wallclock.Wait(probed, compareWait-time.Since(read))
	shown, compared := s.clock.now().Add(-time.Since(read)), read
	s.mu.Lock()
	s.running = s.live.Err() == nil
	for _, j := range s.jobs {
		s.begin(j, shown.Add(j.settings.InitialDelay))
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

		timer.Reset(s.dispatch(now) - time.Since(at))
		select {
		case <-timer.C:
		case <-s.changed:
		case <-s.live.Done():
		}
	}
}

// begin takes up a job's schedule from the time given. The caller holds s.mu.
func (s *Scheduler) begin(j *job, notBefore time.Time) {
	j.notBefore = notBefore
	s.watchAnew(j)
	if !j.stepping {
		s.planFirst(j)
	}
}

// planFirst queues a job for the start of its schedule. The caller holds s.mu.
func (s *Scheduler) planFirst(j *job) {
	c, tick := j.settings, j.notBefore
	if c.disabled {
		s.dequeue(j)
		return
	}
	if c.trigger != nil {
		tick = c.trigger.Next(tick)
	}
	if c.serial() {
		// It may be overdue, which only the store can tell.
		s.plan(j, tick, j.notBefore.Add(c.jitter()))
	} else {
		s.plan(j, tick, tick.Add(c.jitter()))
	}
}

// plan queues j to wake for tick, unless it was removed. The caller holds s.mu.
func (s *Scheduler) plan(j *job, tick, wake time.Time) {
	if s.jobs[j.settings.Name] != j {
		return
	}
	if s.enqueue(j, tick, wake); j.index == 0 {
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
		switch c := j.settings; {
		case c.trigger == nil:
			s.plan(j, j.tick.Add(-back), j.wake.Add(-back))
		case c.ticked || back > maxRewind:
			// The store refuses the ticks that have run.
			j.lastTick = time.Time{}
			if tick := c.trigger.Next(later(now, j.notBefore)); tick.Before(j.wake) {
				s.plan(j, tick, tick.Add(c.jitter()))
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
