package schedule_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

func (n *node) replace(list ...schedule.Job) error {
	list = slices.Clone(list)
	for i, j := range list {
		list[i] = n.watched(j)
	}
	return n.Replace(list)
}

// eachWayToChange runs test with a restart, and with Replace, as the way to change a job.
func eachWayToChange(t *testing.T, test func(c *cluster, change func(*node, schedule.Job))) {
	t.Run("restart", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			test(c, func(n *node, j schedule.Job) { c.ok(n.stop()); c.start(j) })
		})
	})
	t.Run("replace", func(t *testing.T) {
		simulate(t, func(c *cluster) { test(c, func(n *node, j schedule.Job) { c.ok(n.replace(j)) }) })
	})
}

func TestAChangedScheduleHasMissedNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		to     schedule.Job
		next   time.Duration
		noRuns bool
	}{
		"hour":           {to: schedule.Job{Cron: "0 3 * * *", CatchUp: 1}, next: day + 3*hour},
		"hour, no table": {to: schedule.Job{Cron: "0 3 * * *", CatchUp: 1}, next: day + 3*hour, noRuns: true},
		"zone":           {to: schedule.Job{Cron: "0 2 * * *", Zone: time.FixedZone("west", -5*60*60), CatchUp: 1}, next: day + 7*hour},
		"more often":     {to: schedule.Job{FixedRate: 2 * second}, next: 13*hour + 2*second},
		"local":          {to: schedule.Job{FixedRate: 2 * second, CatchUp: 100, Local: true}, next: 13*hour + 2*second},
		"with catch-up":  {to: schedule.Job{FixedRate: 2 * second, CatchUp: 100}, next: 13*hour + 2*second},
	} {
		t.Run(name, func(t *testing.T) {
			eachWayToChange(t, func(c *cluster, change func(*node, schedule.Job)) {
				c.noRuns, tc.to.Name = tc.noRuns, "j"
				n := c.start(schedule.Job{Name: "j", Cron: "0 2 * * *", CatchUp: 1, Local: tc.to.Local})
				c.until(13*hour + second)
				change(n, tc.to)
				c.until(tc.next + second)
				c.wantStarts("j", 2*hour, tc.next)
				c.wantEvents(schedule.EventMissed)
			})
		})
	}
}

func TestAChangedScheduleOwesWhatCameAfterTheChange(t *testing.T) {
	simulate(t, func(c *cluster) {
		n := c.start(schedule.Job{Name: "j", Cron: "0 2 * * *"})
		c.until(13 * hour)
		changed := schedule.Job{Name: "j", Cron: "0 3 * * *", CatchUp: 5}
		c.ok(n.replace(changed))
		c.until(14 * hour)
		n.kill()
		c.until(day + 4*hour)
		c.start(changed)
		c.until(day + 5*hour)
		c.wantTicks("j", 2*hour, day+3*hour)
	})
}

func TestAChangedDelayCountsFromTheLastEnd(t *testing.T) {
	for name, tc := range map[string]struct{ from, to, next time.Duration }{
		"shorter, and over":     {day, 5 * minute, 10 * minute},
		"shorter, and not over": {day, hour, hour + minute},
		"longer":                {20 * minute, hour, hour + minute},
	} {
		t.Run(name, func(t *testing.T) {
			eachWayToChange(t, func(c *cluster, change func(*node, schedule.Job)) {
				n := c.start(schedule.Job{Name: "j", FixedDelay: tc.from, Task: taking(minute)})
				c.until(10 * minute)
				change(n, schedule.Job{Name: "j", FixedDelay: tc.to, Task: taking(minute)})
				c.until(tc.next + 2*minute)
				c.wantStarts("j", 0, tc.next)
			})
		})
	}
	t.Run("during a run", func(t *testing.T) {
		for _, otherNode := range []bool{false, true} {
			simulate(t, func(c *cluster) {
				n := c.start(schedule.Job{Name: "j", FixedDelay: day, Task: taking(10 * second)})
				c.until(second)
				if changed := (schedule.Job{Name: "j", FixedDelay: 2 * second, Task: taking(hour)}); otherNode {
					c.start(changed)
				} else {
					c.ok(n.replace(changed))
				}
				c.until(15 * second)
				if runs := c.runsOf("j"); len(runs) != 2 || runs[1].start < 12*second {
					c.Errorf("runs = %+v", runs)
				}
			})
		}
	})
}

func TestDowntimeIsReportedWhenANodeStarts(t *testing.T) {
	simulate(t, func(c *cluster) {
		job := schedule.Job{Name: "j", Cron: "0 6 * * *"}
		n := c.start(job)
		c.until(day + 6*hour - 2*second)
		c.ok(n.stop())
		c.until(day + 6*hour + second)
		c.startAll(3, job)
		c.until(day + 6*hour + 3*second)
		c.wantMissed(day, day+6*hour)
		c.start(job)
		c.until(2*day + 7*hour)
		c.wantMissed(day, day+6*hour)
	})
}

