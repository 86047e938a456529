package schedule

import (
	"errors"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/retry"
)

const (
	// maxClaims bounds the ticks of one job that wait for a silent store. Several
	// may, so that one stuck on a dead connection does not cost the next its turn.
	maxClaims = 16
	// restTime is how long a job is left alone once the store has said that it
	// cannot take it. The cause may be one that gets corrected in the store.
	restTime = time.Hour
)

func newBackoff() retry.Backoff {
	return retry.Backoff{First: 100 * time.Millisecond, Max: 30 * time.Second}
}

// serve tries for one tick, which is current until the time given.
func (s *Scheduler) serve(j *job, c *settings, tick, until time.Time) {
	if end := tick.Add(c.AtLeastFor / 2); !c.ticked && !c.Local && end.Before(until) {
		until = end
	}
	s.mu.Lock()
	if j.resting() {
		s.mu.Unlock()
		return
	}
	full, flooded := j.full(), j.serving-j.running >= maxClaims
	j.serving++
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		j.serving--
	}()

	var err error
	switch {
	case full:
		err = stillRunning(c)
	case flooded:
		err = ErrBusy
	default:
		err = s.persist(j, c, tick, until, func() error {
			// The tick runs even if its record cannot be read.
			if err := s.awaitReview(j, reviewWait); errors.Is(err, shedlock.ErrHeld) {
				return err
			}
			if !s.acquireCapacity(j, c, until) {
				return ErrBusy
			}
			defer s.releaseCapacity()
			// If the clock went back meanwhile, the claim would end the ticks before it.
			if tick.Sub(s.clock.now()) > tolerance {
				return ErrBusy
			}
			return s.try(j, c, tick, until)
		})
	}
	if err == nil || s.stopped(j) {
		return
	}
	if !full {
		s.watchOthers(j, c, tick, err)
	}
	if !storeFailed(err) {
		s.emit(c, Event{Kind: EventSkip, Tick: tick, Err: err})
	}
}

// persist calls try until the store has answered or the tick is no longer
// current, and returns the last error.
func (s *Scheduler) persist(j *job, c *settings, tick, until time.Time, try func() error) error {
	backoff := newBackoff()
	for {
		err := try()
		if !storeFailed(err) || !s.reportStoreError(j, c, tick, err) {
			return err
		}
		wait := backoff.Next()
		if wait >= until.Sub(s.clock.now()) {
			return err
		}
		if s.wait(j, wait, nil); s.stopped(j) {
			return err
		}
	}
}

func storeFailed(err error) bool {
	_, ok := errors.AsType[*shedlock.StoreError](err)
	return ok || errors.Is(err, shedlock.ErrConfig)
}

// reportStoreError reports a try that the store failed, and whether another could succeed.
func (s *Scheduler) reportStoreError(j *job, c *settings, tick time.Time, err error) (tryAgain bool) {
	if tryAgain = !errors.Is(err, shedlock.ErrConfig); !tryAgain {
		s.mu.Lock()
		j.restUntil, j.lastErr = time.Now().Add(restTime), err
		s.mu.Unlock()
	}
	s.emit(c, Event{Kind: EventStoreError, Tick: tick, Err: err})
	return tryAgain
}

// resting is called with Scheduler.mu held.
func (j *job) resting() bool { return !j.restUntil.IsZero() && time.Until(j.restUntil) > 0 }

// acquireCapacity waits for capacity on this node. It fails if the time given comes
// first, or the job is stopped.
func (s *Scheduler) acquireCapacity(j *job, c *settings, until time.Time) bool {
	if s.capacity != nil && !s.wait(j, until.Sub(s.clock.now()), s.capacity) {
		return false
	}
	// Where the store keeps ticks, being late can do no harm.
	if s.stopped(j) || !c.ticked && !c.Local && !s.clock.now().Before(until) {
		s.releaseCapacity()
		return false
	}
	return true
}

func (s *Scheduler) releaseCapacity() {
	if s.capacity != nil {
		<-s.capacity
	}
}

// wait returns true when it has sent to capacity, which may be nil, and false
// when d has passed or the job is stopped.
func (s *Scheduler) wait(j *job, d time.Duration, capacity chan<- struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case capacity <- struct{}{}:
		return true
	case <-timer.C:
	case <-j.removed:
	case <-s.live.Done():
	}
	return false
}

// stopped reports whether j was removed or the scheduler is shutting down.
func (s *Scheduler) stopped(j *job) bool {
	select {
	case <-j.removed:
		return true
	default:
		return s.live.Err() != nil
	}
}
