package shedlock

import (
	"sync"
	"time"

	"github.com/shedlock-go/shedlock/internal/runs"
	"github.com/shedlock-go/shedlock/internal/wallclock"
)

const (
	// maxYield is the longest that a run's writes wait for other jobs' claims.
	maxYield = time.Second
	// maxStartDelay is how long other nodes are given for their claims.
	maxStartDelay = 250 * time.Millisecond
)

// startDelay returns how long the write of a run's start waits. Until then the
// lock's owner shows that a scheduled tick is running, or was interrupted.
func (a *attempt) startDelay() time.Duration {
	if a.job.Next == nil || !a.request.Ticked || a.request.Manual || a.run.Unreported != 0 {
		return 0
	}
	return min(maxStartDelay, a.room()/4)
}

// room returns the time until the lock ends, or the job's period if that is less.
func (a *attempt) room() time.Duration {
	room := time.Until(a.lock.Deadline())
	if a.job.Next != nil {
		room = min(room, a.job.Next(a.request.Tick).Sub(a.request.Tick))
	}
	return room
}

// yield lets the claims of other jobs go first, for a small part of the time
// until the lock ends or the next tick is due. Recording a run costs more than
// claiming it, and would otherwise delay the last of many jobs that are due together.
func (a *attempt) yield() {
	select {
	case <-a.otherClaims:
		return
	default:
	}
	if a.otherClaims != nil {
		wallclock.Wait(a.otherClaims, min(maxYield, a.room()/4)-time.Since(a.started))
	}
}

// claimsInFlight counts an executor's unanswered claims for each tick.
type claimsInFlight struct {
	mu     sync.Mutex
	byTick map[runs.Time]*tickClaims
}

type tickClaims struct {
	count    int
	answered chan struct{}
}

// add counts a claim, and returns a channel that is closed when none is left for the tick.
func (c *claimsInFlight) add(tick runs.Time) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byTick == nil {
		c.byTick = make(map[runs.Time]*tickClaims)
	}
	claims := c.byTick[tick]
	if claims == nil {
		claims = &tickClaims{answered: make(chan struct{})}
		c.byTick[tick] = claims
	}
	claims.count++
	return claims.answered
}

func (c *claimsInFlight) done(tick runs.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	claims := c.byTick[tick]
	if claims.count--; claims.count == 0 {
		close(claims.answered)
		delete(c.byTick, tick)
	}
}
