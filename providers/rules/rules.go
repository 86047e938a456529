// Package rules has the rules of a lock as pure functions, for a provider that
// reads a record, decides in Go, and writes on condition that the record is
// still as it was read. Package cas is that loop, ready made.
//
// Each function takes the stored [Entry] and the store's time, and returns the
// entry to write, or nil if nothing is to be written.
package rules

import (
	"time"

	"github.com/shedlock-go/shedlock"
)

// An Entry is a lock as it is stored. The zero value is a name with no record.
type Entry struct {
	// Owner is the holder or, once the lock has ended, the last one.
	Owner string
	// Since is when Owner took the lock, and Until is when it ends.
	Since, Until time.Time
	// Released says that the lock was freed, whatever a reader's clock makes of
	// Until. A store whose clock is known exactly need not keep it.
	Released bool
	// Token is the fencing token of Owner's acquisition.
	Token int64
	// LastTick is the latest tick that was granted. PreviousTick is LastTick as
	// Owner's claim found it, which is put back if that claim is abandoned.
	LastTick, PreviousTick time.Time
}

// Now bounds the store's time. Many stores show their clock only roughly, as in
// a Date header. So that no lock ends early, an expiry is written from Latest
// and judged by Earliest: if Now is 12:00:00 to 12:00:01, a lock for ten seconds
// lasts until 12:00:11, and one that lasts until 12:00:00.5 is still live.
type Now struct {
	Earliest, Latest time.Time
	// Likely is the best guess between the two. It is reported as the store's
	// time and seeds tokens, but never decides whether a lock is live.
	Likely time.Time
}

// At returns the Now of a store whose clock is known to read t.
func At(t time.Time) Now { return Now{t, t, t} }

// Live reports whether the lock has not ended.
func (e Entry) Live(now Now) bool { return !e.Released && e.Until.After(now.Earliest) }

// InDoubt reports whether the lock is live only because the clock is imprecise: it
// ends between Earliest and Latest. A node that knows the time better may have
// found it free, so its holder can no longer prolong it.
func (e Entry) InDoubt(now Now) bool { return e.Live(now) && !e.Until.After(now.Latest) }

// HeldBy reports whether the lock is live and owner's.
func (e Entry) HeldBy(owner string, now Now) bool { return e.Owner == owner && e.Live(now) }

// Record returns what [shedlock.Provider.Inspect] reports of e.
func (e Entry) Record(name string, now Now) shedlock.Record {
	r := shedlock.Record{
		Name: name, Held: e.Live(now), Owner: e.Owner, Since: e.Since,
		Token: e.Token, LastTick: e.LastTick, Now: now.Likely,
	}
	if r.Held {
		r.Left = e.Until.Sub(now.Earliest)
	}
	return r
}

// Acquire decides [shedlock.Provider.Acquire].
func Acquire(e Entry, now Now, c shedlock.Claim) (shedlock.Answer, *Entry) {
	if e.HeldBy(c.Owner, now) {
		return shedlock.Answer{Verdict: shedlock.Granted, Token: e.Token, LastTick: e.PreviousTick}, nil
	}
	a := c.Judge(e.Record(c.Name, now))
	if a.Verdict != shedlock.Granted {
		return a, nil
	}
	next := Entry{
		Owner: c.Owner, Since: now.Likely, Until: now.Latest.Add(c.For),
		Token: a.Token, LastTick: e.LastTick, PreviousTick: e.LastTick,
	}
	if !c.Tick.IsZero() {
		next.LastTick = c.Tick
	}
	return a, &next
}

// Extend decides [shedlock.Provider.Extend].
func Extend(e Entry, now Now, x shedlock.Extension) (*Entry, error) {
	if !e.HeldBy(x.Owner, now) || e.InDoubt(now) {
		return nil, shedlock.ErrLost
	}
	until := now.Latest.Add(x.For)
	if !until.After(e.Until) {
		return nil, nil
	}
	e.Until = until
	return &e, nil
}

// Release decides [shedlock.Provider.Release], also of an abandoned claim.
func Release(e Entry, now Now, r shedlock.Release) (*Entry, error) {
	switch {
	case r.Abandon && e.Owner == r.Owner:
		return end(e, now, e.PreviousTick, e.PreviousTick), nil
	case !e.HeldBy(r.Owner, now):
		return nil, shedlock.ErrLost
	case r.Hold == 0:
		return end(e, now, e.LastTick, e.PreviousTick), nil
	case e.InDoubt(now):
		return nil, shedlock.ErrLost
	}
	e.Until = now.Latest.Add(r.Hold)
	return &e, nil
}

// Unlock decides [shedlock.Unlocker.Unlock]. A lock with the owner that was seen
// is another one if it was taken at another time: Java's owner is only a host
// name, and that host may have taken the lock again.
func Unlock(e Entry, now Now, seen shedlock.Record, forgetTick bool) (*Entry, error) {
	switch {
	case e.Live(now) && (e.Owner != seen.Owner || !seen.Since.IsZero() && !e.Since.Equal(seen.Since)):
		return nil, shedlock.ErrHeld
	case forgetTick:
		return end(e, now, time.Time{}, time.Time{}), nil
	}
	return end(e, now, e.LastTick, e.PreviousTick), nil
}

// Prune decides [shedlock.Pruner.Prune]: it reports whether e may be deleted,
// being free and the same acquisition as was listed.
func Prune(e Entry, now Now, seen shedlock.Record) bool {
	return !e.Live(now) && e.Owner == seen.Owner && e.Since.Equal(seen.Since) && e.Token == seen.Token
}

// end returns e as a free lock with the given ticks, or nil if it is that already.
func end(e Entry, now Now, lastTick, previousTick time.Time) *Entry {
	if e.Live(now) {
		e.Until, e.Released = now.Earliest, true
	} else if e.LastTick.Equal(lastTick) && e.PreviousTick.Equal(previousTick) {
		return nil
	}
	e.LastTick, e.PreviousTick = lastTick, previousTick
	return &e
}
