package schedule_test

import (
	"slices"
	"testing"

	"github.com/shedlock-go/shedlock/schedule"
)

func TestTheCostOfRecording(t *testing.T) {
	t.Run("no round trip before a task without retries", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			c.latency = 50 * ms
			c.startAll(2, schedule.Job{Name: "j", FixedRate: minute, Task: taking(second)})
			c.until(3*minute + second)
			c.wantStarts("j", series(minute+100*ms, minute, 3)...)
		})
	})
	t.Run("nothing is written until the tick's claims are answered", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			n := c.node(nil)
			n.add(schedule.Job{Name: "quick", FixedRate: minute})
			n.add(schedule.Job{Name: "slow", FixedRate: minute})
			n.link.delayClaimOf, n.link.latency = "slow", ms
			n.start()
			c.until(minute - second)
			n.link.takeCalls()
			c.until(minute + 100*ms)
			c.wantTicks("quick", minute)
			if calls := n.link.takeCalls(); slices.Contains(calls, "read") {
				c.Errorf("calls while a claim is on its way: %q", calls)
			}
		})
	})
	t.Run("a node that waits asks about once a lease, in batches", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			c.batchSize, c.latency = 1000, ms
			var many jobs
			for i := range 100 {
				many = append(many, schedule.Job{Name: jobName(i), FixedRate: hour, Retries: 1, Task: taking(30 * minute)})
			}
			c.start(many...)
			c.until(hour + minute)
			waiting := c.start(many...)
			c.until(hour + 2*minute)
			waiting.link.takeCalls()
			c.until(hour + 12*minute)
			calls := slices.DeleteFunc(waiting.link.takeCalls(), func(op string) bool { return op == "handover" })
			// One by one it would be 2,000 at the least.
			if len(calls) < 20 || len(calls) > 200 {
				c.Errorf("%d round trips in ten leases", len(calls))
			}
		})
	})
}
