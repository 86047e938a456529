package shedlock

import (
	"context"
	"errors"
	"time"

	"github.com/shedlock-go/shedlock/internal/runs"
)

// MaxRetries is the most retries that a tick can have.
const MaxRetries = 1000

// A TickConfig describes one start for [Executor.RunTick].
type TickConfig struct {
	// Config must have a Tick.
	Config
	// Retries is how many later starts for the tick are let in, if the earlier
	// attempts failed or were interrupted. One whose context was cancelled uses
	// up no retry. Retries end when a later tick starts.
	Retries int
	// Manual makes this a run by hand. It runs whether or not the tick is done,
	// does not move the last tick, and does not wait for AtLeastFor or a fixed
	// delay. If it succeeds, the tick has no further retries.
	Manual bool
}

// RunTick is [Executor.Try] for a run that is recorded, for [Executor.History].
// It makes one attempt: it is for a program that something else starts, such as
// cron, and may start again. Package schedule makes its own retries.
//
// If ctx ends before the task returns, the error wraps [ErrInterrupted], whatever
// the task returned. With Retries, a tick that has succeeded or has no retry left
// is refused with [ErrTickDone]. While an earlier attempt at the tick has the lock,
// RunTick waits to see whether that is dead, and returns [ErrHeld] once it has
// renewed the lock and [Config.Wait] is over. There is no re-entry.
//
// On a store that keeps no run records the task runs unrecorded, and Retries are
// an error that wraps [ErrConfig].
func (e *Executor) RunTick(ctx context.Context, c TickConfig, task func(context.Context) error) (ran bool, err error) {
	switch {
	case task == nil:
		return false, invalid("the task of lock %.64q is nil", c.Name)
	case runs.Reserved(c.Name):
		return false, invalid("the name %q is reserved; choose another", c.Name)
	case c.Tick.IsZero():
		return false, invalid("a recorded run of %.64q needs a %s", c.Name, Field("Tick"))
	case c.Retries < 0 || c.Retries > MaxRetries:
		return false, invalid("%s (%d) must be between 0 and %d", Field("Retries"), c.Retries, MaxRetries)
	}
	job := &runs.Job{
		AtLeastFor: c.AtLeastFor, Retries: c.Retries,
		Name: c.Name, AtMostFor: c.AtMostFor, KeepAlive: c.KeepAlive, Wait: c.Wait,
		Stopping: func() bool { return true },
		Report: func(run runs.Run) {
			if run.Outcome == runs.Interrupted {
				e.logger().WarnContext(ctx, "shedlock: a run was interrupted", "lock", c.Name, "tick", run.Tick.Time(), "owner", run.Owner, "given_up", run.GivenUp)
			}
		},
	}
	return e.recorder.Run(ctx, job, &runs.Request{Tick: c.Tick, Ticked: !c.Manual || !e.traits.NoTicks, Manual: c.Manual, Task: task})
}

// Lease implements [runs.Recorder].
func (r *recorder) Lease(j *runs.Job) time.Duration {
	c, _ := r.e.resolve(Config{Name: j.Name, AtMostFor: j.AtMostFor, KeepAlive: j.KeepAlive}) // The job is valid.
	return c.firstTerm()
}

// Prefetch implements [runs.Recorder].
func (r *recorder) Prefetch(ctx context.Context, names []string) []any {
	if r.e.prefetches.queue == nil {
		return nil
	}
	states := make([]any, len(names))
	r.e.forEach(len(names), func(i int) {
		if ctx.Err() == nil {
			states[i] = r.e.prefetches.call(ctx, time.Now(), names[i]).Value // The claim will meet any error.
		}
	})
	return states
}

