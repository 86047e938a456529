package schedule_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/schedule"
)

// skewedCluster starts three nodes at different times, kills the one that runs
// the tick at 60 s, and restarts it.
func skewedCluster(c *cluster, offsets []time.Duration) {
	job := jobs{{Name: "j", Cron: "* * * * * *", KeepAlive: 3 * second, Task: taking(200 * ms)}}
	skew := map[*node]time.Duration{}
	for i, offset := range offsets {
		c.until(time.Duration(i) * 7300 * ms)
		skew[c.node(job).offBy(offset).start()] = offset
	}
	c.until(minute + 100*ms)
	runs := c.runsOf("j")
	victim := runs[len(runs)-1].node
	victim.kill()
	c.until(80500 * ms)
	c.node(job).offBy(skew[victim]).start()
	c.until(2 * minute)
}

var skews = [][]time.Duration{
	{0, 0, 0},
	{-3 * minute, 0, 3 * minute},
	{3 * minute, 0, -3 * minute},
	{0, 3 * minute, -3 * minute},
}

func TestClocksMinutesApart(t *testing.T) {
	for _, offsets := range skews {
		simulate(t, func(c *cluster) {
			skewedCluster(c, offsets)
			// Only the dead node's lease costs ticks.
			want := slices.Concat(series(second, second, 60), series(63*second, second, 58))
			c.wantTicks("j", want...)
			c.wantStarts("j", want...)
			c.wantMissed(second, 61*second, 62*second)
		})
	}
}

func TestClocksMinutesApartWithNoneInTheStore(t *testing.T) {
	for _, offsets := range skews {
		simulate(t, func(c *cluster) {
			c.traits.NoClock = true
			skewedCluster(c, offsets)
			c.wantAccounted("j", second)
		})
	}
}

func TestClockJumps(t *testing.T) {
	everyMinute := schedule.Job{Name: "j", Cron: "* * * * *"}
	t.Run("minutes", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			n := c.start(everyMinute, schedule.Job{Name: "delay", FixedDelay: 299 * second, Task: taking(second)})
			for i, offset := range []time.Duration{5 * minute, -5 * minute, 0} {
				c.until(time.Duration(i)*3*minute + 59*second)
				n.offBy(offset)
			}
			c.until(10 * minute)
			c.wantStarts("j", series(minute, minute, 10)...)
			c.wantStarts("delay", 0, 5*minute, 10*minute)
		})
	})
	t.Run("an hour forward, and corrected", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			n := c.start(everyMinute)
			c.until(70 * second)
			n.offBy(hour)
			c.until(190 * second)
			n.offBy(0)
			// The retry of a tick an hour ahead must not live to be granted.
			c.until(70 * minute)
			c.wantStarts("j", append([]time.Duration{minute}, series(4*minute, minute, 67)...)...)
			c.wantMissed(minute, 2*minute, 3*minute)
			if errs := c.eventsOf(schedule.EventStoreError); len(errs) == 0 || !strings.Contains(errs[0].Err.Error(), "ahead of the store's clock") {
				c.Errorf("store errors = %v", errs)
			}
		})
	})
	t.Run("an hour forward, with catch-up", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			n := c.start(schedule.Job{Name: "j", Cron: "* * * * *", CatchUp: 100})
			c.until(70 * second)
			n.offBy(hour)
			c.until(190 * second)
			c.wantTicks("j", minute)
			n.offBy(0)
			c.until(5 * minute)
			c.wantTicks("j", series(minute, minute, 5)...)
		})
	})
	for _, local := range []bool{false, true} {
		everyMinute.Local = local
		// The node starts an hour slow, since the store's clock cannot be moved.
		t.Run("an hour forward", func(t *testing.T) {
			simulate(t, func(c *cluster) {
				n := c.node(jobs{everyMinute}).offBy(-hour).start()
				c.until(70 * second)
				n.offBy(0)
				c.until(3 * minute)
				c.wantTicks("j", minute-hour, minute, 2*minute, 3*minute)
				c.wantAccounted("j", minute)
			})
		})
		t.Run("an hour back", func(t *testing.T) {
			simulate(t, func(c *cluster) {
				n := c.start(everyMinute)
				c.until(130 * second)
				n.offBy(-hour)
				c.until(hour + 4*minute)
				c.wantTicks("j", series(minute, minute, 4)...)
			})
		})
	}
	t.Run("back under a fixed delay", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			n := c.start(schedule.Job{Name: "j", FixedDelay: 59 * second, Task: taking(second)})
			c.until(10 * second)
			n.offBy(-hour)
			c.until(2 * minute)
			c.wantStarts("j", 0, minute, 2*minute)
		})
	})
}

func TestSleepPastADailyTick(t *testing.T) {
	simulate(t, func(c *cluster) {
		// Timers stand still in sleep, so waking looks like a jump.
		c.until(9 * hour)
		n := c.node(jobs{{Name: "j", Cron: "0 6 * * *"}}).offBy(-8 * hour).start()
		n.offBy(0)
		c.until(9*hour + minute)
		c.wantTicks("j", 6*hour)
	})
}
