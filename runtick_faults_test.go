package shedlock_test

import (
	"context"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

// Kubernetes starts a killed Job again within seconds. A skip would end that Job as a success.
func TestAStartWithRetriesOutwaitsADeadAttempt(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.tickConfig(1)
		_, err := w.a.RunTick(w.ctx, c, func(context.Context) error {
			w.link.set(down)
			w.wantRun(c, nothing, true, nil)
			w.link.heal()
			return nil
		})
		w.is(err, shedlock.ErrLost)
		w.wantOutcomes(shedlock.Succeeded, shedlock.Interrupted)
	})
}

func TestAStartWithRetriesOutwaitsTheHoldOfAFailure(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		c := w.tickConfig(1)
		c.AtLeastFor = 2 * time.Minute
		w.wantRun(c, fail, true, errTask)
		w.wantRun(c, nothing, true, nil)
		if w.now() < c.AtLeastFor {
			w.Fatalf("the retry ran at %v", w.now())
		}
	})
}

func TestAStartWithRetriesSkipsOnceAnAttemptIsSeenAlive(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		c := w.tickConfig(1)
		c.KeepAlive = 30 * time.Second
		w.wantRun(c, func(context.Context) error {
			w.wantRun(c, w.never, false, shedlock.ErrHeld)
			if w.now() > 11*time.Second {
				w.Errorf("the start skipped at %v, long after the first renewal", w.now())
			}
			// A later tick does not wait at all.
			c.Tick = c.Tick.Add(time.Second)
			asked := w.now()
			if w.wantRun(c, w.never, false, shedlock.ErrHeld); w.now() != asked {
				w.Errorf("a later tick waited for %v", w.now()-asked)
			}
			return nil
		}, true, nil)
	})
}

func TestNoAttemptFollowsARecordedSuccess(t *testing.T) {
	t.Run("a lock that is taken during the task leaves none", func(t *testing.T) {
		inWorldOf(t, 0, func(w *world) {
			w.link.set(once("release", func(_ context.Context, _ string, _ []string, land func()) error {
				w.wantOutcomes(shedlock.Interrupted)
				land()
				return nil
			}))
			_, err := w.a.RunTick(w.ctx, w.tickConfig(1), func(context.Context) error {
				_, err := w.b.Unlock(w.ctx, "job", true)
				return err
			})
			w.is(err, shedlock.ErrLost)
			w.wantRun(w.tickConfig(1), nothing, true, nil)
		})
	})
	t.Run("one that is taken afterwards changes nothing", func(t *testing.T) {
		inWorldOf(t, 0, func(w *world) {
			w.link.set(once("release", func(_ context.Context, _ string, _ []string, land func()) error {
				w.wantOutcomes(shedlock.Succeeded)
				_, err := w.b.Unlock(w.ctx, "job", true)
				land()
				return err
			}))
			_, err := w.a.RunTick(w.ctx, w.tickConfig(1), nothing)
			w.is(err, nil)
			w.wantRun(w.tickConfig(1), w.never, false, shedlock.ErrTickDone)
		})
	})
}

func TestALateReleaseDoesNotEndAPause(t *testing.T) {
	// The release is still being retried by its caller, or has gone into the background.
	for _, outage := range []time.Duration{3 * time.Second, 10 * time.Second} {
		inWorldOf(t, 0, func(w *world) {
			w.link.set(func(_ context.Context, op string, _ []string, land func()) error {
				if op == "release" && w.now() < outage {
					return errReset
				}
				land()
				return nil
			})
			go func() { _, _ = w.a.RunTick(w.ctx, w.tickConfig(0), nothing) }()
			w.until(100 * time.Millisecond)
			w.is(w.b.PauseWith(w.ctx, "job", shedlock.PauseConfig{}), nil)
			if w.until(time.Minute); !w.record("job").Paused() {
				w.Errorf("after an outage of %v the lock is %+v", outage, w.record("job"))
			}
		})
	}
}

func TestAPauseOutlivesARunThatALateReleaseLetsIn(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		w.link.set(func(_ context.Context, op string, _ []string, land func()) error {
			if op != "release" || w.now() > time.Second {
				land()
				return nil
			}
			// The release lands after three seconds, and its reply takes one more.
			time.Sleep(3 * time.Second)
			land()
			time.Sleep(time.Second)
			return nil
		})
		go func() { _, _ = w.a.RunTick(w.ctx, w.tickConfig(0), nothing) }()
		w.until(100 * time.Millisecond)
		w.is(w.b.PauseWith(w.ctx, "job", shedlock.PauseConfig{}), nil)
		w.until(3500 * time.Millisecond)
		next := w.tickConfig(0)
		next.Tick = next.Tick.Add(time.Second)
		_, err := w.b.RunTick(w.ctx, next, nothing)
		w.is(err, nil)
		w.until(time.Minute)
		if !w.record("job").Paused() {
			w.Fatalf("the lock is %+v", w.record("job"))
		}
		_, err = w.b.Unlock(w.ctx, "job", false)
		if w.is(err, nil); w.record("job").Held {
			w.Errorf("after Unlock the lock is %+v", w.record("job"))
		}
	})
}

func TestTheNamesOfSharedRecordsAreNoJobs(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		for _, name := range []string{"shedlock-handover", "shedlock-nodes"} {
			c := w.tickConfig(0)
			c.Name = name
			w.wantRun(c, w.never, false, shedlock.ErrConfig)
		}
	})
}
