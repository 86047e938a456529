package providertest

import (
	"errors"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
)

// tickOrNone is tick, or no tick on a store that has none.
func (f *fixture) tickOrNone(n int) time.Time {
	if f.traits.NoTicks {
		return time.Time{}
	}
	return tick(n)
}

func (f *fixture) sameTick(got, want time.Time, what string) {
	f.Helper()
	if !got.Equal(want) {
		f.Fatalf("%s: the last tick is %v, want %v", what, got, want)
	}
}

func (f *fixture) tickDone(p shedlock.Provider, asked, last time.Time) {
	f.Helper()
	f.sameTick(f.expect(p, newClaim(f.name, long, asked), shedlock.TickDone).LastTick, last, "a refusal")
}

func checkTicks(f *fixture) {
	f.needTicks()
	c := newClaim(f.name, long, tick(2))
	a := f.expect(f.a, c, shedlock.Granted)
	f.sameTick(a.LastTick, time.Time{}, "the first grant")
	f.tickDone(f.b, tick(2), tick(2))
	f.expect(f.b, newClaim(f.name, long, tick(4)), shedlock.Held)
	f.release(f.a, grantOf(c, a))
	f.tickDone(f.a, tick(2), tick(2))
	f.tickDone(f.b, tick(1), tick(2))

	// The refused tick 4 left no mark. Tick 3 is long before the last grant by
	// the store's clock, as it is for a node whose clock is behind.
	c = newClaim(f.name, long, tick(3).In(time.FixedZone("east", 9*3600)))
	a = f.expect(f.b, c, shedlock.Granted)
	f.sameTick(a.LastTick, tick(2), "the second grant")
	f.sameTick(f.inspect(f.name).LastTick, tick(3), "Inspect")
}

func checkTickSurvives(f *fixture) {
	f.needTicks()
	f.takeTick(f.a, f.name, 50*time.Millisecond, tick(1))
	f.awaitExpiry(f.name)
	f.tickDone(f.b, tick(1), tick(1))

	g := f.take(f.b, f.name, long)
	f.ok(f.b.Extend(f.ctx, shedlock.Extension{Grant: g, For: 2 * long}))
	f.tickDone(f.a, tick(1), tick(1))
	f.ok(f.b.Release(f.ctx, shedlock.Release{Grant: g, Hold: 50 * time.Millisecond}))
	f.awaitExpiry(f.name)
	f.ok(f.a.Release(f.ctx, shedlock.Release{Grant: f.take(f.a, f.name, long), Abandon: true}))
	f.tickDone(f.a, tick(1), tick(1))
	f.sameTick(f.inspect(f.name).LastTick, tick(1), "after runs without a tick")
}

func checkTickAbandoned(f *fixture) {
	f.needTicks()
	f.ok(f.a.Release(f.ctx, shedlock.Release{Grant: f.takeTick(f.a, f.name, long, tick(1)), Abandon: true}))
	f.sameTick(f.inspect(f.name).LastTick, time.Time{}, "after the first tick was abandoned")
	f.release(f.b, f.takeTick(f.b, f.name, long, tick(1)))

	// The answer is lost, and the lock expires before it is abandoned.
	late := f.takeTick(f.a, f.name, 50*time.Millisecond, tick(5))
	f.awaitExpiry(f.name)
	abandon := shedlock.Release{Name: late.Name, Owner: late.Owner, Abandon: true}
	f.ok(f.a.Release(f.ctx, abandon))
	f.tickDone(f.b, tick(1), tick(1))
	f.release(f.b, f.takeTick(f.b, f.name, long, tick(5)))

	// Now the tick has run, and a repeat must not open it again.
	f.is(f.a.Release(f.ctx, abandon), shedlock.ErrLost, "abandoning after a successor")
	f.tickDone(f.c, tick(5), tick(5))
}

func checkTickAhead(f *fixture) {
	f.needTicks()
	now := time.Now().Truncate(time.Second)
	exec := f.executor(f.a)
	wild := shedlock.Config{Name: f.name, AtMostFor: long, Tick: now.Add(24 * time.Hour)}
	fast := shedlock.Config{Name: f.name, AtMostFor: long, Tick: now.Add(3 * time.Minute)}
	l, err := exec.Acquire(f.ctx, wild)
	if f.traits.NoClock && err == nil {
		f.ok(l.Release(f.ctx))
		_, err = exec.Acquire(f.ctx, fast)
		_, unlockErr := exec.Unlock(f.ctx, f.name, false)
		f.ok(unlockErr)
	}
	if _, ok := errors.AsType[*shedlock.StoreError](err); !ok || !strings.Contains(err.Error(), wild.Tick.UTC().Format(time.RFC3339)) {
		f.Fatalf("a tick a day ahead: got %v, want a store error that names it", err)
	}
	_, err = exec.Acquire(f.ctx, fast)
	f.ok(err)
	if !f.traits.NoClock {
		a := f.expect(f.b, newClaim(f.name, long, wild.Tick), shedlock.TickAhead)
		f.near(a.Now, "the clock in a TickAhead answer")
	}
}
