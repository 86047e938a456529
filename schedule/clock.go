package schedule

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/wallclock"
)

const (
	// tolerance is how far two clocks may differ and count as the same.
	tolerance = 250 * time.Millisecond
	// compareEvery is the time between readings of the store's clock.
	compareEvery = time.Minute
	// compareWait is how long ticks wait for a reading after a start or a jump.
	compareWait = time.Second
	// clockLock is a name to inspect for the time; it is never taken.
	clockLock = "shedlock-clock"
)

// A clock tells the time that ticks go by: the node's, corrected to the store's.
//
// Without the correction, a node that is three minutes fast would on joining
// claim a tick three minutes ahead, and so end every tick in between.
type clock struct {
	wall       atomic.Pointer[wallclock.Clock]
	correction atomic.Int64
	// skew is how far the store was last seen to be ahead of the node.
	skew atomic.Int64
	// absent is set once the store turns out to have no clock.
	absent atomic.Bool
}

func (c *clock) now() time.Time { return c.wall.Load().Now().Add(time.Duration(c.correction.Load())) }

// farOff reports whether the node's clock is too far from the store's to be corrected.
func (c *clock) farOff() bool { return c.skew.Load() != c.correction.Load() }

// compareClocks reads the store's clock in the background, and closes the
// channel when the correction is up to date or the store has failed.
func (s *Scheduler) compareClocks() <-chan struct{} {
	done := make(chan struct{})
	s.work.Go(func() {
		defer close(done)
		if s.clock.absent.Load() {
			return
		}
		sent := time.Now()
		r, err := s.exec.Inspect(s.live, clockLock)
		switch took := time.Since(sent); {
		case err != nil: // The jobs will report the store.
		case r.Now.IsZero():
			s.clock.absent.Store(true)
		default:
			s.correct(r.Now.Add(took/2).Sub(s.clock.wall.Load().Now()), tolerance+took/2)
		}
	})
	return done
}

// correct acts on a measured skew, which may be wrong by up to uncertainty.
func (s *Scheduler) correct(skew, uncertainty time.Duration) {
	if (skew - time.Duration(s.clock.skew.Load())).Abs() <= uncertainty {
		return
	}
	correction := time.Duration(0)
	switch {
	case skew.Abs() <= uncertainty:
		skew = 0
	case skew.Abs() <= shedlock.MaxTickLead:
		correction = skew
		s.log.write(slog.LevelWarn, "schedule: this node's clock differs from the store's, which ticks now follow; correct the wrong one",
			slog.Duration("store_ahead_by", skew.Round(time.Millisecond)))
	default:
		// One of the two is far off. Running every job hours off on the store's word
		// would be worse than the error that a tick too far ahead gets.
		s.log.write(slog.LevelWarn, "schedule: this node's clock is too far from the store's for ticks to follow that; correct the wrong one",
			slog.Duration("store_ahead_by", skew.Round(time.Second)))
	}
	s.clock.skew.Store(int64(skew))
	s.clock.correction.Store(int64(correction))
	s.poke()
}
