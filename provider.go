package shedlock

import (
	"context"
	"time"
)

// A Provider keeps locks in one store. It does storage only: the [Executor]
// validates input, sets time limits, retries, renews, waits and batches.
// Package providertest checks a Provider against this contract.
//
// Each method is one atomic decision in the store, is safe for concurrent use,
// and returns soon after its context ends. Any call may be repeated after a
// lost reply, and calls for one [Grant] may overlap or land out of order.
//
// A lock is live from its grant until its time is up by the store's clock. It
// may end late by [Traits.Slack], never early. Durations are whole
// milliseconds. A record that cannot be understood is an error that names it.
// A Provider caches nothing that can go stale: a record may be deleted at any
// time. Network errors and time-outs are retried; it marks other transient errors
// with [Transient].
//
// Package providers/cas makes a Provider of any store that can compare and swap.
// [Batcher], [BatchInspector], [Prefetcher], [Lister], [Unlocker], [Pruner],
// [RunStore], [Checker], [Creator] and [Watcher] are optional.
type Provider interface {
	// Acquire decides a claim, by the first of these rules that applies:
	//
	//  1. The lock is live and its owner is c.Owner: the claim is a repeat.
	//     Answer [Granted] again, with a token no lower than the first time, and
	//     leave the expiry as it is.
	//  2. c.Tick is over [MaxTickLead] ahead of the store's clock: [TickAhead].
	//  3. c.Tick is set and is not after the last tick: [TickDone].
	//  4. The lock is live: [Held].
	//  5. Otherwise take it for c.For and answer [Granted]. Keep the last tick
	//     for [Release.Abandon], then replace it with c.Tick if that is set.
	//
	// A refusal changes nothing and is not an error; a failure is never a
	// refusal. A name beyond the store's limit, which must allow 64 characters,
	// is an error that states the limit and wraps [ErrConfig]. Package
	// providers/rules has these rules, and those of the other methods, as
	// functions.
	//
	// A claim that reaches the store after ctx's deadline should change nothing:
	// its sender has gone, and the tick would be spent without a run.
	Acquire(ctx context.Context, c Claim) (Answer, error)

	// Extend makes the lock last at least e.For from now; it never shortens
	// it. Unless the lock is live and e.Owner's, it changes nothing and returns
	// [ErrLost].
	Extend(ctx context.Context, e Extension) error

	// Release makes the lock end r.Hold from now, sooner or later than it would
	// have, and keeps the last tick. Unless the lock is live and r.Owner's, it
	// changes nothing and returns [ErrLost]. See also [Release.Abandon].
	Release(ctx context.Context, r Release) error

	// Inspect reads a lock. A name that has no record is free, not an error.
	Inspect(ctx context.Context, name string) (Record, error)

	// Traits declares what the store cannot do. It makes no store call.
	Traits() Traits
}

// Traits declares where a store falls short of the [Provider] contract. The
// zero value declares nothing missing.
type Traits struct {
	// Slack is how long a lock can outlast the time that was asked for, as in
	// a store that counts whole seconds.
	Slack time.Duration
	// NoClock is set if the store cannot tell the time. It then never answers
	// [TickAhead] and leaves [Record.Now] zero.
	NoClock bool
	// NoTicks is set if the store has no room for the last tick. A call with
	// [Config.Tick] is then an error.
	NoTicks bool
	// NoOwner is set if the store has no room for the owner's name, so that
	// [Record.Owner] does not show it.
	NoOwner bool
}

// MaxTickLead is how far a tick may be ahead of the store's clock. The limit
// keeps one node with a wild clock from blocking later ticks.
const MaxTickLead = 10 * time.Minute

// A Claim asks for a lock.
type Claim struct {
	// Name is valid UTF-8 without control characters, of at most
	// [MaxNameBytes]. Names that differ in any byte are different locks.
	Name string
	// Owner is unique to this acquisition: at most 120 ASCII letters, digits
	// and characters of ".:_-".
	Owner string
	// For is how long the lock lasts; it is positive.
	For time.Duration
	// Tick is zero, or a whole millisecond after the Unix epoch.
	Tick time.Time
	// Prefetched is nil, or what a [Prefetcher] returned for Name.
	Prefetched any
}

