package shedlock

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock/internal/wallclock"
)

// A callContext is [context.WithDeadline] on an [alarmClock], which it sets only
// if someone waits for it.
type callContext struct {
	parent   context.Context
	deadline time.Time
	clock    *alarmClock
	alarm    alarm

	mu     sync.Mutex
	inner  context.Context
	cancel context.CancelCauseFunc
	ended  bool
}

func (c *callContext) started() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inner != nil {
		return c.inner
	}
	if c.inner, c.cancel = context.WithCancelCause(c.parent); c.ended {
		c.cancel(nil)
	} else {
		c.alarm.owner = c
		c.clock.set(&c.alarm, c.deadline)
	}
	return c.inner
}

func (c *callContext) ring() { c.cancel(context.DeadlineExceeded) }

func (c *callContext) end() {
	c.mu.Lock()
	c.ended = true
	cancel := c.cancel
	c.mu.Unlock()
	if cancel != nil {
		c.clock.clear(&c.alarm)
		cancel(nil)
	}
}

// explain corrects an error that reads as a cancellation when the time limit was
// its cause, as one from a context derived from c does.
func (c *callContext) explain(err error) error {
	if errors.Is(err, context.Canceled) && c.parent.Err() == nil && time.Until(c.deadline) <= 0 {
		return context.DeadlineExceeded
	}
	return err
}

func (c *callContext) Done() <-chan struct{} { return c.started().Done() }

func (c *callContext) Deadline() (time.Time, bool) {
	if outer, ok := c.parent.Deadline(); ok {
		return wallclock.Earlier(outer, c.deadline), true
	}
	return c.deadline, true
}

func (c *callContext) Err() error {
	if inner, ended := c.state(); inner == nil && !ended && c.parent.Err() == nil && time.Until(c.deadline) > 0 {
		return nil
	}
	inner := c.started()
	err := inner.Err()
	if err != nil && errors.Is(context.Cause(inner), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}

// Value need not start anything: package context asks for Done or Err first.
func (c *callContext) Value(key any) any {
	if inner, _ := c.state(); inner != nil {
		return inner.Value(key)
	}
	return c.parent.Value(key)
}

func (c *callContext) state() (inner context.Context, ended bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inner, c.ended
}