func TestReplaceLosesAndRepeatsNoTick(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.latency = 20 * ms
		kept := jobs{
			{Name: "rate", FixedRate: second, Jitter: 300 * ms, InitialDelay: 500 * ms, Task: taking(300 * ms)},
			{Name: "catch-up", FixedRate: second, CatchUp: 1, Task: taking(300 * ms)},
			{Name: "local", FixedRate: second, Local: true, Task: taking(300 * ms)},
			{Name: "long", FixedDelay: hour, Task: taking(15 * second)},
		}
		n := c.start(append(kept, schedule.Job{Name: "dropped", FixedRate: second})...)
		c.until(1500 * ms)
		for i := range 100 {
			c.until(1500*ms + time.Duration(i)*125*ms)
			c.ok(n.replace(append(kept, schedule.Job{Name: "added", FixedRate: 5 * second})...))
		}
		for _, bad := range []schedule.Job{{Name: "bad", Cron: "never"}, {Name: "rate", FixedRate: hour}} {
			if err := n.replace(kept[0], bad); !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), bad.Name) {
				c.Errorf("Replace with %+v = %v", bad, err)
			}
		}
		c.until(16900 * ms)
		for _, name := range []string{"rate", "catch-up", "local"} {
			c.wantTicks(name, series(second, second, 16)...)
		}
		c.wantTicks("dropped", second)
		c.wantTicks("added", 5*second, 10*second, 15*second)
		if runs := c.runsOf("long"); len(runs) != 1 || !runs[0].done {
			c.Errorf("the run in progress: %+v", runs)
		}
	})
}

func TestReplaceChangesTheKindOfAJob(t *testing.T) {
	kinds := jobs{
		{FixedRate: second}, {FixedDelay: second}, {FixedRate: second, CatchUp: 1}, {FixedRate: second, Overlap: 2},
		{FixedRate: second, Local: true}, {FixedDelay: second, Local: true}, {Cron: schedule.Disabled},
	}
	for _, from := range kinds {
		for _, to := range kinds {
			simulate(t, func(c *cluster) {
				from.Name, to.Name, from.Task = "j", "j", taking(700*ms)
				n := c.start(from)
				c.until(2200 * ms)
				c.ok(n.replace(to))
				before := len(c.runsOf("j"))
				c.until(8200 * ms)
				if after := len(c.runsOf("j")) - before; to.Cron == "" && (after < 4 || after > 6) || to.Cron != "" && after > 0 {
					c.Errorf("%d runs in 6 s after a change from %+v to %+v", after, from, to)
				}
			})
		}
	}
}

func TestANameThatIsTooLongIsReportedOnce(t *testing.T) {
	for _, job := range (jobs{{FixedRate: second}, {FixedDelay: second}, {FixedRate: second, CatchUp: 1}}) {
		simulate(t, func(c *cluster) {
			job.Name = strings.Repeat("n", 65)
			n := c.start(job)
			c.until(10 * minute)
			if errs := c.eventsOf(schedule.EventStoreError); len(errs) != 1 || n.link.claims.Load() != 1 || !errors.Is(n.Jobs()[0].LastErr, shedlock.ErrConfig) {
				c.Errorf("%d claims and %d reports, want one of each", n.link.claims.Load(), len(errs))
			}
		})
	}
}

// blockedWriter is a pipe that nobody reads.
type blockedWriter chan struct{}

func (w blockedWriter) Write(p []byte) (int, error) {
	<-w
	return len(p), nil
}

func TestABlockedLogStopsNothing(t *testing.T) {
	simulate(t, func(c *cluster) {
		pipe := make(blockedWriter)
		defer close(pipe)
		log := slog.New(slog.NewTextHandler(pipe, &slog.HandlerOptions{Level: slog.LevelDebug}))
		n := c.node(jobs{{Name: "j", FixedRate: second, Task: failing(1)}}, schedule.WithLogger(log)).start()
		c.until(3500 * ms)
		c.wantStarts("j", second, 2*second, 3*second)
		if c.ok(n.stop()); c.now() > 5*second {
			c.Errorf("the shutdown ended at %v", c.now())
		}
	})
}

func TestAnOutageIsLoggedForAJobThatReadsBeforeItClaims(t *testing.T) {
	simulate(t, func(c *cluster) {
		var log strings.Builder
		n := c.node(jobs{{Name: "j", FixedRate: hour, Retries: 1}}, schedule.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))).start()
		c.until(hour - second)
		n.link.set(broken)
		c.until(hour + minute)
		if c.ok(n.stop()); !strings.Contains(log.String(), `WARN msg="schedule: store error"`) {
			c.Errorf("the log has:\n%s", &log)
		}
	})
}

func TestTickUnderAnExecutor(t *testing.T) {
	simulate(t, func(c *cluster) {
		_, err := c.operator.Run(c.Context(), shedlock.Config{Name: "outer", Tick: c.epoch}, func(ctx context.Context) error {
			_, err := c.operator.Run(ctx, shedlock.Config{Name: "inner"}, func(inner context.Context) error {
				if !schedule.Tick(ctx).Equal(c.epoch) || !schedule.Tick(inner).Equal(c.epoch) {
					c.Errorf("ticks %v and %v, want the outer lock's", schedule.Tick(ctx), schedule.Tick(inner))
				}
				return nil
			})
			return err
		})
		c.ok(err)
	})
}
