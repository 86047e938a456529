package schedule

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"sync"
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
	s, c := r.s, r.c
	config := shedlock.Config{Name: c.Name, KeepAlive: min(cmp.Or(c.KeepAlive, gateLease), gateLease), Wait: gateWait}
	if !r.manual {
		config.Tick, config.AtLeastFor = r.tick, c.AtLeastFor
		config.Wait = max(0, min(gateWait, until.Sub(s.clock.now())/2))
	}
	gate, err := s.exec.Acquire(r.ctx, config)
	if refusal, ok := errors.AsType[*shedlock.Refusal](err); ok && r.manual {
		record, _ := s.exec.Inspect(r.ctx, c.Name) // It only adds the reason.
		refusal.Paused = record.Paused()
	}
	if err != nil {
		return err
	}
	// The executor reports a failed release and repeats it.
	release := func() { _ = gate.Release(r.ctx) }
	var releasing sync.WaitGroup
	defer func() {
		releasing.Wait()
		release()
	}()
	// The task must not wait for this, or a pause could be accepted before it starts.
	r.beforeTask = func() { releasing.Go(release) }
	if r.manual {
		return r.inFreeSlot()
	}
	s.work.Go(func() { s.reportGap(c, "", gate.PreviousTick(), r.tick) })
	if err = s.persist(r.j, c, r.tick, until, r.inFreeSlot); err != nil {
		// The gate has spent the tick, so the next winner will see no gap.
		s.emit(c, Event{Kind: EventMissed, Tick: r.tick, Missed: 1})
	}
	return nil
}

func (r *run) inFreeSlot() error {
	slots := r.c.slots()
	first := rand.N(slots)
	for i := range slots {
		err := r.locked(1 + (first+i)%slots)
		if refusal, ok := errors.AsType[*shedlock.Refusal](err); !ok || refusal.Paused {
			return err
		}
	}
	return stillRunning(r.c)
}
