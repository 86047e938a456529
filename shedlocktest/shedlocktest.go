// Package shedlocktest helps to unit-test code that expects to run under a lock.
package shedlocktest

import (
	"context"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

// Context returns a context that satisfies [shedlock.AssertLocked] and
// [shedlock.FromContext] until the test ends. Its lock is real, named "test",
// in a store of its own in memory.
func Context(tb testing.TB) context.Context {
	tb.Helper()
	lock, err := shedlock.New(memory.New()).Acquire(tb.Context(), shedlock.Config{Name: "test"})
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
