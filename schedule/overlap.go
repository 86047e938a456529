package schedule

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/shedlock-go/shedlock"
)

const (
	// gateLease bounds how long a node that dies between the two locks blocks the job.
	gateLease = 10 * time.Second
	// gateWait is how long a tick waits for the one before to pass the gate.
	gateWait = time.Second
)

// overlapping runs a tick beside earlier ones, with a fixed number of records.
//
// The lock of the job's own name is a gate. It gives the tick to one node, which
// holds it only until it has found a free slot: one of Overlap further locks,
// which it keeps for the run. So ticks reach the slots in order, a losing node
// makes one call, and pausing the name pauses the job.
func (r *run) overlapping(until time.Time) error {
	s, j := r.s, r.j
	gate, err := s.exec.Acquire(s.tasks, shedlock.Config{
		Name: j.Name, Tick: r.tick, AtLeastFor: j.AtLeastFor, KeepAlive: min(cmp.Or(j.KeepAlive, gateLease), gateLease),
		Wait: max(0, min(gateWait, until.Sub(s.clock.now())/2)),
	})
	if err != nil {
		return err
	}
	// The executor reports a failed release and repeats it.
	open := func(*shedlock.Lock) { _ = gate.Release(s.tasks) }
	defer open(nil)
	s.reportGap(j, gate.PreviousTick(), r.tick)

	err = s.persist(j, r.tick, until, func() (err error) {
		c, first := j.config(r.tick), rand.N(j.Overlap)
		c.AtLeastFor = 0
		for i := range j.Overlap {
			c.Name = j.slot((first + i) % j.Overlap)
			err = r.locked(c, open)
			if _, refused := errors.AsType[*shedlock.Refusal](err); !refused {
				return err
			}
		}
		return stillRunning(j)
	})
	if err != nil {
		// The gate has spent the tick, so the next winner will see no gap.
		s.emit(j, Event{Kind: EventMissed, Tick: r.tick, Missed: 1})
	}
	return nil
}
