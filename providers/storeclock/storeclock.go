// Package storeclock follows a store's clock from the times that its replies
// show, so that a provider knows the store's time without asking and without
// trusting the node's time of day.
package storeclock

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock/providers/rules"
)

// MaxAge is how long a [Clock] tells the time after its latest reading.
const MaxAge = 5 * time.Minute

const (
	// Two clocks are taken to drift apart by at most one part in drift, which is
	// the fastest that NTP slews one.
	drift = 2000
	// dateTolerance is how far the clocks of servers behind one URL may differ.
	dateTolerance = 100 * time.Millisecond
)

// A Clock keeps bounds on a store's time, and moves them on by the node's
// monotonic clock. They widen by a millisecond each second, and each reading
// narrows them. A reading that contradicts them replaces them, as one of the
// clocks has then jumped.
//
// The zero value knows no time yet. A Clock is safe for concurrent use.
type Clock struct {
	mu    sync.Mutex
	known bounds
}

// bounds enclose the store's time at one moment of the node's clock.
type bounds struct{ earliest, latest, moment time.Time }

// at carries the bounds over to another moment.
func (b bounds) at(moment time.Time) bounds {
	d := moment.Sub(b.moment)
	margin := d.Abs() / drift
	return bounds{b.earliest.Add(d - margin), b.latest.Add(d + margin), moment}
}

// Observe takes in a reading of the store's clock from a reply that has just
// arrived. The request left at sent, a result of [time.Now]. The store cuts its
// readings to a multiple of resolution, such as [time.Millisecond].
func (c *Clock) Observe(reading time.Time, resolution time.Duration, sent time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reading = reading.Round(0)
	fresh := bounds{reading, reading.Add(resolution), sent}.at(time.Now())
	// The store may have read its clock as late as just now.
	fresh.earliest = reading
	if old, ok := c.at(fresh.moment); ok && !old.earliest.After(fresh.latest) && !fresh.earliest.After(old.latest) {
		fresh.earliest, fresh.latest = fresh.clamp(old.earliest), fresh.clamp(old.latest)
	}
	c.known = fresh
}

// ObserveDate is [Clock.Observe] for the Date header of an HTTP reply. It ignores
// a reply that has none. The servers that answer may differ by 100 ms.
func (c *Clock) ObserveDate(header http.Header, sent time.Time) {
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		c.Observe(date, time.Second+dateTolerance, sent)
	}
}

// Now returns the store's time. It returns false if there has been no reading
// for [MaxAge], or none since the machine last slept.
func (c *Clock) Now() (rules.Now, bool) {
	b, ok := c.current()
	if !ok {
		return rules.Now{}, false
	}
	// The node's own time of day is the best guess, if it is possible at all.
	return rules.Now{Earliest: b.earliest, Latest: b.latest, Likely: b.clamp(b.moment.Round(0)).UTC()}, true
}

// Deadline returns ctx's deadline in the store's time, for a write to carry: the
// store should refuse the write once its clock has reached that time. The result
// errs on the early side, so a write that arrives after ctx has ended is always
// refused. If one is refused while ctx is live, the store's clock has jumped or
// time is nearly up: observe the clock in the refusal, and try again.
//
// If ctx has no deadline, Deadline returns the zero time and true. Otherwise it
// returns false when [Clock.Now] does.
func (c *Clock) Deadline(ctx context.Context) (time.Time, bool) {
	deadline, limited := ctx.Deadline()
	if !limited {
		return time.Time{}, true
	}
	b, ok := c.current()
	if !ok {
		return time.Time{}, false
	}
	return b.at(deadline).earliest, true
}

func (c *Clock) current() (bounds, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.at(time.Now())
}

// at returns the bounds at the node's time now, if they are still good.
func (c *Clock) at(now time.Time) (bounds, bool) {
	age := now.Sub(c.known.moment)
	// The monotonic clock stands still while the machine sleeps.
	slept := now.Round(0).Sub(c.known.moment.Round(0)) - age
	if age > MaxAge || slept > time.Second {
		return bounds{}, false
	}
	return c.known.at(now), true
}

// clamp returns the time within the bounds that is nearest to t.
func (b bounds) clamp(t time.Time) time.Time {
	switch {
	case t.Before(b.earliest):
		return b.earliest
	case t.After(b.latest):
		return b.latest
	}
	return t
}
