// Package ownprovider shows a provider for a store that ShedLock does not know.
// Any store that can replace a value on condition of its version will do. The
// test beside it runs the conformance suite:
//
//	go test ./examples/ownprovider
package ownprovider

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock"
)

// Client stands for your store's client.
type Client interface {
	// Get returns a key's value, its version and the store's clock. A key that is
	// not there has version zero.
	Get(ctx context.Context, key string) (value []byte, version int64, now time.Time, err error)
	// Swap writes the value if the key still has the version.
	Swap(ctx context.Context, key string, value []byte, version int64) (swapped bool, err error)
}

// Provider is a [shedlock.Provider] over a Client.
type Provider struct{ Client Client }

// An entry is the stored form of a lock.
type entry struct {
	Owner        string
	Since, Until time.Time
	Token        int64
	// PreviousTick is LastTick as Owner found it.
	LastTick, PreviousTick time.Time
}

func (e *entry) heldBy(owner string, now time.Time) bool {
	return e.Owner == owner && now.Before(e.Until)
}

func (e *entry) record(name string, now time.Time) shedlock.Record {
	left := max(0, e.Until.Sub(now))
	return shedlock.Record{Name: name, Held: left > 0, Owner: e.Owner, Since: e.Since, Left: left, Token: e.Token, LastTick: e.LastTick, Now: now}
}

// update makes one atomic decision: it stores what decide made of the entry, if
// that returns true, and decides again if someone else wrote in between.
func (p Provider) update(ctx context.Context, name string, decide func(e *entry, now time.Time) (write bool)) error {
	for {
		value, version, now, err := p.Client.Get(ctx, name)
		if err != nil {
			return err
		}
		var e entry
		if version != 0 {
			if err := json.Unmarshal(value, &e); err != nil {
				return fmt.Errorf("the record of %q is not a lock: %w", name, err)
			}
		}
		if !decide(&e, now) {
			return nil
		}
		if value, err = json.Marshal(e); err != nil {
			return err
		}
		if swapped, err := p.Client.Swap(ctx, name, value, version); swapped || err != nil {
			return err
		}
	}
}

// updateOwn is update for a holder; decide returns false if the lock is lost.
func (p Provider) updateOwn(ctx context.Context, name string, decide func(e *entry, now time.Time) bool) error {
	own := false
	err := p.update(ctx, name, func(e *entry, now time.Time) bool {
		own = decide(e, now)
		return own
	})
	if err == nil && !own {
		return shedlock.ErrLost
	}
	return err
}

// Acquire implements [shedlock.Provider].
func (p Provider) Acquire(ctx context.Context, c shedlock.Claim) (a shedlock.Answer, err error) {
	err = p.update(ctx, c.Name, func(e *entry, now time.Time) bool {
		if e.heldBy(c.Owner, now) {
			a = shedlock.Answer{Verdict: shedlock.Granted, Token: e.Token, LastTick: e.PreviousTick}
			return false
		}
		if a = c.Judge(e.record(c.Name, now)); a.Verdict != shedlock.Granted {
			return false
		}
		e.Owner, e.Since, e.Until, e.Token, e.PreviousTick = c.Owner, now, now.Add(c.For), a.Token, e.LastTick
		if !c.Tick.IsZero() {
			e.LastTick = c.Tick
		}
		return true
	})
	return a, err
}

// Extend implements [shedlock.Provider].
func (p Provider) Extend(ctx context.Context, x shedlock.Extension) error {
	return p.updateOwn(ctx, x.Name, func(e *entry, now time.Time) bool {
		own := e.heldBy(x.Owner, now)
		e.Until = now.Add(max(x.For, e.Until.Sub(now)))
		return own
	})
}

// Release implements [shedlock.Provider].
func (p Provider) Release(ctx context.Context, r shedlock.Release) error {
	return p.updateOwn(ctx, r.Name, func(e *entry, now time.Time) bool {
		own := e.heldBy(r.Owner, now)
		if r.Abandon {
			own, e.LastTick = e.Owner == r.Owner, e.PreviousTick
		}
		e.Until = now.Add(r.Hold)
		return own
	})
}

// Inspect implements [shedlock.Provider].
func (p Provider) Inspect(ctx context.Context, name string) (r shedlock.Record, err error) {
	err = p.update(ctx, name, func(e *entry, now time.Time) bool {
		r = e.record(name, now)
		return false
	})
	return r, err
}

// Traits implements [shedlock.Provider]: this store lacks nothing.
func (Provider) Traits() shedlock.Traits { return shedlock.Traits{} }
