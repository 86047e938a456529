package shedlock_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock"
)

const roundTrip = 10 * time.Millisecond

type outcome struct {
	lock *shedlock.Lock
	err  error
	at   time.Duration
}

// queueUp starts one acquisition after another, so that the first goes alone and
// the rest queue behind it. Its result waits for them.
func (w *world) queueUp(ctx context.Context, names ...string) func() []outcome {
	outcomes := make([]outcome, len(names))
	var wg sync.WaitGroup
	for i, name := range names {
		wg.Go(func() {
			l, err := w.a.Acquire(ctx, shedlock.Config{Name: name, AtMostFor: time.Hour})
			outcomes[i] = outcome{l, err, w.now()}
		})
		synctest.Wait()
	}
	return func() []outcome { wg.Wait(); return outcomes }
}

func numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("n", i)
	}
	return names
}

func (w *world) wantSizes(op string, want ...int) {
	w.Helper()
	if got := w.link.sizes(op); !slices.Equal(got, want) {
		w.Fatalf("%s went out in round trips of %v calls, want %v", op, got, want)
	}
}

func (w *world) wonBy(d time.Duration, outcomes ...outcome) {
	w.Helper()
	for i, o := range outcomes {
		if o.err != nil || o.at > d {
			w.Fatalf("caller %d got %v at %v, want a lock by %v", i, o.err, o.at, d)
		}
	}
}

// except is slowReply but for round trips with the name, which meet f.
func except(name string, f fault) fault {
	return func(ctx context.Context, op string, names []string, land func()) error {
		if slices.Contains(names, name) {
			return f(ctx, op, names, land)
		}
		return slowReply(roundTrip)(ctx, op, names, land)
	}
}

func TestCallsInFlightTogetherShareARoundTrip(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		w.link.set(slowReply(roundTrip))
		got := w.queueUp(w.ctx, numbered(151)...)()
		w.wonBy(roundTrip, got[:101]...)
		w.wonBy(2*roundTrip, got...)
		w.wantSizes("acquire", 1, 100, 50)
	})
}

func TestCallersOfOneBatchShareTheirNextRoundTrip(t *testing.T) {
	// On more threads it is a race whether the last few are in time.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	inWorldOf(t, 100, func(w *world) {
		w.link.set(slowReply(roundTrip))
		defer w.queueUp(w.ctx, "first")()
		var wg sync.WaitGroup
		for _, name := range numbered(50) {
			wg.Go(func() { _, _ = w.a.Run(w.ctx, shedlock.Config{Name: name}, nothing) })
		}
		wg.Wait()
		if sizes := w.link.sizes("release"); sizes[0] < 25 {
			w.Fatalf("50 releases went out in round trips of %v calls", sizes)
		}
	})
}

func TestBadNameFailsOnlyItsOwnCall(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		w.link.set(except("bad", func(context.Context, string, []string, func()) error { return errors.New("too long") }))
		got := w.queueUp(w.ctx, "bad0", "a", "bad", "b")()
		w.isStoreError(got[2].err)
		w.wonBy(2*roundTrip, got[0], got[1], got[3])
	})
}

func TestUndecidedCallIsSentAlone(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		w.link.set(slowReply(roundTrip))
		w.wonBy(3*roundTrip, w.queueUp(w.ctx, "first", "a", "alone", "b")()...)
		w.wantSizes("acquire", 1, 3, 1)
	})
}

func TestSameNameInABatchHasOneWinner(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		w.link.set(slowReply(roundTrip))
		got := w.queueUp(w.ctx, "first", "job", "job", "first", "job", "first")()
		w.wonBy(2*roundTrip, got[:2]...)
		for _, o := range got[2:] {
			w.is(o.err, shedlock.ErrHeld)
		}
		w.wantSizes("acquire", 1, 2, 1, 1, 1)
	})
}

func TestSameNameWithAnotherTickAsksTheStore(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		w.is(w.run(w.ticked(time.Hour), nothing), nil)
		w.link.set(slowReply(roundTrip))
		defer w.queueUp(w.ctx, "first")()
		go func() {
			if _, err := w.a.Acquire(w.ctx, w.ticked(time.Hour)); !errors.Is(err, shedlock.ErrTickDone) {
				w.Errorf("the old tick got %v", err)
			}
		}()
		synctest.Wait()
		l := w.acquire(w.a, shedlock.Config{Name: "job", AtMostFor: time.Hour, Tick: w.start.Add(time.Second)})
		if !l.PreviousTick().Equal(w.start) || !l.Tick().Equal(w.start.Add(time.Second)) {
			w.Fatalf("ticks are %v and %v", l.PreviousTick(), l.Tick())
		}
	})
}

