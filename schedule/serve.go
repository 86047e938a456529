package schedule

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/shedlock-go/shedlock"
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
	// maxClaims bounds the ticks of one job that wait for a silent store. Several
	// may, so that one stuck on a dead connection does not cost the next its turn.
	maxClaims = 16
	// undoTime is how long the executor may take, once the store is back, to undo
	// a claim whose reply was lost. Until then the tick looks done.
	undoTime = 15 * time.Second
)

// A backoff is the last pause in a series that doubles.
type backoff time.Duration

func (b *backoff) next() time.Duration {
	d := min(max(2*time.Duration(*b), firstRetry), lastRetry)
	*b = backoff(d)
	return d/2 + rand.N(d/2)
}

// serve tries for one tick, which is current until the time given.
func (s *Scheduler) serve(j *job, tick, until time.Time) {
	if end := tick.Add(j.AtLeastFor / 2); !j.ticked && !j.Local && end.Before(until) {
		until = end
	}
	s.mu.Lock()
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
		err = stillRunning(j)
	case flooded:
		err = ErrBusy
	default:
		err = s.persist(j, tick, until, func() error {
			if !s.takePlace(j, until) {
				return ErrBusy
			}
			defer s.leavePlace()
			// If the clock went back meanwhile, the claim would end the ticks before it.
			if tick.Sub(s.clock.now()) > tolerance {
				return ErrBusy
			}
			return s.try(j, tick, until)
		})
	}
	if err != nil && !storeFailed(err) && !s.stopped(j) {
		s.emit(j, Event{Kind: EventSkip, Tick: tick, Err: err})
	}
}

// persist calls try until the store has answered or the tick is no longer
// current, and returns the last error.
func (s *Scheduler) persist(j *job, tick, until time.Time, try func() error) error {
	var pause backoff
	// failed says that the last try may have left a claim behind.
	var failed bool
	var undoneBy time.Time
	for {
		err := try()
		if failed && !storeFailed(err) {
			undoneBy, pause = time.Now().Add(undoTime), backoff(time.Second/2)
		}
		if failed = storeFailed(err); failed {
			s.emit(j, Event{Kind: EventStoreError, Tick: tick, Err: err})
		} else if !errors.Is(err, shedlock.ErrTickDone) || !time.Now().Before(undoneBy) {
			return err
		}
		wait := pause.next()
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
	return ok
}

// takePlace waits for room on this node. It fails if the time given comes
// first, or the job is stopped.
func (s *Scheduler) takePlace(j *job, until time.Time) bool {
	if s.places != nil && !s.wait(j, until.Sub(s.clock.now()), s.places) {
		return false
	}
	// Where the store keeps ticks, being late can do no harm.
	if s.stopped(j) || !j.ticked && !j.Local && !s.clock.now().Before(until) {
		s.leavePlace()
		return false
	}
	return true
}

func (s *Scheduler) leavePlace() {
	if s.places != nil {
		<-s.places
	}
}

// wait returns true when it has sent to places, which may be nil, and false
// when d has passed or the job is stopped.
func (s *Scheduler) wait(j *job, d time.Duration, places chan<- struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case places <- struct{}{}:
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
