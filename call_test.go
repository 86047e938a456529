package shedlock_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

func (w *world) ticked(d time.Duration) shedlock.Config {
	return shedlock.Config{Name: "job", AtMostFor: d, Tick: w.start}
}

func TestTransientErrorsAreRetried(t *testing.T) {
	deadlock := func(context.Context, string, []string, func()) error {
		return shedlock.Transient(errors.New("deadlock"))
	}
	for _, op := range []string{"acquire", "extend", "release"} {
		for _, f := range []fault{deadlock, down, dropReply} {
			inWorld(t, func(w *world) {
				w.link.set(once(op, f))
				w.is(w.run(w.ticked(time.Hour), func(ctx context.Context) error {
					l, _ := shedlock.FromContext(ctx)
					return l.Extend(ctx, 2*time.Hour)
				}), nil)
				w.wantLeft(0)
				if n := len(w.link.sizes(op)); n != 2 {
					w.Fatalf("%s was sent %d times", op, n)
				}
			})
		}
	}
}

func TestOtherErrorsAreNot(t *testing.T) {
	inWorld(t, func(w *world) {
		denied := errors.New("access denied")
		w.link.set(func(context.Context, string, []string, func()) error { return denied })
		_, err := w.a.Run(w.ctx, job, w.never)
		w.isStoreError(err)
		w.is(err, denied)
		w.wantEvents("attempt", "store error")
		if w.until(time.Minute); len(w.link.sizes("")) != 2 {
			w.Fatalf("want one claim and one attempt to abandon it, got %v", w.link.trips)
		}
	})
}

func TestOutageIsAStoreErrorInTime(t *testing.T) {
	derived := func(ctx context.Context, _ string, _ []string, _ func()) error {
		ctx, cancel := context.WithTimeout(ctx, time.Hour)
		defer cancel()
		return untilCancelled(ctx)
	}
	for i, outage := range []fault{down, silent, derived} {
		want := []error{errReset, context.DeadlineExceeded, context.DeadlineExceeded}[i]
		inWorld(t, func(w *world) {
			w.link.set(outage)
			_, err := w.a.Run(w.ctx, job, w.never)
			w.isStoreError(err)
			if w.is(err, want); w.now() < 5*time.Second || w.now() > 5500*time.Millisecond {
				w.Fatalf("failed at %v", w.now())
			}
			w.link.heal()
			w.is(w.run(job, nothing), nil)
		})
	}
}

func TestLateGrantStartsNothingAndReopensItsTick(t *testing.T) {
	for _, delay := range []time.Duration{950 * time.Millisecond, 3 * time.Second, time.Hour} {
		inWorld(t, func(w *world) {
			w.link.set(once("acquire", slowReply(delay)))
			_, err := w.a.Run(w.ctx, w.ticked(time.Second), w.never)
			w.isStoreError(err)
			w.acquire(w.b, w.ticked(time.Second))
		})
	}
}

func TestOwnExpiredGrantIsNotReadAsTickDone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.link.set(once("acquire", func(_ context.Context, _ string, _ []string, land func()) error {
			land()
			time.Sleep(2 * time.Second)
			return errReset
		}))
		_, err := w.a.Run(w.ctx, w.ticked(time.Second), w.never)
		w.isStoreError(err)
		w.acquire(w.b, w.ticked(time.Second))
	})
}

func TestClaimThatLandsInAnOutageIsFreedAfterIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.link.set(func(_ context.Context, op string, _ []string, land func()) error {
			if op == "acquire" {
				land()
			}
			return errReset
		})
		_, err := w.a.Run(w.ctx, w.ticked(time.Hour), w.never)
		w.isStoreError(err)
		w.until(time.Minute)
		w.wantLeft(59 * time.Minute)
		w.link.heal()
		w.until(66 * time.Second)
		w.acquire(w.b, w.ticked(time.Hour))
	})
}