// Judge answers c as [Provider.Acquire] does when it finds r and c is not a
// repeat. A granted answer has a token seeded by r.Now; the caller must store
// it, on condition that r is still current. A store with no clock needs a seed
// of its own, as r.Token+1 starts again when a record is deleted.
func (c Claim) Judge(r Record) Answer {
	a := Answer{LastTick: r.LastTick}
	ticked := !c.Tick.IsZero()
	switch {
	case ticked && !r.Now.IsZero() && c.Tick.Sub(r.Now) > MaxTickLead:
		a.Verdict, a.Now = TickAhead, r.Now
	case ticked && !c.Tick.After(r.LastTick):
		a.Verdict = TickDone
	case r.Held:
		a.Verdict, a.Left = Held, r.Left
	default:
		a.Verdict, a.Token = Granted, max(r.Token+1, r.Now.UnixMicro())
	}
	return a
}

// A Verdict is the store's decision on a [Claim]. The zero value is none.
type Verdict int

// The verdicts; [Provider.Acquire] says when each applies.
const (
	Granted Verdict = iota + 1
	Held
	TickDone
	TickAhead
)

// An Answer is the store's reply to a [Claim].
type Answer struct {
	// Verdict is the decision. It says which other fields count.
	Verdict Verdict
	// Token, if Granted, is positive and above that of every earlier
	// acquisition of the name, even one whose record was deleted since. Seed it
	// from the store's clock or revision.
	Token int64
	// State, if Granted, is anything that the Provider wants back in the
	// [Grant], such as a lease or a version.
	State any
	// Sent, if Granted, may give a time on this process's clock that is no later
	// than when the lock began. A Provider that made the claim wait sets it, so
	// that the wait is not taken off the lock. It is zero for a repeat.
	Sent time.Time
	// Left, if Held, is the time that the lock has left, or zero if that is not
	// known without further cost.
	Left time.Duration
	// LastTick, if the claim has a tick and is Granted or TickDone, is the last
	// tick as the claim found it, or zero if there was none.
	LastTick time.Time
	// Now, if TickAhead, is the store's clock.
	Now time.Time
}

// A Grant identifies one acquisition.
type Grant struct {
	// Name and Owner are those of the [Claim].
	Name, Owner string
	// Token and State are those of the [Answer]. They are zero only when a
	// claim is abandoned whose answer never came.
	Token int64
	State any
}

// An Extension asks for more time.
type Extension struct {
	Grant
	// For is the least time that the lock must last from now; it is positive.
	For time.Duration
}

// A Release gives a lock back.
type Release struct {
	Grant
	// Hold is how much longer to keep others out. Zero frees the lock at once.
	Hold time.Duration
	// Abandon says that the grant started no task; Hold is then zero. Besides
	// freeing the lock, put the last tick back to what the claim found. Do that
	// also if the lock has expired, as long as nobody acquired it since, and
	// return nil. A store that deletes ended locks may overlook an acquisition
	// that had no tick and is over.
	//
	// The claim may not have landed: then leave the lock and its tick as they are,
	// and return [ErrLost]. A store that cannot refuse a late claim should also
	// make that claim's write fail, as by raising the version.
	Abandon bool
}

// A Record is a lock as the store sees it. What the store does not keep is zero.
type Record struct {
	// Name is the lock's name.
	Name string
	// Held reports whether the lock is live, be it by a task or by a hold.
	Held bool
	// Owner is the [Claim.Owner] of the holder or, if the lock is free, of the
	// last one. For a record that Java wrote it is Java's text, unchecked.
	Owner string
	// Since is when Owner took the lock.
	Since time.Time
	// Left is how long a held lock will last; zero if unknown or unlimited.
	Left time.Duration
	// Token is the fencing token of Owner's acquisition.
	Token int64
	// LastTick is the latest tick that was granted and not abandoned.
	LastTick time.Time
	// Now is the store's clock at the reading. [Lister.List] may leave it zero.
	Now time.Time

	// paused is set by the [Executor] if a run's lock has become a pause.
	paused bool
}
