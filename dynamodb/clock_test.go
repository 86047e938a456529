package dynamodb

import (
	"math/rand/v2"
	"testing"
	"time"
)

// The node's clock is off by any amount and runs at a slightly wrong rate. The
// servers' clocks lag the true time by up to the tolerance.
func TestClockBoundsHold(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for range 200 {
		offset, rate := upTo(48*time.Hour)-24*time.Hour, 1+(random.Float64()-0.5)*1.9/drift
		node := func(elapsed time.Duration) time.Time { return start.Add(offset + time.Duration(float64(elapsed)*rate)) }
		pause := []time.Duration{10 * time.Millisecond, 3 * time.Second, sampleLife - time.Second}[random.IntN(3)]
		var c clock
		var elapsed time.Duration
		for range 100 {
			sent := elapsed
			elapsed += upTo(50 * time.Millisecond)
			date := start.Add(elapsed - upTo(tolerance)).Truncate(time.Second)
			elapsed += upTo(50 * time.Millisecond)
			c.observe(date, node(sent), node(elapsed))

			elapsed += upTo(pause)
			s, ok := c.read(node(elapsed))
			truth := start.Add(elapsed)
			if !ok || truth.Before(s.earliest) || truth.After(s.latest) || s.latest.Sub(s.earliest) > new(Provider).Traits().Slack/2+2*time.Millisecond {
				t.Fatalf("at %v the bounds are %+v", truth, s)
			}
		}
		if _, ok := c.read(node(elapsed + sampleLife + time.Second)); ok {
			t.Fatal("an old reading is still used")
		}
	}
}
