package shedlock

import (
	"cmp"
	"context"
	"time"

	"github.com/shedlock-go/shedlock/internal/runs"
)

// Review implements [runs.Recorder].
func (r *recorder) Review(ctx context.Context, j *runs.Job, first bool) (runs.Outlook, error) {
	if err := r.Available(); err != nil {
		return runs.Outlook{}, err
	}
	v, step, err := r.review(ctx, j, first)
	if err != nil {
		r.warnIfUnsupported(ctx, err)
		return runs.Outlook{}, err
	}
	o := v.Outlook(&j.Policy, v.locks, v.now)
	o.Pause = step
	if !v.HeldTooLong(&j.Policy, v.locks[0], v.now) {
		return o, nil
	}
	if wait := v.Hold.Unstable(v.now); wait > 0 {
		o.ReviewIn = wait
		return o, nil
	}
	shortened, err := r.changeHold(ctx, v, v.DelayEnd(&j.Policy, v.now), o.DelayIn)
	if shortened {
		o.Lock.Held, o.Lock.Left = o.DelayIn > 0, o.DelayIn
	} else {
		o.ReviewIn = time.Second
	}
	return o, err
}

// review brings a job's record up to date, makes the reports that are owed, and
// advances a pending pause, whose state it returns.
func (r *recorder) review(ctx context.Context, j *runs.Job, first bool) (*view, runs.PauseStep, error) {
	// A claim of this node's that failed is no run, and must not be taken for one.
	if err := r.e.finishPending(ctx, time.Now(), j.Name); err != nil {
		return nil, 0, storeError(ctx, "release", j.Name, err)
	}
	var reports []runs.Run
	var step runs.PauseStep
	reporter := newReporter()
	v, err := r.updateWithLocks(ctx, j.Name, func(v *view) {
		if first {
			v.TakeUp(&j.Policy, v.locks[0], v.now)
		}
		v.GiveUp(&j.Policy, v.locks[0].LastTick, v.now)
		reports, step = v.TakeReports(reporter, v.now), v.StepPause(v.locks[0], v.now)
	})
	if err != nil {
		return nil, 0, err
	}
	r.report(ctx, j, reports)
	step, err = r.takePauseStep(ctx, v, step)
	return v, step, err
}

// report makes the reports that this node has taken on, and notes that it did.
func (r *recorder) report(ctx context.Context, j *runs.Job, reports []runs.Run) {
	if len(reports) == 0 {
		return
	}
	for _, run := range reports {
		j.Report(run)
	}
	// If this fails, another node repeats the reports.
	_, _ = r.update(context.WithoutCancel(ctx), j.Name, func(v *view) { v.Reported(reports) })
}

// TakeMissed implements [runs.Recorder].
func (r *recorder) TakeMissed(ctx context.Context, j *runs.Job, reporter string, lastTick, to time.Time) (time.Time, error) {
	if err := r.Available(); err != nil {
		return lastTick, err
	}
	var from runs.Time
	reporter = cmp.Or(reporter, newReporter())
	_, err := r.update(ctx, j.Name, func(v *view) {
		v.SetSchedule(&j.Policy, runs.At(to))
		from = v.TakeMissed(reporter, runs.At(lastTick), runs.At(to))
	})
	if err != nil {
		return lastTick, err
	}
	return from.Time(), nil
}

// changeHold makes the waiting lock of v end after d, and records until as the
// end of its hold. It does neither if the record has changed since v was stored,
// as by a pause; one that comes later sees that this call may be on its way.
func (r *recorder) changeHold(ctx context.Context, v *view, until runs.Time, d time.Duration) (changed bool, err error) {
	seen := v.Hold
	_, err = r.update(ctx, v.lock.Name, func(v *view) {
		if changed = v.Hold == seen && v.Pause == nil; changed {
			v.ChangeHold(until, v.now)
		}
	})
	if err == nil && changed {
		changed, err = r.e.setLockEnd(ctx, v.lock.Name, v.lock.Owner, d)
	}
	return changed && err == nil, err
}

// setLockEnd makes owner's lock end after d, with no instant at which it is
// free, and reports false if another has the lock. No task may run under it.
//
// It repeats the owner's claim, which any store answers with the same grant, and
// releases that with a hold. If the lock has just ended, the claim takes it anew.
func (e *Executor) setLockEnd(ctx context.Context, name, owner string, d time.Duration) (bool, error) {
	d = ceilMilli(d)
	claim := e.claims.call(ctx, time.Now(), Claim{Name: name, Owner: owner, For: max(d, time.Second)})
	if claim.Err != nil || claim.Value.Verdict != Granted {
		return false, storeError(ctx, "acquire", name, claim.Err)
	}
	grant := Grant{Name: name, Owner: owner, Token: claim.Value.Token, State: claim.Value.State}
	release := e.releases.call(context.WithoutCancel(ctx), time.Now(), Release{Grant: grant, Hold: d})
	return release.Err == nil && (release.Value == nil || d == 0), storeError(ctx, "release", name, release.Err)
}