func TestCancelledCallerLeavesTheOthersAndNoLock(t *testing.T) {
	// It is cancelled while it waits, and then while its batch is in flight.
	for at, sizes := range map[time.Duration][]int{roundTrip / 2: {1, 2}, 3 * roundTrip / 2: {1, 3}} {
		inWorldOf(t, 100, func(w *world) {
			w.link.set(slowReply(roundTrip))
			ctx, cancel := context.WithTimeout(w.ctx, at)
			defer cancel()
			before, cancelled, after := w.queueUp(w.ctx, "first", "a"), w.queueUp(ctx, "job"), w.queueUp(w.ctx, "b")
			w.is(cancelled()[0].err, context.DeadlineExceeded)
			w.wantLeft(0)
			w.wonBy(2*roundTrip, append(before(), after()...)...)
			w.wantSizes("acquire", sizes...)
		})
	}
}

func TestCallersThatShareAContextAllLeaveWithIt(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		w.link.set(silent)
		ctx, cancel := context.WithTimeout(w.ctx, 200*time.Millisecond)
		defer cancel()
		for _, o := range w.queueUp(ctx, numbered(5)...)() {
			if w.is(o.err, context.DeadlineExceeded); o.at > 700*time.Millisecond {
				w.Fatalf("left at %v", o.at)
			}
		}
	})
}

func TestBlockedNameDelaysOthersBriefly(t *testing.T) {
	for limit, names := range map[time.Duration][]string{
		200 * time.Millisecond:  {"stuck", "a", "b", "c"},
		1100 * time.Millisecond: {"a", "stuck", "b", "c"},
		1200 * time.Millisecond: slices.Insert(numbered(50), 20, "stuck"),
		1600 * time.Millisecond: append(numbered(50), "stuck"),
	} {
		inWorldOf(t, 100, func(w *world) {
			w.link.set(except("stuck", silent))
			wait := w.queueUp(w.ctx, names...)
			w.until(2 * time.Second)
			w.wonBy(2*time.Second+roundTrip, w.queueUp(w.ctx, "later")()...)
			for i, o := range wait() {
				if names[i] == "stuck" {
					w.isStoreError(o.err)
				} else {
					w.wonBy(limit, o)
				}
			}
		})
	}
}

// The calls that are tried alone get no answer in time, so the store seems to be
// at fault and not one name.
func TestBlockedNameFailsOnlyItsOwnCallOnASlowStore(t *testing.T) {
	for _, at := range []int{1, 10, 40, 50} {
		inWorldOf(t, 100, func(w *world) {
			w.link.set(func(ctx context.Context, op string, names []string, land func()) error {
				if slices.Contains(names, "stuck") {
					return silent(ctx, op, names, land)
				}
				return slowReply(600*time.Millisecond)(ctx, op, names, land)
			})
			got := w.queueUp(w.ctx, slices.Insert(numbered(50), at, "stuck")...)()
			w.isStoreError(got[at].err)
			w.wonBy(4100*time.Millisecond, slices.Delete(got, at, at+1)...)
		})
	}
}

func TestSlowStoreStillServesManyCallers(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		w.link.set(slowReply(2 * time.Second))
		w.wonBy(4*time.Second, w.queueUp(w.ctx, numbered(20)...)()...)
	})
}

func TestBusyStoreIsNotFlooded(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		// Each round trip takes longer the more calls the store has in hand.
		var load atomic.Int64
		w.link.set(func(ctx context.Context, op string, names []string, land func()) error {
			defer load.Add(-int64(len(names)))
			return slowReply(time.Duration(load.Add(int64(len(names))))*1500*time.Microsecond)(ctx, op, names, land)
		})
		w.wonBy(5*time.Second, w.queueUp(w.ctx, numbered(2001)...)()...)
		if trips := len(w.link.sizes("acquire")); trips != 21 {
			w.Fatalf("%d round trips, want 21", trips)
		}
	})
}

// Calls that went one by one would keep a struggling store down.
func TestCallsStayTogetherThroughAnOutage(t *testing.T) {
	for _, outage := range []fault{down, silent, slowReply(1500 * time.Millisecond)} {
		inWorldOf(t, 100, func(w *world) {
			w.link.set(slowReply(roundTrip))
			wait := w.queueUp(w.ctx, numbered(100)...)
			w.link.set(outage)
			w.until(1400 * time.Millisecond)
			w.link.set(slowReply(roundTrip))
			before := len(w.link.sizes("acquire"))
			w.wonBy(2*time.Second, wait()...)
			if sizes := w.link.sizes("acquire")[before:]; len(sizes) > 40 {
				w.Fatalf("after the outage came round trips of %v calls", sizes)
			}
		})
	}
}

func TestNameThatKeepsFailingItsBatchFailsAlone(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		w.link.set(except("n7", down))
		got := w.queueUp(w.ctx, numbered(50)...)()
		w.isStoreError(got[7].err)
		w.wonBy(time.Second, slices.Delete(got, 7, 8)...)
	})
}

