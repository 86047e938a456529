package schedule_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

type jobs = []schedule.Job

func TestLateNodesDoNotRepeatATick(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.traits.NoClock = true
		c.until(50 * second)
		for _, late := range []time.Duration{0, 2 * second, 40 * second} {
			c.node(jobs{{Name: "j", Cron: "0 * * * * *"}}).offBy(-late).start()
		}
		c.until(10*minute + 50*second)
		c.wantTicks("j", series(minute, minute, 10)...)
		c.wantStarts("j", series(minute, minute, 10)...)
		if skips := c.eventsOf(schedule.EventSkip); len(skips) != 20 || !errors.Is(skips[0].Err, shedlock.ErrTickDone) {
			c.Errorf("skips = %v, want two for each tick", skips)
		}
	})
}

func TestFixedRateSurvivesRestarts(t *testing.T) {
	simulate(t, func(c *cluster) {
		job := schedule.Job{Name: "j", FixedRate: 10 * second}
		var nodes []*node
		for _, at := range []time.Duration{0, 3 * second, 7 * second} {
			c.until(at)
			nodes = append(nodes, c.start(job))
		}
		for i, n := range nodes {
			c.until(time.Duration(i+1) * 27 * second)
			_ = n.stop()
			c.start(job)
		}
		c.until(100 * second)
		c.wantStarts("j", series(10*second, 10*second, 10)...)
	})
}

func TestOverrun(t *testing.T) {
	for name, tc := range map[string]struct {
		catchUp               int
		starts, ticks, missed []time.Duration
	}{
		"skip":     {0, series(3*second, 6*second, 3), series(3*second, 6*second, 3), series(6*second, 6*second, 2)},
		"latest":   {1, series(3*second, 4*second, 4), []time.Duration{3 * second, 6 * second, 9 * second, 15 * second}, []time.Duration{12 * second}},
		"in order": {10, series(3*second, 4*second, 4), series(3*second, 3*second, 4), nil},
	} {
		for _, local := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				simulate(t, func(c *cluster) {
					job := schedule.Job{Name: "j", Cron: "0/3 * * * * *", Task: taking(4 * second), CatchUp: tc.catchUp, Local: local}
					if c.start(job); !local {
						c.start(job)
					}
					c.until(16 * second)
					c.wantStarts("j", tc.starts...)
					c.wantTicks("j", tc.ticks...)
					c.wantMissed(3*second, tc.missed...)
				})
			})
		}
	}
}

func TestHoldAsLongAsThePeriod(t *testing.T) {
	simulate(t, func(c *cluster) {
		job := schedule.Job{Name: "j", Cron: "0/15 * * * * *", AtLeastFor: 15 * second, AtMostFor: 15 * second, Task: taking(ms)}
		if err := c.node(nil).Add(job); !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), "use at most 13.5s") {
			c.Fatalf("Add = %v, want advice", err)
		}
		job.AtLeastFor = 13500 * ms
		c.start(job)
		c.start(job)
		c.until(5 * minute)
		c.wantStarts("j", series(15*second, 15*second, 20)...)
	})
}

func TestDowntime(t *testing.T) {
	for catchUp, caught := range map[int][]time.Duration{0: nil, 1: {3*day + 6*hour}, 2: {2*day + 6*hour, 3*day + 6*hour}} {
		simulate(t, func(c *cluster) {
			job := schedule.Job{Name: "j", Cron: "0 6 * * *", CatchUp: catchUp}
			n := c.start(job)
			c.until(7 * hour)
			c.wantTicks("j", 6*hour) // Yesterday's tick is not owed to a new job.
			_ = n.stop()
			c.until(3*day + 9*hour)
			for range 3 {
				c.start(job)
			}
			c.until(3*day + 9*hour + minute)
			c.wantTicks("j", append([]time.Duration{6 * hour}, caught...)...)
			c.until(4*day + 7*hour)
			c.wantMissed(day, series(day+6*hour, day, 3-catchUp)...)
			c.wantAccounted("j", day)
		})
	}
}

