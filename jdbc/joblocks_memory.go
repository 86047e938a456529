package jdbc

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
)

// jobTries stands in for the owner that a job_locks row has no room for. It has
// the marks that each claim tried to write, so that a claim whose reply was lost
// can know its own hold. Two claims try the same mark only if the server
// hands out 255 serials within one stamp.
type jobTries struct {
	mu      sync.Mutex
	byOwner map[string]jobTry
	// pruneAt is the size at which old entries are dropped.
	pruneAt int
}

type jobTry struct {
	marks []jobMark
	// until is well after the executor has stopped asking.
	until time.Time
}

func (t *jobTries) add(c *shedlock.Claim, m jobMark) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if t.byOwner == nil {
		t.byOwner = map[string]jobTry{}
	}
	if len(t.byOwner) >= t.pruneAt {
		maps.DeleteFunc(t.byOwner, func(_ string, try jobTry) bool { return try.until.Before(now) })
		t.pruneAt = 2*len(t.byOwner) + 64
	}
	t.byOwner[c.Owner] = jobTry{append(t.byOwner[c.Owner].marks, m), now.Add(c.For).Add(time.Minute)}
}

func (t *jobTries) made(owner string, m jobMark) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Contains(t.byOwner[owner].marks, m)
}

// undo drops a mark that is known not to have been written.
func (t *jobTries) undo(owner string, m jobMark) {
	t.mu.Lock()
	defer t.mu.Unlock()
	try := t.byOwner[owner]
	if i := slices.Index(try.marks, m); i >= 0 {
		try.marks = slices.Delete(try.marks, i, i+1)
	}
	if t.byOwner[owner] = try; len(try.marks) == 0 {
		delete(t.byOwner, owner)
	}
}

func (t *jobTries) forget(owner string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byOwner, owner)
}

// jobSweepTime limits the statement that sets an expired row idle.
const jobSweepTime = 5 * time.Second

// A jobSweeper has a timer for each row that this node left with an expiry.
type jobSweeper struct {
	mu      sync.Mutex
	timers  map[int64]*time.Timer
	stopped bool
	// turn keeps timers that fire together to one connection.
	turn sync.Mutex
}

// after calls sweep in d, in place of any earlier plan for the row.
func (w *jobSweeper) after(id int64, d time.Duration, sweep func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	if w.timers == nil {
		w.timers = map[int64]*time.Timer{}
	}
	if earlier := w.timers[id]; earlier != nil {
		earlier.Stop()
	}
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		w.turn.Lock()
		defer w.turn.Unlock()
		w.mu.Lock()
		due := w.timers[id] == timer
		if due {
			delete(w.timers, id)
		}
		w.mu.Unlock()
		if due {
			sweep()
		}
	})
	w.timers[id] = timer
}

// sweepAfter sweeps once a hold of d has expired.
func (p *JobLocks) sweepAfter(m jobMark, d time.Duration) {
	// The expiry was rounded up to a second, by a clock that may run a little slower.
	p.sweeper.after(m.id, d+d/10_000+time.Second, func() {
		ctx, cancel := context.WithTimeout(context.Background(), jobSweepTime)
		defer cancel()
		p.sweep(ctx, m)
	})
}

// sweep sets m's row idle if the hold has expired and nobody took it since. A
// failure is left alone: the next run by Go has the same effect.
func (p *JobLocks) sweep(ctx context.Context, m jobMark) {
	_ = p.with(ctx, func(s jobSession) error {
		_, err := s.free(ctx, s.freeExpired, m)
		return err
	})
}

func (w *jobSweeper) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, timer := range w.timers {
		timer.Stop()
	}
	w.timers, w.stopped = nil, true
}
