package shedlock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/shedlock-go/shedlock/internal/retry"
	"github.com/shedlock-go/shedlock/internal/runs"
)

// Paused reports whether the lock is held for [Executor.Pause].
func (r Record) Paused() bool { return r.Held && (r.paused || strings.HasSuffix(r.Owner, pauseSuffix)) }

// A PauseConfig describes a pause. The zero value lasts until [Executor.Unlock].
type PauseConfig struct {
	// For is how long the pause lasts once the job's lock has no task under it,
	// or zero for no end.
	For time.Duration
	// Reason is one line of up to 256 bytes, for [Status.Pause]. A store that
	// keeps no run records has no room for it.
	Reason string
	// Accepted, if set, is called once no new run will start, even if the caller
	// then stops waiting.
	Accepted func()
}

// Pause is [Executor.PauseWith] for a pause that lasts d, which must be positive.
func (e *Executor) Pause(ctx context.Context, name string, d time.Duration) error {
	if err := checkPositive("the pause", d); err != nil {
		return err
	}
	return e.PauseWith(ctx, name, PauseConfig{For: d})
}

// PauseWith keeps a job from starting on any node, Java's too, and then waits
// for the runs in progress, as long as ctx allows. Pausing again changes the end
// and the reason, with no gap. [Executor.Unlock] ends a pause.
//
// The pause is accepted at once, unless the lock's holder does not record its
// run, as Java and [Executor.Run] do not. It then has to wait for that run and
// its hold, and is withdrawn if ctx ends first.
func (e *Executor) PauseWith(ctx context.Context, name string, c PauseConfig) error {
	if err := cmp.Or(e.checkName(name), checkDuration("the pause", c.For)); err != nil {
		return err
	}
	if len(c.Reason) > runs.MaxTextBytes || !utf8.ValidString(c.Reason) || strings.ContainsFunc(c.Reason, unicode.IsControl) {
		return invalid("the %s for a pause must be one line of at most %d bytes", Field("Reason"), runs.MaxTextBytes)
	}
	p := &pauser{
		recorder: &e.recorder, name: name, onAccept: c.Accepted,
		pause: runs.Pause{ID: newOwner() + pauseSuffix, Reason: c.Reason, For: ceilMilli(c.For).Milliseconds()},
	}
	err := p.run(ctx)
	if recordUnusable(err) {
		if err = e.pauseLock(ctx, name, c.For); err == nil {
			p.accept()
		}
	} else if err != nil && !p.accepted && !p.begun {
		_ = p.replacePause(context.WithoutCancel(ctx), name, p.pause.ID, p.replaced) // The first error says more.
	}
	return err
}

func (r *recorder) replacePause(ctx context.Context, name, id string, other *runs.Pause) error {
	_, err := r.update(ctx, name, func(v *view) { v.ReplacePause(id, other) })
	return err
}

// A pauser is one call of [Executor.PauseWith].
type pauser struct {
	*recorder
	name     string
	pause    runs.Pause
	onAccept func()
	// replaced is the pause that the job had before, if any.
	replaced *runs.Pause
	// written says that the pause is in the record, and begun that the lock has
	// been kept for it.
	written, begun, accepted bool
}

func (p *pauser) accept() {
	if !p.accepted && p.onAccept != nil {
		p.onAccept()
	}
	p.accepted = true
}

// run repeats step until the pause is in force and no run is left.
func (p *pauser) run(ctx context.Context) error {
	poll := retry.Backoff{First: 4 * time.Millisecond, Max: 250 * time.Millisecond}
	for {
		// A run may take hours, so trouble with the store is waited out too.
		done, err := p.step(ctx)
		if done || err != nil && (!p.written || !retry.IsTransient(err)) {
			return err
		}
		if err := retry.Sleep(ctx, poll.Next()); err != nil {
			return err
		}
	}
}

func (p *pauser) step(ctx context.Context) (done bool, err error) {
	var step runs.PauseStep
	v, err := p.updateWithLocks(ctx, p.name, func(v *view) {
		recordLost := v.stored.Data == "" || v.damage != nil
		if (!p.written || recordLost) && (v.Pause == nil || v.Pause.ID != p.pause.ID) {
			pause := p.pause
			pause.Since = v.now
			p.replaced, v.Pause, v.Unpaused = v.Pause, &pause, nil
		}
		step = v.StepPause(v.locks[0], v.now)
	})
	if err != nil {
		return false, err
	}
	p.written = true
	if step, err = p.takePauseStep(ctx, v, step); err != nil {
		return false, err
	}
	p.begun = p.begun || step == runs.KeepLock || step == runs.InForce || v.Hold.Pause == p.pause.ID
	switch step {
	case runs.AwaitEnding:
		p.accept()
	case runs.InForce:
		p.accept()
		// Overlapping runs may have begun until the pause had a holder.
		return len(v.locks) == 1 || v.Pause.Holder != "" && !slices.ContainsFunc(v.locks[1:], v.Busy), nil
	case runs.NoPause:
		if !p.begun || slices.ContainsFunc(v.locks[1:], v.Busy) {
			return true, fmt.Errorf("%w: the pause of %q ended while it waited for a run", ErrHeld, p.name)
		}
		p.accept()
		return true, nil
	}
	return false, nil
}

// takePauseStep takes, keeps or frees the lock for the pause of v, if that is the step,
// and returns the state of the pause afterwards.
func (r *recorder) takePauseStep(ctx context.Context, v *view, step runs.PauseStep) (runs.PauseStep, error) {
	name, owner, length := v.lock.Name, v.lock.Owner, max(v.HoldFor(v.now), time.Millisecond)
	switch step {
	case runs.TakeLock:
		owner = v.Pause.ID
	case runs.KeepLock:
	case runs.FreeLock:
		_, err := r.changeHold(ctx, v, v.Hold.Until, v.HoldFor(v.now))
		return runs.NoPause, err
	default:
		return step, nil
	}
	if held, err := r.e.setLockEnd(ctx, name, owner, length); !held {
		return runs.AwaitOther, err
	}
	ctx = context.WithoutCancel(ctx)
	confirmed := false
	after, err := r.updateWithLocks(ctx, name, func(after *view) {
		after.StepPause(after.locks[0], after.now) // A pause that replaced this one needs its end.
		confirmed = after.ConfirmPause(v.Pause.ID, owner, after.locks[0], v.now)
	})
	switch {
	case err != nil:
	case confirmed:
		return runs.InForce, nil
	case after.Overtaken(v.Pause.ID) && after.lock.Held && after.lock.Owner == owner:
		_, err = r.e.setLockEnd(ctx, name, owner, after.HoldFor(after.now))
	}
	return runs.KeepLock, err
}

// pauseLock pauses a name with its lock alone, for d or, if that is zero, without end.
func (e *Executor) pauseLock(ctx context.Context, name string, d time.Duration) error {
	if d = ceilMilli(d); d == 0 {
		d = runs.Forever
	}
	for {
		r, err := e.inspect(ctx, name)
		switch {
		case err != nil:
			return err
		case r.Paused() && e.traits.NoOwner:
			return fmt.Errorf("%w: %q is paused already, for %v more, which this store cannot change; unlock it first", ErrHeld, name, r.Left.Round(time.Second))
		case r.Paused():
			if changed, err := e.setLockEnd(ctx, name, r.Owner, d); changed || err != nil {
				return err
			}
		}
		if _, err = e.await(ctx, &Config{Name: name, AtMostFor: d, Wait: time.Second}, pauseSuffix, nil); !errors.Is(err, ErrHeld) {
			return err
		}
	}
}