func TestCatchUpOutlivesTheHolder(t *testing.T) {
	simulate(t, func(c *cluster) {
		job := schedule.Job{Name: "j", FixedRate: hour, CatchUp: 1, Task: taking(2 * hour)}
		a := c.start(job)
		c.until(90 * minute)
		c.start(job)
		c.until(130 * minute)
		a.kill()
		c.until(132 * minute)
		c.wantTicks("j", hour, 2*hour)
	})
}

func TestFixedDelay(t *testing.T) {
	simulate(t, func(c *cluster) {
		job := schedule.Job{Name: "j", FixedDelay: minute, AtMostFor: hour, Task: taking(7 * second)}
		c.start(job)
		c.until(3 * second)
		c.start(job)
		c.until(150 * second)
		c.runsOf("j")[2].node.kill()
		c.until(6 * minute)
		c.wantStarts("j", series(0, 67*second, 6)...)
	})
}

func TestFixedDelayOnWholeSeconds(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.traits.Slack = second
		job := schedule.Job{Name: "j", FixedDelay: 10500 * ms, Task: taking(second)}
		a := c.start(job)
		c.start(job)
		c.until(2 * minute)
		runs := c.runsOf("j")
		for i := 1; i < len(runs); i++ {
			if delay := runs[i].start - runs[i-1].start - second; delay < job.FixedDelay || delay > job.FixedDelay+2*second {
				c.Errorf("run %d came %v after the last finish", i, delay)
			}
		}
		if claims := int(a.link.claims.Load()); len(runs) < 9 || claims > 10*len(runs) {
			c.Errorf("%d runs and %d claims by one node", len(runs), claims)
		}
	})
}

func TestStoreWithoutTicks(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.traits.NoTicks = true
		job := schedule.Job{Name: "j", Cron: "* * * * *", Task: taking(ms)}
		if err := c.node(nil).Add(job); !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), "AtLeastFor") {
			c.Fatalf("Add = %v, want advice", err)
		}
		job.AtLeastFor = 20 * second
		for _, bad := range []func(*schedule.Job){func(j *schedule.Job) { j.CatchUp = 1 }, func(j *schedule.Job) { j.Overlap = 2 }} {
			j := job
			if bad(&j); !errors.Is(c.node(nil).Add(j), shedlock.ErrConfig) {
				c.Errorf("Add(%+v) gave no ErrConfig", j)
			}
		}
		delay := schedule.Job{Name: "delay", FixedDelay: minute, Task: taking(second)}
		c.start(job, delay)
		// This node is back only after the hold, and must not then repeat the tick.
		b := c.start(job, delay)
		b.link.set(broken)
		c.until(minute + 22*second)
		b.link.set(healthy)
		c.until(3 * minute)
		c.wantTicks("j", minute, 2*minute, 3*minute)
		c.wantStarts("delay", 0, 61*second, 122*second)
	})
}

func TestOverlap(t *testing.T) {
	simulate(t, func(c *cluster) {
		job := schedule.Job{Name: "j", FixedRate: 3 * second, Overlap: 3, Task: func(ctx context.Context) error {
			if l, _ := shedlock.FromContext(ctx); !l.Tick().Equal(schedule.Tick(ctx)) {
				c.Errorf("the lock's tick is %v", l.Tick())
			}
			return errors.Join(taking(7*second)(ctx), shedlock.AssertLocked(ctx))
		}}
		for range 3 {
			c.start(job)
		}
		c.until(5 * minute)
		c.wantStarts("j", series(3*second, 3*second, 100)...)
		records := 0
		for _, err := range shedlock.New(c.store).List(c.Context(), "") {
			if err != nil {
				c.Fatal(err)
			}
			records++
		}
		if failures := c.eventsOf(schedule.EventFailure); records != 4 || len(failures) > 0 {
			c.Errorf("%d records and failures %v, want 4 and none", records, failures)
		}
		if err := shedlock.New(c.store).Pause(c.Context(), "j", 11*second); err != nil {
			c.Fatal(err)
		}
		c.until(6 * minute)
		c.wantMissed(3*second, series(5*minute+3*second, 3*second, 3)...)
	})
}

