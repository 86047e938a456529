package schedule_test

import (
	"slices"
	"testing"
	"time"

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

func TestEachNodeStartsAtAJobOfItsOwn(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.batchSize, c.latency = 2, ms
		var many jobs
		for i := range 30 {
			many = append(many, schedule.Job{Name: jobName(i), FixedRate: minute})
		}
		wins := map[*node]int{}
		for range 3 {
			// Each is a little behind the one before, and would lose every race in the same order.
			c.latency += 100 * time.Microsecond
			c.start(many...)
		}
		c.until(100*minute + 10*second)
		for _, r := range c.runs {
			wins[r.node]++
		}
		// The nodes get about 45, 32 and 23 in a hundred; the bounds leave room for chance.
		for _, n := range wins {
			if len(wins) != 3 || n < len(c.runs)/8 || n > len(c.runs)*3/5 {
				c.Errorf("%d nodes won, one of them %d of %d", len(wins), n, len(c.runs))
			}
		}
	})
}