func TestSilentStoreFailsAllCallersInTime(t *testing.T) {
	inWorldOf(t, 10, func(w *world) {
		w.link.set(silent)
		for _, o := range w.queueUp(w.ctx, numbered(300)...)() {
			if w.isStoreError(o.err); o.at > 5500*time.Millisecond {
				w.Fatalf("failed at %v", o.at)
			}
		}
	})
}

func TestDeadlockedBatchIsRetriedAsABatch(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		var failed atomic.Bool
		w.link.set(except("n50", func(ctx context.Context, op string, names []string, land func()) error {
			if !failed.Swap(true) {
				return shedlock.Transient(errors.New("deadlock"))
			}
			return slowReply(roundTrip)(ctx, op, names, land)
		}))
		w.wonBy(5*roundTrip, w.queueUp(w.ctx, numbered(100)...)()...)
		if sizes := w.link.sizes("acquire"); len(sizes) > 5 {
			w.Fatalf("round trips: %v", sizes)
		}
	})
}

func TestRenewalsAndReleasesPassAFloodOfClaims(t *testing.T) {
	inWorldOf(t, 10, func(w *world) {
		l := w.acquire(w.a, job)
		w.link.set(slowReply(roundTrip))
		defer w.queueUp(w.ctx, numbered(500)...)()
		w.is(l.Extend(w.ctx, 2*time.Hour), nil)
		if w.is(l.Release(w.ctx), nil); w.now() != 2*roundTrip {
			w.Fatalf("done at %v", w.now())
		}
	})
}

func TestRenewalsAreBatched(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		for _, name := range numbered(500) {
			w.acquire(w.a, shedlock.Config{Name: name, KeepAlive: 3 * time.Second, AtMostFor: 30 * time.Second})
		}
		w.link.set(slowReply(roundTrip))
		w.until(10500 * time.Millisecond)
		if trips := len(w.link.sizes("extend")); trips > 80 || slices.Contains(w.kinds(), shedlock.EventLoss) {
			w.Fatalf("5000 renewals took %d round trips, or a lock was lost", trips)
		}
	})
}

// TestExclusionUnderRandomFaults checks, for each seed, that no two tasks are
// live under a name, that no tick runs twice and that tokens rise.
func TestExclusionUnderRandomFaults(t *testing.T) {
	for seed := range uint64(20) {
		inWorldOf(t, int(seed%3)*4, func(w *world) {
			var mu sync.Mutex
			rng := rand.New(rand.NewPCG(seed, 0))
			random := func(n int) int { mu.Lock(); defer mu.Unlock(); return rng.IntN(n) }
			millis := func(n int) time.Duration { return time.Duration(random(n)) * time.Millisecond }
			w.link.set(func(ctx context.Context, op string, names []string, land func()) error {
				time.Sleep(millis(30))
				faults := []fault{down, silent, dropReply, slowReply(millis(3000)), slowReply(millis(20))}
				return faults[min(random(25), len(faults)-1)](ctx, op, names, land)
			})
			last, runs := map[string]*shedlock.Lock{}, 0
			task := func(ctx context.Context) error {
				l, _ := shedlock.FromContext(ctx)
				mu.Lock()
				if p := last[l.Name()]; p != nil && (p.Context().Err() == nil || p.Token() >= l.Token() || !l.Tick().After(p.Tick())) {
					w.Errorf("seed %d: tick %v, token %d follows tick %v, token %d, whose context has %v", seed, l.Tick(), l.Token(), p.Tick(), p.Token(), p.Context().Err())
				}
				last[l.Name()] = l
				runs++
				mu.Unlock()
				time.Sleep(millis(2500))
				return nil
			}
			var wg sync.WaitGroup
			for i := range 12 {
				wg.Go(func() {
					for w.now() < time.Minute {
						c := shedlock.Config{Name: fmt.Sprint(i % 3), AtMostFor: 2 * time.Second, KeepAlive: time.Duration(i%2) * time.Second, Tick: time.Now().Truncate(time.Second)}
						_, _ = w.a.Run(w.ctx, c, task)
						time.Sleep(millis(700))
					}
				})
			}
			if wg.Wait(); runs < 30 {
				w.Fatalf("seed %d: only %d runs", seed, runs)
			}
		})
	}
}

func TestBadNameFailsOnlyItsOwnCallOnASlowStore(t *testing.T) {
	inWorldOf(t, 100, func(w *world) {
		w.link.set(slowReply(roundTrip))
		wait := w.queueUp(w.ctx, slices.Insert(numbered(20), 10, "bad")...)
		w.link.set(silent)
		w.until(1400 * time.Millisecond)
		w.link.set(except("bad", func(context.Context, string, []string, func()) error { return errors.New("forbidden") }))
		got := wait()
		w.isStoreError(got[10].err)
		w.wonBy(2*time.Second, slices.Delete(got, 10, 11)...)
	})
}
