package schedule

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/shedlock-go/shedlock"
)

var errExited = errors.New("schedule: the task ended its goroutine without returning")

type tickKey struct{}

// Tick returns the scheduled time that a task's context serves or, for a fixed
// delay, when the run was claimed. It is zero for any other context.
func Tick(ctx context.Context) time.Time {
	tick, _ := ctx.Value(tickKey{}).(time.Time)
	return tick
}

// A run is one try at a job's task.
type run struct {
	s    *Scheduler
	j    *job
	tick time.Time
	// started is zero until the task is called.
	started time.Time
	elapsed time.Duration
}

// try runs j for tick if it gets the lock. It returns nil once it has reported
// what became of the tick, and otherwise a refusal or the store's error.
func (s *Scheduler) try(j *job, tick, until time.Time) error {
	r := &run{s: s, j: j, tick: tick}
	switch {
	case j.Local:
		return r.local()
	case j.Overlap > 1:
		return r.overlapping(until)
	case j.ticked:
		return r.locked(j.config(tick), func(l *shedlock.Lock) { s.reportGap(j, l.PreviousTick(), tick) })
	}
	return r.locked(j.config(time.Time{}), func(l *shedlock.Lock) { l.HoldAfterRelease(j.FixedDelay) })
}

// locked runs the task under the lock c, after it has called won.
func (r *run) locked(c shedlock.Config, won func(*shedlock.Lock)) error {
	err := errExited
	defer func() { r.finish(err) }()
	ran, err := r.s.exec.Try(r.s.tasks, c, func(ctx context.Context) error {
		l, _ := shedlock.FromContext(ctx)
		won(l)
		r.s.mu.Lock()
		r.begin()
		r.s.mu.Unlock()
		return r.call(ctx)
	})
	if ran {
		return nil
	}
	return err
}

// local decides in memory what the store decides for other jobs.
func (r *run) local() error {
	s, j := r.s, r.j
	s.mu.Lock()
	previous := j.lastTick
	if j.full() {
		s.mu.Unlock()
		return stillRunning(j)
	}
	if j.trigger != nil {
		if !r.tick.After(previous) {
			s.mu.Unlock()
			return &shedlock.Refusal{Name: j.Name, Reason: shedlock.ErrTickDone, LastTick: previous}
		}
		j.lastTick = r.tick
	}
	r.begin()
	s.mu.Unlock()
	s.reportGap(j, previous, r.tick)
	err := errExited
	defer func() { r.finish(err) }()
	err = r.call(s.tasks)
	return nil
}

func stillRunning(j *job) error { return &shedlock.Refusal{Name: j.Name, Reason: shedlock.ErrHeld} }

// begin counts the run as in progress. The caller holds s.mu.
func (r *run) begin() {
	r.started, r.j.lastRun = time.Now(), r.s.clock.now()
	r.j.running++
}

// call calls the task, and turns a panic into an error.
func (r *run) call(ctx context.Context) (err error) {
	r.s.emit(r.j, Event{Kind: EventStart, Tick: r.tick})
	defer func() {
		r.elapsed = time.Since(r.started)
		if p := recover(); p != nil {
			err = fmt.Errorf("schedule: the task panicked: %v\n%s", p, debug.Stack())
		}
	}()
	return r.j.Task(context.WithValue(ctx, tickKey{}, r.tick))
}

// finish records and reports how the run ended, if it began.
func (r *run) finish(err error) {
	if r.started.IsZero() {
		return
	}
	r.s.mu.Lock()
	r.j.running--
	r.j.lastErr = err
	r.s.mu.Unlock()
	e := Event{Kind: EventSuccess, Tick: r.tick, Elapsed: r.elapsed, Err: err}
	if err != nil {
		e.Kind = EventFailure
	}
	r.s.emit(r.j, e)
}
