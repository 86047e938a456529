package shedlock_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

func TestTaskIsToldBeforeItsLockEnds(t *testing.T) {
	inWorld(t, func(w *world) {
		// The time that the reply takes counts against the lock.
		w.link.set(once("acquire", slowReply(time.Second)))
		err := w.run(shedlock.Config{Name: "job", AtMostFor: 2 * time.Second}, func(ctx context.Context) error {
			<-ctx.Done()
			w.wantLeft(200 * time.Millisecond)
			w.is(context.Cause(ctx), shedlock.ErrLost)
			w.is(shedlock.AssertLocked(ctx), shedlock.ErrNotLocked)
			w.until(3 * time.Second)
			w.acquire(w.b, job)
			return errReset
		})
		w.is(err, shedlock.ErrLost)
		w.is(err, errReset)
		w.wantLeft(time.Hour)
		w.wantEvents("attempt", "acquire", "start", "loss", "finish")
	})
}

func TestStaleHolderHearsLost(t *testing.T) {
	inWorld(t, func(w *world) {
		stale := w.acquire(w.a, shedlock.Config{Name: "job", AtMostFor: time.Second})
		time.Sleep(2 * time.Second)
		w.acquire(w.a, job)
		w.is(stale.Extend(w.ctx, 5*time.Hour), shedlock.ErrLost)
		w.is(stale.Release(w.ctx), shedlock.ErrLost)
		w.wantLeft(time.Hour)
	})
}

func TestAcquiredLockOutlivesItsContext(t *testing.T) {
	inWorld(t, func(w *world) {
		ctx, cancel := context.WithCancel(w.ctx)
		l, err := w.a.Acquire(ctx, job)
		w.is(err, nil)
		cancel()
		w.is(l.Context().Err(), nil)
		w.is(l.Release(ctx), nil)
		w.wantLeft(0)
		w.is(context.Cause(l.Context()), context.Canceled)
		w.is(shedlock.AssertLocked(l.Context()), shedlock.ErrNotLocked)
		w.is(l.Extend(w.ctx, time.Hour), shedlock.ErrLost)
		w.acquire(w.b, job)
		w.is(l.Release(w.ctx), nil)
		w.wantLeft(time.Hour)
	})
}

func TestExtend(t *testing.T) {
	inWorld(t, func(w *world) {
		l := w.acquire(w.a, shedlock.Config{Name: "job", AtMostFor: time.Second})
		w.is(l.Extend(w.ctx, 0), shedlock.ErrConfig)
		w.is(l.Extend(w.ctx, time.Minute), nil)
		w.is(l.Extend(w.ctx, time.Second), nil)
		deadline := l.Deadline()
		w.link.set(down)
		w.isStoreError(l.Extend(w.ctx, time.Hour))
		<-l.Context().Done()
		if !time.Now().Equal(deadline) || w.now() < 59*time.Second || w.now() >= time.Minute {
			w.Fatalf("ended at %v, with deadline %v", w.now(), deadline.Sub(w.start))
		}
	})
}

func TestKeepAliveCapAndItsExtension(t *testing.T) {
	for _, c := range []shedlock.Config{
		{Name: "job", KeepAlive: 3 * time.Second, AtMostFor: 10 * time.Second},
		{Name: "job", KeepAlive: 3 * time.Second, AtMostFor: 2 * time.Second},
	} {
		for _, extension := range []time.Duration{0, 20 * time.Second} {
			inWorld(t, func(w *world) {
				l := w.acquire(w.a, c)
				if extension > 0 {
					w.is(l.Extend(w.ctx, extension), nil)
					w.wantLeft(c.KeepAlive)
				}
				<-l.Context().Done()
				if left := w.record("job").Left; left <= 0 || left > 300*time.Millisecond || w.now()+left != max(c.AtMostFor, extension) {
					w.Fatalf("%+v, extended by %v: ended at %v with %v left", c, extension, w.now(), left)
				}
			})
		}
	}
}

func TestKeepAliveSurvivesABriefOutage(t *testing.T) {
	// Under silent, calls that started in the outage never return.
	for _, outage := range []fault{down, silent} {
		inWorld(t, func(w *world) {
			w.is(w.run(shedlock.Config{Name: "job", KeepAlive: 6 * time.Second}, func(ctx context.Context) error {
				w.until(1500 * time.Millisecond)
				w.link.set(outage)
				w.until(2500 * time.Millisecond)
				w.link.heal()
				w.until(time.Minute)
				return ctx.Err()
			}), nil)
		})
	}
}

func TestKeepAliveGivesUpInTime(t *testing.T) {
	for _, outage := range []fault{down, silent, dropReply} {
		inWorld(t, func(w *world) {
			err := w.run(shedlock.Config{Name: "job", KeepAlive: 6 * time.Second}, func(ctx context.Context) error {
				w.until(2500 * time.Millisecond)
				w.link.set(outage)
				if <-ctx.Done(); w.now() < 7*time.Second || w.now() >= 8*time.Second {
					w.Errorf("the last good renewal was at 2s, and the task ended at %v", w.now())
				}
				return nil
			})
			w.is(err, shedlock.ErrLost)
		})
	}
}