func TestOverlapIsCappedAcrossTheCluster(t *testing.T) {
	simulate(t, func(c *cluster) {
		job := schedule.Job{Name: "j", FixedRate: second, Overlap: 2, Task: taking(9500 * ms)}
		for range 3 {
			c.start(job)
		}
		c.until(22 * second)
		c.wantStarts("j", 1*second, 2*second, 11*second, 12*second, 21*second, 22*second)
		c.wantAccounted("j", second)
	})
}

func TestHungOverlapLeavesRoom(t *testing.T) {
	simulate(t, func(c *cluster) {
		hang := make(chan struct{})
		defer close(hang)
		c.node(jobs{
			{Name: "hung", FixedRate: second, Overlap: 2, AtMostFor: second, Task: func(context.Context) error { <-hang; return nil }},
			{Name: "other", FixedRate: second},
		}, schedule.WithMaxConcurrent(3)).start()
		c.until(minute)
		c.wantStarts("hung", second, 2*second)
		c.wantStarts("other", series(second, second, 60)...)
	})
}

func TestLocalJobRunsOnEveryNode(t *testing.T) {
	simulate(t, func(c *cluster) {
		job := schedule.Job{Name: "j", FixedRate: minute, Local: true, Overlap: 2, Task: func(ctx context.Context) error {
			if shedlock.AssertLocked(ctx) == nil {
				c.Error("a local job is under a lock")
			}
			return taking(150 * second)(ctx)
		}}
		a := c.start(job, schedule.Job{Name: "delay", FixedDelay: 2 * minute, Local: true, Task: taking(second)})
		c.start(job).link.set(broken)
		c.until(4 * minute)
		c.wantStarts("j", minute, minute, 2*minute, 2*minute, 4*minute, 4*minute)
		c.wantStarts("delay", 0, 121*second)
		if n := a.link.claims.Load(); n != 0 {
			c.Errorf("%d claims, want none", n)
		}
	})
}

func TestInitialDelay(t *testing.T) {
	simulate(t, func(c *cluster) {
		n := c.node(jobs{
			{Name: "rate", FixedRate: 10 * second, InitialDelay: 15 * second},
			{Name: "delay", FixedDelay: hour, InitialDelay: 15 * second},
		})
		c.until(minute)
		n.start()
		c.until(90 * second)
		c.wantStarts("rate", 80*second, 90*second)
		c.wantStarts("delay", 75*second)
	})
}

func TestJitterSpreadsTheRuns(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.traits.NoClock = true
		job := jobs{{Name: "j", FixedRate: 10 * second, Jitter: 2 * second}}
		c.until(second)
		first := c.node(job).start()
		c.node(job).offBy(-10 * ms).start()
		c.until(1005 * second)
		c.wantTicks("j", series(10*second, 10*second, 100)...)
		wins := 0
		for _, r := range c.runsOf("j") {
			if r.start < r.tick || r.start > r.tick+2*second {
				c.Errorf("tick %v started at %v", r.tick, r.start)
			}
			if r.node == first {
				wins++
			}
		}
		if wins < 10 || wins > 90 {
			c.Errorf("the first node won %d of 100", wins)
		}
	})
}

// A barrier lets no claim through until all have come.
type barrier struct {
	shedlock.Provider
	all sync.WaitGroup
}

func (b *barrier) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	b.all.Done()
	b.all.Wait()
	return b.Provider.Acquire(ctx, c)
}

func TestDueJobsReachTheStoreTogether(t *testing.T) {
	simulate(t, func(c *cluster) {
		const count = 2000
		store := &barrier{Provider: c.store}
		store.all.Add(count)
		n := &node{c: c, Scheduler: schedule.New(shedlock.New(store, shedlock.WithLogger(quiet)))}
		for i := range count {
			n.add(schedule.Job{Name: jobName(i), FixedRate: minute})
		}
		n.start()
		c.until(minute)
		if len(c.runs) != count {
			c.Errorf("%d runs, want %d", len(c.runs), count)
		}
	})
}

func TestFixedDelayTickIsTheRecordedOne(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.until(1500 * time.Microsecond)
		c.start(schedule.Job{Name: "j", FixedDelay: hour})
		c.until(minute)
		c.wantTicks("j", ms)
	})
}
