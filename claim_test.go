package shedlock_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock"
)

func TestRetryBatchedBehindARivalForTheSameTickStillWins(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		var runs atomic.Int32
		var wg sync.WaitGroup
		ask := func() {
			_, err := w.a.Run(w.ctx, w.ticked(time.Hour), func(context.Context) error { runs.Add(1); return nil })
			if err != nil {
				w.Error(err)
			}
		}
		// The first claim lands and its reply is lost. Another name is in flight
		// while the rival and then the retry queue up.
		w.link.set(func(_ context.Context, _ string, _ []string, land func()) error {
			w.link.set(slowReply(5 * roundTrip))
			land()
			time.Sleep(roundTrip)
			return errReset
		})
		wg.Go(ask)
		synctest.Wait()
		wg.Go(func() { _, _ = w.a.Run(w.ctx, shedlock.Config{Name: "other"}, nothing) })
		w.until(roundTrip + time.Millisecond)
		wg.Go(ask)
		if wg.Wait(); runs.Load() != 1 {
			w.Fatalf("the tick ran %d times", runs.Load())
		}
	})
}

// blockingAt returns an executor whose observer takes d at one kind of event.
func (w *world) blockingAt(kind shedlock.EventKind, d time.Duration) *shedlock.Executor {
	return shedlock.New(w.link, quiet, shedlock.WithObserver(func(ctx context.Context, e shedlock.Event) context.Context {
		if e.Kind == kind {
			time.Sleep(d)
		}
		return ctx
	}))
}

func TestTaskIsNotCalledAfterAnObserverOutlastsTheLease(t *testing.T) {
	for _, kind := range []shedlock.EventKind{shedlock.EventAcquire, shedlock.EventStart} {
		inWorld(t, func(w *world) {
			c := shedlock.Config{Name: "job", KeepAlive: time.Second, Tick: w.start}
			ran, err := w.blockingAt(kind, time.Minute).Run(w.ctx, c, w.never)
			if w.isStoreError(err); ran {
				w.Fatalf("blocked at %s, Run says that the task ran", kind)
			}
			w.acquire(w.b, w.ticked(time.Second))
		})
	}
}

func TestBlockedObserverKeepsNoLockAlive(t *testing.T) {
	for _, kind := range []shedlock.EventKind{shedlock.EventAcquire, shedlock.EventStart, shedlock.EventFinish} {
		inWorld(t, func(w *world) {
			go func() {
				_, _ = w.blockingAt(kind, 30*time.Second).Run(w.ctx, shedlock.Config{Name: "job", KeepAlive: time.Second}, nothing)
			}()
			w.until(2 * time.Second)
			w.wantLeft(0)
		})
	}
}

// losesReplies lets claims land, and fails every call.
func losesReplies(_ context.Context, op string, _ []string, land func()) error {
	if op == "acquire" {
		land()
	}
	return errReset
}

func TestWaitOutlastsAnOutage(t *testing.T) {
	for _, outage := range []fault{down, silent, losesReplies} {
		inWorld(t, func(w *world) {
			w.link.set(outage)
			time.AfterFunc(20*time.Second, w.link.heal)
			c := w.ticked(time.Hour)
			c.Wait = time.Minute
			w.is(w.run(c, nothing), nil)
		})
	}
}

func TestWaitDoesNotRepeatAPermanentError(t *testing.T) {
	inWorld(t, func(w *world) {
		denied := errors.New("access denied")
		w.link.set(func(context.Context, string, []string, func()) error { return denied })
		_, err := w.a.Run(w.ctx, shedlock.Config{Name: "job", Wait: time.Minute}, w.never)
		if w.is(err, denied); w.now() > time.Second {
			w.Fatalf("failed at %v", w.now())
		}
	})
}

func TestCallerIsNotRefusedByItsOwnFailedClaim(t *testing.T) {
	// The short lock has expired by the time that the store is back.
	for _, length := range []time.Duration{time.Hour, 10 * time.Second} {
		inWorld(t, func(w *world) {
			w.link.set(losesReplies)
			_, err := w.a.Run(w.ctx, w.ticked(length), w.never)
			w.isStoreError(err)
			w.until(time.Minute)
			w.link.heal()
			w.is(w.run(w.ticked(length), nothing), nil)
		})
	}
}

func TestClaimThatLandsLateWithinItsTimeLimitIsFreed(t *testing.T) {
	inWorld(t, func(w *world) {
		ctx, cancel := context.WithCancel(w.ctx)
		w.link.set(once("acquire", func(_ context.Context, _ string, _ []string, land func()) error {
			cancel()
			time.AfterFunc(4*time.Second, land)
			return context.Canceled
		}))
		_, err := w.a.Run(ctx, w.ticked(time.Hour), w.never)
		w.is(err, context.Canceled)
		w.until(6 * time.Second)
		w.acquire(w.b, w.ticked(time.Hour))
	})
}

func TestSingleCallsCarryTheCallersValues(t *testing.T) {
	type key struct{}
	inWorld(t, func(w *world) {
		w.link.set(func(ctx context.Context, op string, names []string, land func()) error {
			if ctx.Value(key{}) == nil {
				w.Errorf("%s of %s lacks the caller's value", op, names)
			}
			return slowReply(roundTrip)(ctx, op, names, land)
		})
		ctx := context.WithValue(w.ctx, key{}, "trace")
		// The second waits in the queue behind the first.
		defer w.queueUp(ctx, "first")()
		_, err := w.a.Run(ctx, shedlock.Config{Name: "job", KeepAlive: time.Second}, func(context.Context) error {
			time.Sleep(time.Second)
			return nil
		})
		w.is(err, nil)
	})
}
