package schedule_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

// busyJobs are never idle for long, each in its own way.
var busyJobs = map[string]schedule.Job{
	"fixed rate":  {Name: "j", FixedRate: 100 * ms, Task: taking(60 * ms)},
	"fixed delay": {Name: "j", FixedDelay: 5 * ms, Task: taking(60 * ms)},
	"catching up": {Name: "j", FixedRate: 50 * ms, CatchUp: 1000, Task: taking(60 * ms)},
	"overlapping": {Name: "j", FixedRate: 100 * ms, Overlap: 3, Task: taking(250 * ms)},
	"retrying":    {Name: "j", FixedRate: 200 * ms, CatchUp: 1, Retries: 9, RetryDelay: ms, Task: failing(2)},
}

func TestAPauseIsImmediate(t *testing.T) {
	const latency = 2 * ms
	for name, job := range busyJobs {
		t.Run(name, func(t *testing.T) {
			for i := range 12 {
				simulate(t, func(c *cluster) {
					c.latency = latency
					c.startAll(2, job)
					c.until(second/2 + time.Duration(i)*9*ms)
					ctx, interrupt := context.WithCancel(c.Context())
					defer interrupt()
					asked, accepted, interrupted := c.now(), time.Duration(0), i%2 == 1
					err := c.node(nil).exec.PauseWith(ctx, "j", shedlock.PauseConfig{Accepted: func() {
						if accepted = c.now(); interrupted {
							interrupt()
						}
					}})
					returned := c.now()
					if err != nil && !interrupted || accepted == 0 || accepted-asked > 1500*ms {
						c.Fatalf("asked at %v, accepted at %v: %v", asked, accepted, err)
					}
					c.until(returned + second)
					for _, r := range c.runsOf("j") {
						// A grant may have been on its way to its node.
						if r.start > accepted+latency || !interrupted && r.end > returned {
							c.Fatalf("accepted at %v and returned at %v, but a run went from %v to %v", accepted, returned, r.start, r.end)
						}
					}
					if r := must(c.operator.Inspect(c.Context(), "j")); !r.Paused() || r.Left < 24*hour {
						c.Fatalf("the lock is %+v", r)
					}
					must(c.operator.Unlock(c.Context(), "j", false))
					if c.until(c.now() + 500*ms); c.last("j").start < returned {
						c.Error("the job did not go on")
					}
				})
			}
		})
	}
}

func TestAPauseDoesNotWaitOutADelayAndDoesNotEndIt(t *testing.T) {
	simulate(t, func(c *cluster) {
		job := schedule.Job{Name: "j", FixedDelay: hour, Task: nothing}
		c.start(job)
		c.until(minute)
		c.ok(c.operator.PauseWith(c.Context(), "j", shedlock.PauseConfig{Reason: "migration"}))
		if s := must(c.operator.Status(c.Context(), "j")); c.now() != minute || !s.Paused() || s.Waiting || s.Pause.Reason != "migration" || !s.Pause.Until.IsZero() {
			c.Fatalf("at %v: %+v", c.now(), s)
		}
		must(c.operator.Unlock(c.Context(), "j", false))
		if s := must(c.operator.Status(c.Context(), "j")); s.Paused() || !s.Waiting || s.Pause != nil || s.Left != 59*minute {
			c.Fatalf("after Unlock: %+v", s)
		}
		c.start(job)
		c.until(90 * minute)
		c.ok(c.operator.PauseWith(c.Context(), "j", shedlock.PauseConfig{}))
		c.until(5 * hour)
		must(c.operator.Unlock(c.Context(), "j", false))
		c.until(5*hour + minute)
		if runs := c.runsOf("j"); len(runs) != 3 || runs[1].start != hour || runs[2].start < 5*hour {
			c.Errorf("runs = %+v", runs)
		}
	})
}

func TestAPauseOutlivesItsCallerAndTheHolder(t *testing.T) {
	for _, period := range []time.Duration{10 * second, minute, 61 * second, hour} {
		simulate(t, func(c *cluster) {
			c.startAll(2, schedule.Job{Name: "j", FixedRate: period, Task: taking(hour)})
			for len(c.runsOf("j")) == 0 {
				c.until(c.now() + second)
			}
			tick := c.last("j").tick
			ctx, interrupt := context.WithCancel(c.Context())
			if err := c.operator.PauseWith(ctx, "j", shedlock.PauseConfig{Accepted: interrupt}); !errors.Is(err, context.Canceled) {
				c.Fatal(err)
			}
			c.last("j").node.kill()
			c.until(3*period + 2*minute)
			c.wantTicks("j", tick)
			if r := must(c.operator.Inspect(c.Context(), "j")); !r.Paused() {
				c.Errorf("the lock is %+v", r)
			}
		})
	}
}

func TestUnlockLeavesARunThatAPauseWaitsFor(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.start(schedule.Job{Name: "j", FixedRate: hour, Task: taking(10 * minute)})
		c.until(hour + minute)
		time.AfterFunc(minute, func() { must(c.operator.Unlock(c.Context(), "j", false)) })
		if err := c.operator.Pause(c.Context(), "j", 5*hour); !errors.Is(err, shedlock.ErrHeld) {
			c.Errorf("Pause = %v, want to hear that it ended", err)
		}
		c.until(2*hour + 11*minute)
		c.wantHistory("j", "1h0m0s #1 succeeded", "2h0m0s #1 succeeded")
	})
}

func TestAPauseEndsWithItsLock(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.start(schedule.Job{Name: "j", FixedRate: hour, Retries: 1})
		c.ok(c.operator.PauseWith(c.Context(), "j", shedlock.PauseConfig{}))
		c.until(90 * minute)
		// As a version does that knows nothing of run records.
		c.ok(c.store.Unlock(c.Context(), must(c.store.Inspect(c.Context(), "j")), false))
		c.until(2*hour + minute)
		c.wantTicks("j", 2*hour)
	})
}

// A node that keeps the lock for a pause may be slow, and then lose the store.
func TestALockThatIsKeptForAnEndedPauseIsFreed(t *testing.T) {
	for _, hold := range []time.Duration{0, 50 * second} {
		simulate(t, func(c *cluster) {
			c.start(schedule.Job{Name: "j", FixedRate: minute, AtLeastFor: hold})
			c.until(minute + 10*second)
			c.ok(c.operator.PauseWith(c.Context(), "j", shedlock.PauseConfig{}))
			c.until(minute + 55*second)
			owner := must(c.operator.Unlock(c.Context(), "j", false)).Owner
			must(c.store.Acquire(c.Context(), shedlock.Claim{Name: "j", Owner: owner, For: 1000 * hour}))
			c.until(4*minute + second)
			c.wantTicks("j", minute, 3*minute, 4*minute)
		})
	}
}