func TestLossNamesTheFailedRenewal(t *testing.T) {
	inWorld(t, func(w *world) {
		l := w.acquire(w.a, shedlock.Config{Name: "job", KeepAlive: time.Minute})
		w.link.set(down)
		<-l.Context().Done()
		if err := shedlock.AssertLocked(l.Context()); !strings.Contains(err.Error(), errReset.Error()) {
			w.Fatal(err)
		}
	})
}

func TestAtLeastForSurvivesADeadHolder(t *testing.T) {
	inWorld(t, func(w *world) {
		w.acquire(w.a, shedlock.Config{Name: "job", KeepAlive: 2 * time.Second, AtLeastFor: time.Minute})
		w.until(5 * time.Second)
		w.link.set(down)
		w.until(50 * time.Second)
		w.wantLeft(10 * time.Second)
		w.until(time.Minute)
	})
}

func TestRecordThatVanishesIsALoss(t *testing.T) {
	for _, c := range []shedlock.Config{job, {Name: "job", KeepAlive: 3 * time.Second}} {
		inWorld(t, func(w *world) {
			err := w.run(c, func(ctx context.Context) error {
				_, err := w.b.Unlock(w.ctx, "job", true)
				if w.until(time.Second); (ctx.Err() != nil) != (c.KeepAlive > 0) {
					w.Errorf("%+v: the context has error %v", c, ctx.Err())
				}
				return err
			})
			w.is(err, shedlock.ErrLost)
			w.wantLeft(0)
			if losses := slices.DeleteFunc(w.kinds(), func(k shedlock.EventKind) bool { return k != shedlock.EventLoss }); len(losses) != 1 {
				w.Fatalf("events: %q", w.kinds())
			}
		})
	}
}

func TestLateRenewalDoesNotProlongTheHold(t *testing.T) {
	inWorld(t, func(w *world) {
		w.link.set(once("extend", func(_ context.Context, _ string, _ []string, land func()) error {
			time.Sleep(500 * time.Millisecond)
			land()
			return nil
		}))
		w.is(w.run(shedlock.Config{Name: "job", AtLeastFor: 30 * time.Second}, func(context.Context) error {
			w.until(20100 * time.Millisecond)
			return nil
		}), nil)
		w.until(25 * time.Second)
		w.wantLeft(5 * time.Second)
	})
}

func TestReentry(t *testing.T) {
	inWorld(t, func(w *world) {
		w.is(w.run(job, func(ctx context.Context) error {
			outer, _ := shedlock.FromContext(ctx)
			if outer.Release(ctx) == nil {
				w.Error("a task released its own lock")
			}
			_, err := w.a.Run(ctx, shedlock.Config{Name: "other"}, func(ctx context.Context) error {
				trips := len(w.link.sizes(""))
				ran, err := shedlock.New(w.link).Run(ctx, job, func(ctx context.Context) error {
					if l, _ := shedlock.FromContext(ctx); l.Name() != "job" || l.Token() != outer.Token() {
						w.Errorf("the inner task has lock %q", l.Name())
					}
					return nil
				})
				if !ran || len(w.link.sizes("")) != trips {
					w.Errorf("re-entry ran: %t, after %d round trips", ran, len(w.link.sizes(""))-trips)
				}
				return err
			})
			w.wantLeft(time.Hour)
			// Neither another provider nor an unrelated context is let in.
			_, errB := w.b.Run(ctx, job, w.never)
			_, errA := w.a.Run(w.ctx, job, w.never)
			return errors.Join(err, errA, errB, ctx.Err())
		}), nil)
		w.wantLeft(0)
	})
}

func TestNoReentryOnceTheLockHasEnded(t *testing.T) {
	inWorld(t, func(w *world) {
		l := w.acquire(w.a, shedlock.Config{Name: "job", AtMostFor: time.Second})
		detached := context.WithoutCancel(l.Context())
		for _, ctx := range []context.Context{detached, l.Context()} {
			go func() {
				if _, err := w.a.Run(ctx, job, untilCancelled); !errors.Is(err, shedlock.ErrLost) {
					w.Errorf("an inner task got %v", err)
				}
			}()
		}
		w.until(2 * time.Second)
		w.acquire(w.b, job)
		_, err := w.a.Try(detached, job, w.never)
		w.is(err, shedlock.ErrHeld)
	})
}

func TestLockIsReleasedWithItsLastHandle(t *testing.T) {
	inWorld(t, func(w *world) {
		outer := w.acquire(w.a, job)
		inner, err := w.a.Acquire(outer.Context(), job)
		w.is(err, nil)
		w.is(outer.Release(w.ctx), nil)
		w.wantLeft(time.Hour)
		w.is(shedlock.AssertLocked(inner.Context()), nil)
		w.is(inner.Release(w.ctx), nil)
		w.wantLeft(0)
	})
}

func TestIdleLocksHoldNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exec, before := shedlock.New(memory.New(), quiet), runtime.NumGoroutine()
		for i := range 1000 {
			if _, err := exec.Acquire(t.Context(), shedlock.Config{Name: fmt.Sprint(i), KeepAlive: time.Duration(i%2) * time.Hour, AtMostFor: 2 * time.Hour}); err != nil {
				t.Fatal(err)
			}
		}
		if more := runtime.NumGoroutine() - before; more > 10 {
			t.Fatalf("1000 locks hold %d goroutines", more)
		}
	})
}
