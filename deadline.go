package shedlock

import (
	"context"
	"sync"
	"time"
)

// A callContext is [context.WithDeadline] that starts its timer only if someone
// waits for it. For a store that never blocks, two timers would be a quarter of
// the cost of a run.
type callContext struct {
	parent   context.Context
	deadline time.Time

	mu     sync.Mutex
	timed  context.Context
	cancel context.CancelFunc
	ended  bool
}

func (c *callContext) started() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timed == nil {
		if c.timed, c.cancel = context.WithDeadline(c.parent, c.deadline); c.ended {
			c.cancel()
		}
	}
	return c.timed
}

func (c *callContext) end() {
	c.mu.Lock()
	c.ended = true
	cancel := c.cancel
	c.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}

func (c *callContext) Done() <-chan struct{} { return c.started().Done() }

func (c *callContext) Deadline() (time.Time, bool) {
	if earlier, ok := c.parent.Deadline(); ok && earlier.Before(c.deadline) {
		return earlier, true
	}
	return c.deadline, true
}

func (c *callContext) Err() error {
	if timed, ended := c.state(); timed == nil && !ended && c.parent.Err() == nil && time.Until(c.deadline) > 0 {
		return nil
	}
	return c.started().Err()
}

// Value need not start the timer: package context asks for Done or Err first.
func (c *callContext) Value(key any) any {
	if timed, _ := c.state(); timed != nil {
		return timed.Value(key)
	}
	return c.parent.Value(key)
}

func (c *callContext) state() (timed context.Context, ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.timed, c.ended
}
