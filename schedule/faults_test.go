package schedule_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/runs"
	"github.com/shedlock-go/shedlock/schedule"
)

func TestSilentStore(t *testing.T) {
	simulate(t, func(c *cluster) {
		n := c.start(schedule.Job{Name: "j", FixedRate: second}, schedule.Job{Name: "local", FixedRate: second, Local: true})
		c.until(1500 * ms)
		n.link.set(silent)
		c.until(7900 * ms)
		errs := c.eventsOf(schedule.EventStoreError)
		if len(errs) != 1 || !errors.Is(errs[0].Err, context.DeadlineExceeded) {
			c.Errorf("store errors = %v, want one within the time limit", errs)
		}
		c.until(10500 * ms)
		n.link.set(healthy)
		c.until(13 * second)
		c.wantStarts("j", second, 11*second, 12*second, 13*second)
		c.wantStarts("local", series(second, second, 13)...)
		c.wantMissed(second, series(2*second, second, 9)...)
	})
}

func TestOutageIsRetriedWhileTheTickIsCurrent(t *testing.T) {
	const period = 2 * minute
	for name, job := range map[string]schedule.Job{"plain": {}, "catch-up": {CatchUp: 1}, "overlap": {Overlap: 2}, "retries": {Retries: 1}} {
		for _, f := range []fault{broken, dropsReply} {
			t.Run(name, func(t *testing.T) {
				simulate(t, func(c *cluster) {
					job.Name, job.FixedRate = "j", period
					n := c.start(job)
					c.until(period - second)
					n.link.set(f)
					c.until(period + 7*second)
					n.link.set(healthy)
					c.until(period + minute)
					c.wantTicks("j", period)

					c.until(2*period - second)
					n.link.set(broken)
					c.until(3*period + minute)
					n.link.set(healthy)
					c.until(4*period - second)
					c.wantTicks("j", period, 3*period)
					c.wantMissed(period, 2*period)
				})
			})
		}
	}
}

func TestBadTasksHarmNoOthers(t *testing.T) {
	simulate(t, func(c *cluster) {
		hang, failure := make(chan struct{}), errors.New("no luck")
		defer close(hang)
		n := c.node(jobs{
			{Name: "hangs", FixedRate: second, Task: func(context.Context) error { <-hang; return nil }},
			{Name: "panics", FixedRate: second, Task: func(context.Context) error { panic("boom") }},
			{Name: "exits", FixedDelay: 2 * second, Task: func(context.Context) error { runtime.Goexit(); return nil }},
			{Name: "fails", FixedRate: second, Task: func(context.Context) error { return failure }},
			{Name: "overruns", FixedRate: 2 * second, AtMostFor: second, Task: taking(hour)},
			{Name: "works", FixedRate: second},
		})
		n.Observe(func(schedule.Event) { panic("in an observer") })
		n.start()
		c.until(3 * second)
		c.wantStarts("hangs", second)
		c.wantStarts("exits", 0, 2*second)
		for _, name := range []string{"panics", "fails", "works"} {
			c.wantStarts(name, second, 2*second, 3*second)
		}
		got := map[string]error{}
		for _, e := range c.eventsOf(schedule.EventFailure) {
			got[e.Job] = e.Err
		}
		if len(got) != 4 || !errors.Is(got["fails"], failure) || !errors.Is(got["overruns"], shedlock.ErrLost) ||
			!strings.Contains(got["panics"].Error(), "boom") {
			c.Errorf("failures = %v", got)
		}
	})
}

func TestShutdown(t *testing.T) {
	for name, tc := range map[string]struct {
		task, took time.Duration
		kind       schedule.EventKind
	}{
		"drains":  {5 * second, 4 * second, schedule.EventSuccess},
		"cancels": {hour, 10 * second, schedule.EventFailure},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(c *cluster) {
				n := c.node(jobs{
					{Name: "long", FixedRate: minute, AtMostFor: hour, Task: taking(tc.task)},
					{Name: "other", FixedRate: 62 * second, InitialDelay: 61 * second},
					{Name: "soon", FixedDelay: second, InitialDelay: 62 * second},
				}, schedule.WithGrace(10*second)).start()
				c.until(61 * second)
				began := time.Now()
				if err := n.stop(); err != nil || time.Since(began) != tc.took {
					c.Errorf("Run = %v after %v, want nil after %v", err, time.Since(began), tc.took)
				}
				if len(c.runs) != 1 || len(c.eventsOf(tc.kind)) != 1 {
					c.Errorf("events = %v, want one run and its %s", c.events, tc.kind)
				}
				if ran, err := shedlock.New(c.store).Run(c.Context(), shedlock.Config{Name: "long"}, taking(0)); !ran {
					c.Errorf("another node did not get the lock: %v", err)
				}
			})
		})
	}
}

func TestShutdownLeavesAStuckTaskItsLock(t *testing.T) {
	simulate(t, func(c *cluster) {
		hang := make(chan struct{})
		defer close(hang)
		n := c.start(schedule.Job{Name: "stuck", FixedDelay: second, Task: func(context.Context) error { <-hang; return nil }})
		if err := n.stop(); err == nil || !strings.Contains(err.Error(), `"stuck"`) {
			c.Errorf("Run = %v, want the job's name", err)
		}
		if !must(c.store.Inspect(c.Context(), "stuck")).Held {
			c.Error("the lock was released under its task")
		}
	})
}

