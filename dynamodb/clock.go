package dynamodb

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
)

const (
	// tolerance is how far the clocks of the servers that answer may differ.
	tolerance = 100 * time.Millisecond
	// Two clocks are taken to drift apart by at most one part in drift, which is
	// the fastest that NTP slews one.
	drift = 2000
	// sampleLife is how long the service's time is extrapolated without a reply.
	sampleLife = 5 * time.Minute
)

// A span bounds the service's time at a moment of the node's monotonic clock.
type span struct{ earliest, latest, moment time.Time }

// at carries the bounds over to another moment.
func (s span) at(moment time.Time) span {
	d := moment.Sub(s.moment)
	doubt := d.Abs() / drift
	return span{s.earliest.Add(d - doubt), s.latest.Add(d + doubt), moment}
}

// likely returns the node's own time if that is within the bounds, as it is
// then the better guess, or else the nearer bound.
func (s span) likely() time.Time {
	return earlier(later(s.moment.Round(0), s.earliest), s.latest)
}

// agreed returns the bounds that any node has after one more reply, so that a
// lock which is reported as free can be taken by all.
func (s span) agreed() span { return span{s.earliest.Truncate(time.Second), s.latest, s.moment} }

// A clock follows the service's. Each reply bounds the time to a second and a
// round trip, and replies at different points of a second narrow that.
type clock struct {
	mu     sync.Mutex
	bounds span
}

// observe takes in a Date header, which was written between sent and received.
func (c *clock) observe(date, sent, received time.Time) {
	fresh := span{date, date.Add(time.Second + received.Sub(sent) + tolerance), received}
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.bounds.at(received)
	both := span{later(old.earliest, fresh.earliest), earlier(old.latest, fresh.latest), received}
	// Bounds that contradict each other mean that one of the clocks has jumped.
	if c.bounds.moment.IsZero() || both.earliest.After(both.latest) {
		both = fresh
	}
	c.bounds = both
}

// read returns the bounds at the node's time now, if it has any that are recent.
func (c *clock) read(now time.Time) (span, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	age := now.Sub(c.bounds.moment)
	// The monotonic clock stands still while the machine sleeps.
	slept := now.Round(0).Sub(c.bounds.moment.Round(0)) - age
	if age > sampleLife || slept > time.Second {
		return span{}, false
	}
	s := c.bounds.at(now)
	return span{s.earliest.Truncate(time.Millisecond), s.latest.Truncate(time.Millisecond).Add(time.Millisecond), now}, true
}

// now returns the service's time, after a read of the named lock if need be.
func (p *Provider) now(ctx context.Context, name string) (span, error) {
	s, ok := p.clock.read(time.Now())
	if ok {
		return s, nil
	}
	if _, err := p.fetch(ctx, name); err != nil {
		return s, err
	}
	if s, ok = p.clock.read(time.Now()); !ok {
		return s, errors.New("the replies have no Date header, so the time is unknown; let any proxy pass it on")
	}
	return s, nil
}

var errClockJumped = shedlock.Transient(errors.New("DynamoDB's clock jumped ahead of this node's during the call"))

// outran reports whether the service's clock turns out to have been beyond
// the bounds that a write used, as after a virtual machine was frozen.
func (c *clock) outran(used span) bool {
	s, ok := c.read(used.moment)
	return ok && s.earliest.After(used.latest)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