func TestClaimThatLandsAfterItsCallerLeftIsFreed(t *testing.T) {
	inWorld(t, func(w *world) {
		ctx, cancel := context.WithCancel(w.ctx)
		w.link.set(once("acquire", func(_ context.Context, _ string, _ []string, land func()) error {
			cancel()
			time.AfterFunc(100*time.Millisecond, land)
			return context.Canceled
		}))
		_, err := w.a.Run(ctx, job, w.never)
		w.is(err, context.Canceled)
		w.until(100 * time.Millisecond)
		w.wantLeft(time.Hour)
		w.until(time.Second)
		w.wantLeft(0)
	})
}

func TestFailedReleaseIsReportedAndRetriedButNotReturned(t *testing.T) {
	inWorld(t, func(w *world) {
		c := shedlock.Config{Name: "job", AtMostFor: time.Hour, AtLeastFor: time.Minute}
		w.is(w.run(c, func(context.Context) error { w.link.set(down); return nil }), nil)
		w.wantEvents("attempt", "acquire", "start", "finish", "store error")
		w.until(20 * time.Second)
		w.link.heal()
		w.until(30 * time.Second)
		if left := w.record("job").Left; left < 30*time.Second || left > 30*time.Second+time.Millisecond {
			w.Fatalf("%v left, want the rest of the minute", left)
		}
	})
}

func TestFailedReleaseIsNotRepeatedOnceItHasLanded(t *testing.T) {
	inWorld(t, func(w *world) {
		c := shedlock.Config{Name: "job", AtMostFor: time.Hour, AtLeastFor: time.Minute}
		w.is(w.run(c, func(context.Context) error { w.link.set(down); return nil }), nil)
		w.link.heal()
		// The claim sends the release first, before its timer does.
		_, err := w.a.Acquire(w.ctx, c)
		w.is(err, shedlock.ErrHeld)
		sent := len(w.link.sizes("release"))
		w.until(30 * time.Second)
		if more := len(w.link.sizes("release")) - sent; more > 0 {
			w.Fatalf("%d more releases, which would undo a pause that has taken over the hold", more)
		}
	})
}

func TestBackgroundReleaseStopsWhenTheLockExpires(t *testing.T) {
	inWorld(t, func(w *world) {
		l := w.acquire(w.a, shedlock.Config{Name: "job", AtMostFor: time.Minute})
		w.link.set(down)
		w.isStoreError(l.Release(w.ctx))
		w.until(2 * time.Minute)
		trips := w.link.sizes("")
		if w.until(time.Hour); !slices.Equal(trips, w.link.sizes("")) {
			w.Fatal("still releasing an hour later")
		}
	})
}

func TestLongOutageDoesNotBuildAStorm(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		w.link.set(down)
		for range 60 {
			_, err := w.a.Run(w.ctx, job, w.never)
			w.isStoreError(err)
		}
		before := len(w.link.sizes("release"))
		time.Sleep(10 * time.Second)
		if trips := len(w.link.sizes("release")) - before; trips > 5*60 {
			w.Fatalf("60 claims to undo made %d calls in ten seconds", trips)
		}
	})
}

func TestSlowReleaseOfFinishedWorkIsNoLoss(t *testing.T) {
	inWorld(t, func(w *world) {
		w.link.set(once("release", func(_ context.Context, _ string, _ []string, land func()) error {
			time.Sleep(2 * time.Second)
			land()
			return nil
		}))
		w.is(w.run(shedlock.Config{Name: "job", AtMostFor: time.Second}, nothing), nil)
	})
}

func TestWildTicksNameBothClocks(t *testing.T) {
	inWorld(t, func(w *world) {
		c := shedlock.Config{Name: "job", AtMostFor: time.Second, Tick: w.start.Add(time.Hour)}
		_, err := w.a.Run(w.ctx, c, w.never)
		if w.isStoreError(err); !strings.Contains(err.Error(), "T01:00:00Z") || !strings.Contains(err.Error(), "T00:00:00Z") {
			w.Fatal(err)
		}
		c.Tick = w.start.Add(shedlock.MaxTickLead)
		w.is(w.run(c, nothing), nil)
	})
}
