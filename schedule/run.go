package schedule

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/runs"
)

var errExited = errors.New("schedule: the task ended its goroutine without returning")

// Tick returns the scheduled time that a task's context serves or, for a fixed
// delay, when the run was claimed. It is the same for every attempt. Outside the
// scheduler it is the tick of the innermost lock that has one, or zero.
func Tick(ctx context.Context) time.Time { return served(ctx).Tick }

// Attempt returns which attempt at its [Tick] a task's context serves, counted
// from 1. It is 1 for any other context.
func Attempt(ctx context.Context) int { return max(1, served(ctx).Attempt) }

func served(ctx context.Context) runs.Served {
	s, _ := ctx.Value(runs.ServedKey{}).(runs.Served)
	return s
}

// A run is one try at a job's task.
type run struct {
	s *Scheduler
	j *job
	c *settings
	// ctx ends the task.
	ctx    context.Context
	tick   time.Time
	manual bool
	// beforeTask, if set, is called just before the task.
	beforeTask func()

	attempt int
	elapsed time.Duration
	// err is how the run ended.
	err error
}

// try runs j for tick if it gets the lock. It returns nil once it has reported
// what became of the tick, and otherwise a refusal or the store's error.
func (s *Scheduler) try(j *job, c *settings, tick, until time.Time) error {
	err := (&run{s: s, j: j, c: c, ctx: s.tasks, tick: tick}).try(until)
	// The tick has gone to another node, whose attempt may be in progress.
	if refusal, ok := errors.AsType[*shedlock.Refusal](err); ok && c.Retries > 0 && !refusal.Paused && !refusal.LastTick.Before(tick) {
		refusal.Reason = shedlock.ErrTickDone
	}
	return err
}

func (r *run) try(until time.Time) error {
	switch {
	case r.c.Local:
		return r.local()
	case r.c.Overlap > 1:
		return r.overlapping(until)
	}
	return r.locked(0)
}

// locked runs the task under the job's lock or that of a slot.
func (r *run) locked(slot int) error {
	r.s.mu.Lock()
	prefetched := r.j.prefetched
	r.j.prefetched = nil
	r.s.mu.Unlock()
	ran, err := r.s.recorder.Run(r.ctx, &r.c.record, &runs.Request{
		Tick: r.tick, Ticked: r.c.ticked, Manual: r.manual, Slot: slot, Task: r.call,
		CheckOrder: func(previous time.Time) error { return r.s.checkOrder(r.j, r.c, previous) },
		Prefetched: prefetched, Overdue: r.c.CatchUp > 0 && r.s.clock.now().Sub(r.tick) > r.c.Jitter+claimTime,
		Started: func(run runs.Run) {
			r.s.mu.Lock()
			r.count()
			if !r.manual {
				r.s.tickGranted(r.j)
			}
			r.s.mu.Unlock()
			r.started(run)
		},
		Ended: func(run runs.Run, err error, review bool) {
			r.ended(run, err)
			if review {
				r.s.followUp(r.ctx, r.j, r.c)
			}
		},
	})
	if ran {
		return nil
	}
	return err
}

// local decides in memory what the store decides for other jobs.
func (r *run) local() error {
	s, j, c := r.s, r.j, r.c
	var previous time.Time
	s.mu.Lock()
	if j.full() {
		s.mu.Unlock()
		return stillRunning(c)
	}
	if c.trigger != nil && !r.manual {
		if previous = j.lastTick; !r.tick.After(previous) {
			s.mu.Unlock()
			return &shedlock.Refusal{Name: c.Name, Reason: shedlock.ErrTickDone, LastTick: previous}
		}
		j.lastTick = r.tick
	}
	r.count()
	s.mu.Unlock()
	s.reportGap(c, "", previous, r.tick)

	run, err := runs.Run{Tick: runs.At(r.tick), Attempt: 1, Manual: r.manual}, errExited
	r.started(run)
	// Deferred, as the task may end this goroutine.
	defer func() {
		run.Outcome, err = runs.Judge(r.ctx, err)
		if r.ended(run, err); err != nil && !r.manual {
			run.Error, run.Unreported = runs.ErrorText(err.Error()), runs.WasGivenUp
			if run.Outcome == runs.Interrupted {
				run.Unreported |= runs.WasInterrupted
			}
			s.report(c, run)
		}
	}()
	err = r.call(r.ctx)
	return nil
}

func stillRunning(c *settings) error {
	return &shedlock.Refusal{Name: c.Name, Reason: shedlock.ErrHeld}
}

// count counts the run as in progress. The caller holds s.mu.
func (r *run) count() {
	r.j.lastRun = r.s.clock.now()
	r.j.running++
}

func (r *run) started(run runs.Run) {
	r.attempt, run.Outcome = run.Attempt, runs.Running
	if run.Attempt > 1 && !run.Manual {
		r.s.emit(r.c, r.c.runEvent(EventRetry, run, nil))
	}
	r.s.emit(r.c, r.c.runEvent(EventStart, run, nil))
}

// call calls the task, and turns a panic into an error.
func (r *run) call(ctx context.Context) (err error) {
	if r.beforeTask != nil {
		r.beforeTask()
	}
	began := time.Now()
	defer func() {
		r.elapsed = time.Since(began)
		if p := recover(); p != nil {
			err = fmt.Errorf("schedule: the task panicked: %v\n%s", p, debug.Stack())
		}
	}()
	return r.c.Task(context.WithValue(ctx, runs.ServedKey{}, runs.Served{Tick: r.tick, Attempt: r.attempt}))
}

func (r *run) ended(run runs.Run, err error) {
	r.s.mu.Lock()
	r.j.running--
	r.j.lastErr, r.err = err, err
	r.s.mu.Unlock()
	e := r.c.runEvent(EventSuccess, run, err)
	if e.Elapsed = r.elapsed; err != nil {
		e.Kind = EventFailure
	}
	r.s.emit(r.c, e)
}
