package schedule_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

func TestRunNow(t *testing.T) {
	simulate(t, func(c *cluster) {
		mended := false
		job := schedule.Job{Name: "j", FixedRate: hour, AtLeastFor: 5 * minute, Retries: 3, RetryDelay: 10 * minute, Task: func(ctx context.Context) error {
			if err := taking(second)(ctx); mended {
				return err
			}
			return errGateway
		}}
		c.start(job)
		desk := c.node(jobs{job, {Name: "off", Cron: schedule.Disabled}})
		now := func(name string, tick time.Duration) error {
			if tick == 0 {
				return desk.RunNow(c.Context(), name, time.Time{})
			}
			return desk.RunNow(c.Context(), name, c.epoch.Add(tick))
		}
		c.until(hour)
		if err := now("j", 0); !errors.Is(err, shedlock.ErrHeld) {
			c.Errorf("while it runs: %v", err)
		}
		if unknown, future := now("k", 0), now("j", 2*hour); !errors.Is(unknown, shedlock.ErrConfig) || !errors.Is(future, shedlock.ErrConfig) {
			c.Errorf("an unknown job: %v; a future tick: %v", unknown, future)
		}
		c.until(hour + minute)
		if err := now("j", -hour); !errors.Is(err, errGateway) {
			c.Errorf("a failure: %v", err)
		}
		mended = true
		c.ok(now("j", 0))
		c.ok(now("off", 0))
		if r := must(c.operator.Status(c.Context(), "j")); !r.LastTick.Equal(c.epoch.Add(hour)) || !r.Waiting {
			c.Errorf("afterwards: %+v", r)
		}
		c.until(2*hour - second)
		c.wantHistory("j", "1h0m0s #1 failed", "-1h0m0s #1 failed, manual", "1h0m0s #2 succeeded, manual")
		c.wantEvents(schedule.EventGivenUp)

		c.ok(c.operator.Pause(c.Context(), "j", hour))
		if refusal, _ := errors.AsType[*shedlock.Refusal](now("j", 0)); refusal == nil || !refusal.Paused {
			c.Errorf("while it is paused: %v", refusal)
		}
	})
}

func TestRunNowOfOtherKindsOfJob(t *testing.T) {
	for _, job := range (jobs{{FixedDelay: hour}, {FixedRate: hour, Overlap: 2}, {FixedRate: hour, Local: true}, {FixedRate: hour, CatchUp: 1}}) {
		for _, noRuns := range []bool{false, job.FixedDelay == 0} {
			simulate(t, func(c *cluster) {
				job.Name, c.noRuns = "j", noRuns
				n := c.start(job)
				c.until(hour + minute)
				c.ok(n.RunNow(c.Context(), "j", time.Time{}))
				if e := c.eventsOf(schedule.EventSuccess); c.last("j").start != hour+minute || !e[len(e)-1].Manual {
					c.Errorf("%+v: events %v", job, e)
				}
				c.until(2*hour + 2*minute)
				if got := c.last("j").start; got < 2*hour || job.FixedDelay > 0 && got < 2*hour+minute {
					c.Errorf("%+v: the next run started at %v", job, got)
				}
			})
		}
	}
}

func TestCatchUpLeavesATickThatSucceededByHand(t *testing.T) {
	for _, retries := range []int{0, 2} {
		simulate(t, func(c *cluster) {
			job := schedule.Job{Name: "j", FixedRate: hour, CatchUp: 5, Retries: retries}
			n := c.start(job)
			c.until(hour + minute)
			c.ok(n.stop())
			c.until(4*hour + minute)
			c.ok(c.node([]schedule.Job{job}).RunNow(c.Context(), "j", c.epoch.Add(3*hour)))
			c.startAll(2, job)
			c.until(5*hour + minute)
			c.wantTicks("j", hour, 3*hour, 2*hour, 4*hour, 5*hour)
			c.wantMissed(hour)
			c.wantEvents(schedule.EventInterrupted)
		})
	}
}

// A run for 02:00 UTC in place of 02:00 in Berlin would leave the real tick owed.
func TestRunNowTakesOnlyATickOfTheJob(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.start(schedule.Job{Name: "j", FixedRate: hour})
		c.until(hour + 20*minute)
		changed := c.node(jobs{{Name: "j", Cron: "15 * * * *"}})
		err := changed.RunNow(c.Context(), "j", c.epoch.Add(hour+16*minute))
		if nearest := c.epoch.Add(hour + 15*minute).UTC().Format(time.RFC3339); !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), nearest) {
			c.Errorf("got %v, want an error that names %s", err, nearest)
		}
		// The history has this tick of the earlier schedule.
		c.ok(changed.RunNow(c.Context(), "j", c.epoch.Add(hour)))
		c.wantHistory("j", "1h0m0s #1 succeeded", "1h0m0s #2 succeeded, manual")
	})
}
