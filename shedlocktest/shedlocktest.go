// Package shedlocktest helps to unit-test code that expects to run under a lock.
package shedlocktest

import (
	"context"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

// Context returns a context that satisfies [shedlock.AssertLocked] and
// [shedlock.FromContext] until the test ends. Its lock is real, named "test",
// in a store of its own in memory.
func Context(tb testing.TB) context.Context {
	tb.Helper()
	return TickContext(tb, time.Time{})
}

// TickContext is [Context] for a lock that serves tick, which may be any time.
// [shedlock.Lock.Tick] and schedule.Tick return it.
func TickContext(tb testing.TB, tick time.Time) context.Context {
	tb.Helper()
	lock, err := shedlock.New(anyTick{memory.New()}).Acquire(tb.Context(), shedlock.Config{Name: "test", Tick: tick})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := lock.Release(context.Background()); err != nil {
			tb.Error(err)
		}
	})
	return lock.Context()
}

// anyTick is a store that does not refuse a tick for being in the future.
type anyTick struct{ shedlock.Provider }

func (p anyTick) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	c.Tick = time.Time{}
	return p.Provider.Acquire(ctx, c)
}