// Run implements [runs.Recorder].
func (r *recorder) Run(ctx context.Context, j *runs.Job, request *runs.Request) (ran bool, err error) {
	c := Config{Name: runs.LockName(j.Name, request.Slot), AtMostFor: j.AtMostFor, KeepAlive: j.KeepAlive, Wait: j.Wait}
	if request.Slot == 0 {
		c.AtLeastFor = j.AtLeastFor
	}
	if request.Ticked {
		c.Tick = request.Tick
	}
	if c, err = r.e.resolve(c); err != nil {
		return false, err
	}
	if err := ctx.Err(); err != nil {
		return false, err
	}
	a := &attempt{
		recorder: r, job: j, request: request, config: c,
		run: runs.Run{Tick: runs.At(request.Tick), Attempt: 1, Manual: request.Manual, Slot: request.Slot},
	}
	if err := a.claim(ctx); err != nil {
		return false, err
	}
	return a.execute(ctx)
}

// claim takes the lock for the attempt. Only a retry or a run by hand has to
// ask the record first; any other run needs nothing but its claim.
func (a *attempt) claim(ctx context.Context) error {
	a.unrecorded = a.Available()
	if a.job.Retries > 0 || a.request.Manual {
		err := a.unrecorded
		if err == nil {
			err = a.awaitAdmission(ctx)
		}
		switch {
		case errors.Is(err, errors.ErrUnsupported) && !a.request.Manual:
			return invalid("%s for %q need a store that keeps run records: %v", Field("Retries"), a.job.Name, err)
		case errors.Is(err, errors.ErrUnsupported):
			a.unrecorded = err
		case !recordUnusable(err):
			return err
		}
		// A record that cannot be read must not stop the job. It runs as if it had no retries.
	}
	if err := a.checkManualTick(); err != nil {
		return err
	}
	c, mark := a.config, ""
	if a.request.Manual {
		c.Tick = time.Time{}
	}
	if a.unrecorded == nil {
		mark = runs.Mark(runs.At(c.Tick))
	}
	a.otherClaims = a.claims.add(a.run.Tick)
	w, err := a.e.await(ctx, &c, mark, a.request.Prefetched)
	a.claims.done(a.run.Tick)
	if err != nil {
		return err
	}
	return a.open(ctx, &w, !c.Tick.IsZero())
}

func (a *attempt) checkManualTick() error {
	if a.request.Manual && a.run.Tick > a.now().Add(runs.MaxManualLead) {
		return invalid("%s (%s) of %q is in the future; a run by hand is for a tick that has come", Field("Tick"), stamp(a.request.Tick), a.job.Name)
	}
	return nil
}

func (a *attempt) checkOrder(previous time.Time) error {
	if a.request.CheckOrder == nil {
		return nil
	}
	return a.request.CheckOrder(previous)
}

// open makes the attempt's lock of a win, whose claim had the tick if ticked is set.
func (a *attempt) open(ctx context.Context, w *win, ticked bool) error {
	if !ticked {
		w.previousTick = time.Time{}
	}
	outer, _ := FromContext(ctx)
	a.lock = a.e.newLease(ctx, &a.config, w, outer, true)
	a.run.Owner, a.run.Previous, a.started = w.grant.Owner, runs.At(w.previousTick), time.Now()
	if !ticked {
		return nil
	}
	if next := a.job.Next; next != nil && a.run.Slot == 0 && !w.previousTick.IsZero() && next(w.previousTick).Before(a.request.Tick) {
		a.run.Unreported = runs.MayFollowGap
	}
	err, doneByHand := a.checkOrder(w.previousTick), false
	if err == nil && a.request.Overdue && a.unrecorded == nil {
		_, err = a.update(ctx, a.job.Name, func(v *view) { doneByHand = v.SpendIfDoneByHand(a.run.Tick) })
		if recordUnusable(err) {
			return nil
		}
	}
	switch {
	case err != nil:
		a.lock.abandon(ctx)
	case doneByHand:
		a.job.Report(a.run)
		a.lock.lease.heldUntil = 0
		_, _ = a.lock.lease.leave(ctx, a.lock) // A failure is reported, and the release repeated.
		err = &Refusal{Name: a.job.Name, Reason: ErrTickDone, LastTick: a.request.Tick}
	}
	return err
}
