package shedlock

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/shedlock-go/shedlock/internal/runs"
)

// awaitAdmission repeats admit as long as the job's Wait allows.
//
// A single start with retries also waits while an earlier attempt at its tick has
// the lock, until that ends or is renewed. The attempt may be dead, and no later
// start would take the tick up.
func (a *attempt) awaitAdmission(ctx context.Context) error {
	// A lock's Left may be this far off, and it may end this late.
	tolerance := a.e.traits.Slack + time.Second
	wait := newWaiter(a.config.Wait)
	asked := wait.giveUp
	var lockEnd time.Time
	for {
		err := a.admit(ctx)
		if errors.Is(err, errHoldEnding) {
			wait.prolong(time.Now().Add(time.Second))
		} else if left, ok := a.earlierAttempt(err); ok {
			if lockEnd.IsZero() {
				lockEnd = time.Now().Add(left)
				wait.prolong(lockEnd.Add(tolerance))
			}
			if renewed := left > time.Until(lockEnd)+tolerance; renewed {
				wait.giveUp = asked
			}
		}
		if again, err := wait.again(ctx, err); !again {
			return err
		}
	}
}

// earlierAttempt reports whether err refuses a single start as another attempt at
// its tick has the lock, and how long that has left.
func (a *attempt) earlierAttempt(err error) (left time.Duration, ok bool) {
	r, refused := errors.AsType[*Refusal](err)
	if !refused || a.job.Next != nil || a.request.Manual || r.Paused || !r.LastTick.Equal(a.config.Tick) {
		return 0, false
	}
	return r.Left, errors.Is(r, ErrHeld)
}

var errHoldEnding = Transient(errors.New("shedlock: the hold has yet to be ended"))

// admit asks the record whether the attempt may start, claims the lock, and
// asks again under the lock, where the answer cannot change.
func (a *attempt) admit(ctx context.Context) error {
	v, err := a.beforeClaim(ctx)
	if err != nil {
		return err
	}
	lastTick := v.lock.LastTick
	c := Claim{Name: a.config.Name, For: a.config.firstTerm(), Prefetched: a.request.Prefetched}
	if !a.request.Manual && a.config.Tick.After(lastTick) {
		// To give a grant back can fail, and the ticks that it had skipped would be lost.
		if err := a.checkOrder(lastTick); err != nil {
			return err
		}
		c.Tick = a.config.Tick
	}
	c.Owner = newOwner() + runs.Mark(runs.At(c.Tick))
	// Any later, and another node could have claimed a tick and died unseen, and
	// this claim would wipe out the trace of that.
	timely, cancel := context.WithDeadline(ctx, v.inspected.Add(max(c.For, time.Second)))
	defer cancel()
	w, err := a.e.claim(timely, c)
	if err != nil && timely.Err() != nil {
		return storeError(ctx, "acquire", c.Name, err)
	} else if err != nil {
		return err
	}
	if !c.Tick.IsZero() {
		lastTick = w.previousTick
	}
	if err := a.open(ctx, &w, !c.Tick.IsZero()); err != nil {
		return err
	}

	var verdict runs.Verdict
	var reports []runs.Run
	reporter := newReporter()
	v, err = a.update(&a.lock.ctx, a.job.Name, func(v *view) {
		a.run.Started = v.timeOf(a.started)
		v.TakeOver(&a.run, v.now)
		a.giveUp(v, runs.At(lastTick))
		if verdict = v.Admit(&a.job.Policy, &a.run, runs.At(lastTick), v.now); verdict == runs.Admitted {
			v.Start(&a.job.Policy, a.run, true)
			a.giveUp(v, a.run.Tick)
		}
		reports = a.takeReports(v, reporter)
	})
	if err == nil && verdict == runs.Admitted {
		a.startWritten = true
		a.lock.lease.attempt, a.lock.lease.previousTick = a.run.Attempt, a.run.Previous.Time()
		a.reporting.Go(func() { a.report(ctx, a.job, reports) })
		return nil
	}
	if a.lock.ctx.Err() != nil && ctx.Err() == nil {
		err = storeError(ctx, "record", c.Name, Transient(errors.New("the lock ran out before its run was recorded")))
	}
	a.lock.abandon(ctx)
	if err != nil {
		return err
	}
	a.report(ctx, a.job, reports)
	return a.refusal(v, verdict, lastTick)
}

// beforeClaim returns the job's state if the attempt should claim the lock. For
// a run by hand it ends a hold, which that run's release puts back.
func (a *attempt) beforeClaim(ctx context.Context) (v *view, err error) {
	if a.request.Manual {
		// What becomes of interrupted runs is for a node with the job's settings to say.
		v, err = a.updateWithLocks(ctx, a.job.Name, func(*view) {})
	} else {
		v, _, err = a.review(ctx, a.job, false)
	}
	if err = cmp.Or(err, a.checkManualTick()); err != nil {
		return nil, err
	}
	if verdict := v.Foresee(&a.job.Policy, a.run, v.locks[0], v.now); verdict != runs.Admitted {
		return nil, a.refusal(v, verdict, v.lock.LastTick)
	}
	if a.request.Slot != 0 || !v.lock.Held {
		return v, nil
	}
	if v.Hold.Unstable(v.now) > 0 {
		return nil, errHoldEnding
	}
	if ended, err := a.changeHold(ctx, v, v.Hold.Until, 0); !ended {
		return nil, cmp.Or(err, errHoldEnding)
	}
	return v, nil
}

func (a *attempt) refusal(v *view, verdict runs.Verdict, lastTick time.Time) error {
	r := &Refusal{Name: a.job.Name, Reason: ErrHeld, Left: v.lock.Left, LastTick: lastTick, Paused: verdict == runs.Paused}
	if verdict == runs.Done {
		r.Reason, r.Left = ErrTickDone, 0
	} else if !v.lock.Held {
		_, r.Left = v.Retry(&a.job.Policy, v.now)
	}
	return r
}