// The other nodes have skipped the tick by then, so giving it back would lose it.
func TestShutdownRunsATickThatItWasClaiming(t *testing.T) {
	simulate(t, func(c *cluster) {
		n := c.start(schedule.Job{Name: "j", FixedRate: minute})
		n.link.set(slow)
		c.until(minute + 500*ms)
		_ = n.stop()
		if got := c.eventsOf(schedule.EventSuccess); len(got) != 1 {
			c.Errorf("events = %v, want one success", c.events)
		}
	})
}

func TestNodeAtItsLimit(t *testing.T) {
	both := jobs{
		{Name: "long", FixedDelay: hour, Task: taking(150 * second)},
		{Name: "j", FixedRate: minute},
	}
	t.Run("leaves the tick to another", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			c.traits.NoClock = true
			busy := c.node(both, schedule.WithMaxConcurrent(1)).start()
			c.until(10 * second)
			c.node(both).offBy(-5 * second).start()
			c.until(149 * second)
			c.wantStarts("j", 65*second, 125*second)
			if n := busy.link.claims.Load(); n != 1 {
				c.Errorf("the busy node made %d claims, want 1", n)
			}
		})
	})
	t.Run("runs the current tick when it has room", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			c.node(both, schedule.WithMaxConcurrent(1)).start()
			c.until(3 * minute)
			c.wantTicks("j", 2*minute, 3*minute)
			c.wantStarts("j", 150*second, 3*minute)
			if skips := c.eventsOf(schedule.EventSkip); len(skips) != 1 || !errors.Is(skips[0].Err, schedule.ErrBusy) {
				c.Errorf("skips = %v, want one for being busy", skips)
			}
		})
	})
}

func TestTicksMissedBeforeAWinnerThatDiesAtOnceAreReported(t *testing.T) {
	for _, retries := range []int{0, 1} {
		// The node dies as its claim lands, or has time to report the gap itself.
		for _, hears := range []bool{false, true} {
			simulate(t, func(c *cluster) {
				job := schedule.Job{Name: "j", FixedRate: hour, Retries: retries, Task: taking(minute)}
				n := c.start(job)
				c.until(hour + 2*minute)
				c.ok(c.operator.Pause(c.Context(), "j", 150*minute))
				c.until(4*hour - second)
				if !hears {
					n.link.set(dropsReply)
				}
				c.until(4*hour + 100*ms)
				n.kill()
				c.start(job)
				c.until(5*hour + 2*minute)
				c.wantEvents(schedule.EventInterrupted, 4*hour)
				c.wantMissed(hour, 2*hour, 3*hour)
			})
		}
	}
}

func TestDowntimeAcrossAJobsFirstTick(t *testing.T) {
	downAtMidnight := func(c *cluster, job schedule.Job) {
		job.Name, job.Cron = "j", "@daily"
		c.until(hour)
		n := c.start(job)
		c.until(day - second)
		n.kill()
		c.until(day + 3*second)
		c.startAll(2, job)
		c.until(day + hour)
	}
	t.Run("is reported", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			downAtMidnight(c, schedule.Job{})
			c.wantMissed(day, day)
		})
	})
	t.Run("is caught up on", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			downAtMidnight(c, schedule.Job{CatchUp: 5})
			c.wantTicks("j", day)
			c.wantMissed(day)
		})
	})
	t.Run("is no miss within the initial delay", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			downAtMidnight(c, schedule.Job{InitialDelay: day})
			c.wantMissed(day)
		})
	})
}

func TestMissedTicksAreReportedWheneverTheNextWinnerDies(t *testing.T) {
	for _, retries := range []int{0, 1} {
		for instant := range int32(30) {
			simulate(t, func(c *cluster) {
				c.latency = 100 * ms
				job := schedule.Job{Name: "j", FixedRate: hour, Retries: retries, Task: taking(minute)}
				n := c.start(job)
				c.until(hour + 2*minute)
				c.ok(c.operator.Pause(c.Context(), "j", 90*minute))
				c.until(3*hour - second)
				n.link.dieIn.Store(instant + 1)
				c.until(3*hour + 10*second)
				n.kill()
				c.start(job)
				c.until(4*hour + 2*minute)
				if missed := c.missed(hour); !slices.Contains(missed, 2*hour) {
					c.Errorf("with %d retries and a death at instant %d, the missed ticks are %v", retries, instant, missed)
				}
			})
		}
	}
}

// The claim for the next tick leaves while the dead node's lock is live, and would
// land when it has run out.
func TestAClaimDoesNotWipeOutARunThatWroteNothing(t *testing.T) {
	for _, catchUp := range []int{0, 1} {
		simulate(t, func(c *cluster) {
			const lease = minute + 200*ms
			c.latency = 300 * ms
			c.start(schedule.Job{Name: "j", FixedRate: minute, AtMostFor: lease, CatchUp: catchUp})
			c.until(minute)
			tick := c.epoch.Add(minute)
			must(c.store.Acquire(c.Context(), shedlock.Claim{Name: "j", Owner: "dead:1:id" + runs.Mark(runs.At(tick)), For: lease, Tick: tick}))
			c.until(3*minute + 10*second)
			c.wantEvents(schedule.EventGivenUp, minute)
			if last := c.last("j"); last.tick != 3*minute {
				c.Errorf("the last run was for %v", last.tick)
			}
		})
	}
}
