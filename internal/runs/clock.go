package runs

import (
	"sync/atomic"
	"time"
)

// clockTolerance is how far two clocks may differ and count as the same.
const clockTolerance = 250 * time.Millisecond

// A Clock tells the time that records go by: the store's, so that nodes agree.
// It moves the store's latest reading on by the monotonic clock, so a step of the
// node's time of day changes nothing. Until it has a reading it tells the node's.
//
// The zero value is ready, and safe for concurrent use.
type Clock struct{ latest atomic.Pointer[reading] }

// A reading is the store's time and the node's time of day at one moment.
type reading struct{ store, wall, moment time.Time }

// Observe takes in the store's time from the reply to a call that began at sent.
// Each method takes now, a result of [time.Now].
func (c *Clock) Observe(storeTime, sent, now time.Time) {
	if storeTime.IsZero() {
		return
	}
	uncertainty := now.Sub(sent) / 2
	estimate, seen := c.at(now), storeTime.Round(0).Add(uncertainty)
	if seen.Sub(estimate).Abs() > clockTolerance+uncertainty {
		estimate = seen
	}
	c.latest.Store(&reading{estimate, now.Round(0), now})
}

// At returns the store's time at now.
func (c *Clock) At(now time.Time) Time { return At(c.at(now)) }

func (c *Clock) at(now time.Time) time.Time {
	if r := c.latest.Load(); r != nil {
		return r.store.Add(now.Sub(r.moment))
	}
	return now.Round(0)
}

// Stale reports whether the node's two clocks have parted since the latest reading.
// The machine may have been suspended, which stops the monotonic one.
func (c *Clock) Stale(now time.Time) bool {
	r := c.latest.Load()
	return r != nil && (now.Sub(r.wall)-now.Sub(r.moment)).Abs() > clockTolerance
}
