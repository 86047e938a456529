package shedlock_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

func TestPauseWaitsForTheRunAndUnlockEndsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		l := w.acquire(w.b, w.ticked(time.Hour))
		time.AfterFunc(time.Minute, func() { _ = l.Release(w.ctx) })
		w.is(w.a.Pause(w.ctx, "job", 2*time.Hour), nil)
		if w.now() < time.Minute || w.now() > 61*time.Second {
			w.Fatalf("paused at %v", w.now())
		}
		w.wantLeft(2 * time.Hour)
		w.is(w.a.Pause(w.ctx, "job", time.Hour), nil)
		w.wantLeft(time.Hour)
		was, err := w.b.Unlock(w.ctx, "job", false)
		if w.is(err, nil); !was.Paused() || !w.record("job").LastTick.Equal(w.start) {
			w.Fatalf("was %+v, is %+v", was, w.record("job"))
		}
		w.wantLeft(0)
	})
}

// clockless remembers a tick that a node with a wild clock was granted.
type clockless struct {
	*memory.Provider
	lastTick time.Time
}

func (*clockless) Traits() shedlock.Traits { return shedlock.Traits{NoClock: true} }

func (p *clockless) Inspect(_ context.Context, name string) (shedlock.Record, error) {
	return shedlock.Record{Name: name, LastTick: p.lastTick}, nil
}

func (p *clockless) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	if a := c.Judge(shedlock.Record{LastTick: p.lastTick}); a.Verdict != shedlock.Granted {
		return a, nil
	}
	return p.Provider.Acquire(ctx, c)
}

func (p *clockless) Unlock(_ context.Context, _ shedlock.Record, forgetTick bool) error {
	if forgetTick {
		p.lastTick = time.Time{}
	}
	return nil
}

func TestUnlockClearsOnlyAWildTick(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		p := &clockless{w.store, w.start.Add(time.Minute)}
		exec := shedlock.New(p, quiet)
		_, err := exec.Unlock(w.ctx, "job", true)
		w.is(err, nil)
		_, err = exec.Acquire(w.ctx, w.ticked(time.Second))
		w.is(err, shedlock.ErrTickDone)

		p.lastTick = w.start.Add(time.Hour)
		_, err = exec.Acquire(w.ctx, w.ticked(time.Second))
		w.isStoreError(err)
		_, err = exec.Unlock(w.ctx, "job", false)
		w.is(err, nil)
		w.acquire(exec, w.ticked(time.Second))
	})
}

// returning is a store in which the last holder comes back right after a reading.
type returning struct{ *memory.Provider }

func (p returning) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	_, err := p.Acquire(ctx, shedlock.Claim{Name: name, Owner: "java-host", For: time.Hour})
	return shedlock.Record{Name: name, Owner: "java-host", LastTick: time.Now().Add(time.Hour)}, err
}

func TestUnlockOfAFreeLockSparesAHolderThatComesBack(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		_, err := shedlock.New(returning{w.store}).Unlock(w.ctx, "job", false)
		w.is(err, shedlock.ErrHeld)
		w.wantLeft(time.Hour)
	})
}

// stalling lists one page and then goes silent.
type stalling struct{ *memory.Provider }

func (stalling) List(ctx context.Context, _ string, page func([]shedlock.Record) error) error {
	if err := page(make([]shedlock.Record, 2)); err != nil {
		return err
	}
	return untilCancelled(ctx)
}

func TestListLimitsTheStoreButNotTheReader(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		exec := shedlock.New(stalling{w.store})
		for _, err := range exec.List(w.ctx, "") {
			if err != nil {
				w.Fatal(err)
			}
			break
		}
		var last error
		for _, last = range exec.List(w.ctx, "") {
			if last == nil {
				time.Sleep(time.Minute)
			}
		}
		if w.isStoreError(last); w.now() != 2*time.Minute+5*time.Second {
			w.Fatalf("failed at %v", w.now())
		}
	})
}

func TestMissingInterfacesAreErrors(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		exec := shedlock.New(struct{ shedlock.Provider }{w.store})
		var err error
		for _, err = range exec.List(w.ctx, "") {
		}
		w.is(err, errors.ErrUnsupported)
		_, err = exec.Unlock(w.ctx, "job", true)
		w.is(err, errors.ErrUnsupported)
	})
}

// ailing has a clock that is off, and may grant every claim.
type ailing struct {
	*memory.Provider
	skew      time.Duration
	grantsAll bool
}

func (p ailing) Inspect(context.Context, string) (shedlock.Record, error) {
	return shedlock.Record{Now: time.Now().Add(p.skew)}, nil
}

func (p ailing) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	a, err := p.Provider.Acquire(ctx, c)
	if p.grantsAll {
		a.Verdict = shedlock.Granted
	}
	return a, err
}

func TestDoctor(t *testing.T) {
	for want, p := range map[string]ailing{
		"connection ok, clock ok, lock ok, ":      {},
		"connection ok, clock warning, lock ok, ": {skew: time.Minute},
		"connection ok, clock danger, lock ok, ":  {skew: -time.Hour},
		"connection ok, clock ok, lock danger, ":  {grantsAll: true},
	} {
		inWorldOf(t, 0, func(w *world) {
			p.Provider = w.store
			var got string
			for _, f := range shedlock.New(p, quiet).Doctor(w.ctx) {
				got += f.Check + " " + string(f.Severity) + ", "
			}
			if got != want || w.record("shedlock-doctor").Held {
				w.Fatalf("got %q, want %q and no lock left", got, want)
			}
		})
	}
}
