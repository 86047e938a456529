package runs

import (
	"testing"
	"time"
)

func TestClockFollowsTheStore(t *testing.T) {
	var c Clock
	start := time.Now()
	after := func(d time.Duration) time.Time { return start.Add(d) }
	want := func(when string, now, store time.Duration, stale bool) {
		t.Helper()
		if got := c.At(after(now)); got != At(after(store)) || c.Stale(after(now)) != stale {
			t.Errorf("%s: off by %v, stale: %t", when, got.Time().Sub(after(store)), c.Stale(after(now)))
		}
	}
	c.Observe(time.Time{}, start, start)
	want("on a store without a clock", time.Hour, time.Hour, false)
	c.Observe(after(100*time.Millisecond), start, start)
	want("on a store that is nearly in step", time.Hour, time.Hour, false)
	c.Observe(after(time.Minute), start, start)
	want("on a store that is ahead", time.Hour, time.Hour+time.Minute, false)
	c.Observe(after(time.Minute), start, after(4*time.Second))
	want("after a slow reply", time.Hour, time.Hour+time.Minute, false)

	// No test can step the time of day, so the reading is given another.
	c.latest.Load().wall = start.Round(0).Add(-3 * time.Minute)
	want("after a step", time.Hour, time.Hour+time.Minute, true)
	c.Observe(after(9*time.Hour), after(time.Hour), after(time.Hour))
	want("after a suspension and a reading", time.Hour, 9*time.Hour, false)
}
