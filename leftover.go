package shedlock

import (
	"context"
	"errors"
	"time"

	"github.com/shedlock-go/shedlock/internal/wallclock"
)

const (
	// maxLeftovers bounds the memory that a long outage can take. Locks beyond
	// it are left to expire.
	maxLeftovers = 10_000
	// abandonWait is how long a caller waits for its claim to be abandoned: long
	// enough on a working store, should the process be about to exit.
	abandonWait    = 500 * time.Millisecond
	firstSweepWait = 250 * time.Millisecond
	lastSweepWait  = 5 * time.Second
)

// A leftover is a lock that the store may hold for nobody. It is released in
// the background until that succeeds or it has expired anyway, so that a brief
// outage does not block a job for the lock's whole length.
type leftover struct {
	e       *Executor
	release Release
	// made is when the release was first sent, and expires when the lock ends unaided.
	made, expires time.Time
	// inTransit is set while the claim could still land after its release.
	inTransit bool
	wait      time.Duration
}

// abandon undoes a claim of length d that will start no task, once inFlight, if
// not nil, is closed. If wait is set it gives that a moment before it returns.
func (e *Executor) abandon(ctx context.Context, g Grant, d time.Duration, inFlight <-chan struct{}, wait bool) {
	now := time.Now()
	o := &leftover{e: e, release: Release{Grant: g, Abandon: true}, made: now, expires: now.Add(d), inTransit: g.Token == 0}
	// A grant that is known to be ours is given back however many others wait.
	if o.inTransit && e.leftovers.Load() >= maxLeftovers {
		return
	}
	e.leftovers.Add(1)
	ctx = context.WithoutCancel(ctx)
	tried := make(chan struct{})
	go func() {
		defer close(tried)
		if inFlight != nil {
			<-inFlight
		}
		o.sweep(ctx)
	}()
	if wait {
		wallclock.Wait(tried, min(abandonWait, e.timeout))
	}
}

// releaseLater takes over a release that failed.
func (e *Executor) releaseLater(r Release, made, expires time.Time) {
	if e.leftovers.Load() < maxLeftovers {
		e.leftovers.Add(1)
		o := &leftover{e: e, release: r, made: made, expires: expires}
		o.later()
	}
}

func (o *leftover) sweep(ctx context.Context) {
	now := time.Now()
	// There may be thousands, so each is content with a second try, in case the
	// first finds a dead connection.
	releases := *o.e.releases
	releases.tries = 2
	err := releases.call(ctx, now, ageRelease(o.release, now.Sub(o.made))).err
	switch {
	case errors.Is(err, ErrLost) && o.inTransit:
		o.inTransit = false
		o.later()
	case isTransient(err) && now.Before(o.expires):
		o.later()
	default:
		o.e.leftovers.Add(-1)
	}
}

func (o *leftover) later() {
	o.wait = min(max(2*o.wait, firstSweepWait), lastSweepWait)
	// The more there are, the longer each waits, which bounds the rate of all.
	crowding := time.Duration(o.e.leftovers.Load()) * time.Millisecond
	time.AfterFunc(o.wait+crowding, func() { o.sweep(context.Background()) })
}
