package shedlock

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
	"github.com/shedlock-go/shedlock/internal/runs"
)

// An Outcome is how a recorded run ended.
type Outcome string

// The outcomes.
const (
	// Running means that the run's lock is live.
	Running = Outcome(runs.Running)
	// Succeeded means that the task returned nil.
	Succeeded = Outcome(runs.Succeeded)
	// Failed means that the task returned an error or panicked.
	Failed = Outcome(runs.Failed)
	// Interrupted means that the run did not get to finish, whatever its task
	// then returned: its node died, its lock was lost or ran out, or a shutdown
	// cut it short.
	Interrupted = Outcome(runs.Interrupted)
)

// A Run is one attempt at a tick, as the store remembers it.
type Run struct {
	// Tick is the scheduled time; for a fixed delay, the time of the claim.
	Tick time.Time
	// Attempt counts the tick's attempts from 1.
	Attempt int
	// Owner is the owner value of the run's lock, which shows host and process.
	Owner string
	// Started and Ended go by the store's clock, if it has one. Ended is zero
	// while the run is in progress; if its node died, it is when that was noticed.
	Started, Ended time.Time
	// Outcome is how the run ended.
	Outcome Outcome
	// Error is up to 256 bytes of the error's text, without what looks like a password.
	Error string
	// Manual says that the run was started by hand.
	Manual bool
	// GivenUp says that the tick did not succeed and this was its last attempt.
	GivenUp bool
}

// A Status is a lock together with what its run record says.
type Status struct {
	Record
	// Waiting says that the lock is held although its run has ended, as during
	// AtLeastFor or a fixed delay.
	Waiting bool
	// Runs is the latest 20 runs, newest first.
	Runs []Run
	// Pause is set from when a pause is asked for; [Record.Paused] is true once
	// it has the lock. It is nil for a pause that is not in the run record.
	Pause *PauseInfo
	// RunsErr says why there are no Runs, if the run record is damaged or cannot
	// be read. It wraps [errors.ErrUnsupported] if the store keeps none.
	RunsErr error
}

// PauseInfo describes a pause.
type PauseInfo struct {
	// Reason is that of the [PauseConfig].
	Reason string
	// Since is when it was asked for. Until is its end, or zero if it has none or
	// still waits for a run.
	Since, Until time.Time
}

// History returns a job's latest 20 runs, newest first. Those of the scheduler
// and of [Executor.RunTick] are recorded. A name that has none gives an empty
// list. If the store keeps no run records, the error wraps [errors.ErrUnsupported].
func (e *Executor) History(ctx context.Context, name string) ([]Run, error) {
	status, err := e.Status(ctx, name)
	if err != nil {
		return nil, err
	}
	return status.Runs, status.RunsErr
}

// Status reads a lock and its run record, and writes nothing. It works on any
// store; see [Status.RunsErr]. Calls that come together share round trips.
func (e *Executor) Status(ctx context.Context, name string) (Status, error) {
	if err := e.checkName(name); err != nil {
		return Status{}, err
	}
	v, err := e.recorder.loadWithLocks(ctx, name)
	// A run that seems interrupted may have ended well between the two reads.
	for try := 0; err == nil && v.interrupted && try < 10; try++ {
		var again RunRecord
		if again, err = e.recorder.read(ctx, name); err != nil || again.Version == v.stored.Version {
			break
		}
		v, err = e.recorder.loadWithLocks(ctx, name)
	}
	switch {
	case err == nil:
		return v.status(), nil
	case !recordUnusable(err):
		return Status{}, err
	}
	lock, lockErr := e.inspect(ctx, name)
	return Status{Record: lock, RunsErr: err}, lockErr
}

// recordUnusable reports whether err concerns run records only, and will not
// pass by itself. Locks then go on without them.
func recordUnusable(err error) bool {
	failed, ok := errors.AsType[*StoreError](err)
	return errors.Is(err, errors.ErrUnsupported) || ok && failed.Op == "record" && !retry.IsTransient(err)
}

// ListStatus is [Executor.List] with each lock's [Status]. It reads the run
// records of a page together.
func (e *Executor) ListStatus(ctx context.Context, prefix string) iter.Seq2[Status, error] {
	return e.mapPages(ctx, prefix, func(r Record) (Status, bool, error) {
		status := e.statusOfListed(ctx, r)
		if retry.IsTransient(status.RunsErr) || ctx.Err() != nil && status.RunsErr != nil {
			return Status{}, false, status.RunsErr
		}
		return status, true, nil
	})
}

// statusOfListed returns the status of a lock that has been read already.
func (e *Executor) statusOfListed(ctx context.Context, lock Record) Status {
	if err := e.recorder.Available(); err != nil {
		return Status{Record: lock, RunsErr: err}
	}
	v, err := e.recorder.load(ctx, lock.Name)
	if err != nil {
		return Status{Record: lock, RunsErr: err}
	}
	if v.Locks() == 1 {
		if v.observe([]Record{lock}); !v.interrupted {
			return v.status()
		}
	}
	// Only locks that are read after the record can show a run to be interrupted.
	status, err := e.Status(ctx, lock.Name)
	if err != nil {
		return Status{Record: lock, RunsErr: err}
	}
	return status
}

func (v *view) status() Status {
	s := Status{Record: v.lock, RunsErr: v.damage}
	s.paused = v.Paused(v.locks[0], v.now)
	s.Waiting = !s.paused && v.Waiting(v.locks[0])
	for _, run := range v.History(v.locks) {
		s.Runs = append(s.Runs, Run{
			Tick: run.Tick.Time(), Attempt: run.Attempt, Owner: run.Owner, Started: run.Started.Time(), Ended: run.Ended.Time(),
			Outcome: Outcome(run.Outcome), Error: run.Error, Manual: run.Manual, GivenUp: run.GivenUp,
		})
	}
	if p := v.Pause; p != nil {
		s.Pause = &PauseInfo{Reason: p.Reason, Since: p.Since.Time()}
		if p.For != 0 {
			s.Pause.Until = p.Until.Time()
		}
	}
	return s
}
