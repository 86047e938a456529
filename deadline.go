package shedlock

import (
	"context"
	"sync"
	"time"
)

// A callContext is [context.WithDeadline] that starts its timer only if someone
// asks about it. For a store that never blocks, two timers would be a quarter of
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

func (c *callContext) Deadline() (time.Time, bool) { return c.started().Deadline() }
func (c *callContext) Done() <-chan struct{}       { return c.started().Done() }
func (c *callContext) Err() error                  { return c.started().Err() }
func (c *callContext) Value(key any) any           { return c.started().Value(key) }
