// Package wallclock has what the project needs of time beyond package time.
package wallclock

import (
	"context"
	"sync/atomic"
	"time"
)

// A Clock is the system's wall clock plus an offset. It is safe for concurrent
// use. A nil or zero Clock tells the system's time.
//
// It lets a test set a scheduler's wall clock wrong. Timers and the monotonic
// clock are not affected, as on a machine whose date is changed.
type Clock struct{ offset atomic.Int64 }

// Set makes the clock run offset ahead of the system's, or behind if negative.
func (c *Clock) Set(offset time.Duration) { c.offset.Store(int64(offset)) }

// Now returns the time, without a monotonic reading.
func (c *Clock) Now() time.Time {
	now := time.Now().Round(0)
	if c == nil {
		return now
	}
	return now.Add(time.Duration(c.offset.Load()))
}

type key struct{}

// With returns a context that makes the scheduler that runs under it read c.
func With(ctx context.Context, c *Clock) context.Context { return context.WithValue(ctx, key{}, c) }

// From returns the Clock that ctx carries, or nil.
func From(ctx context.Context) *Clock {
	c, _ := ctx.Value(key{}).(*Clock)
	return c
}
