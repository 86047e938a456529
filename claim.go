package shedlock

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	firstPoll = 10 * time.Millisecond
	lastPoll  = 250 * time.Millisecond
)

// A win is a grant that arrived in time to be used.
type win struct {
	grant        Grant
	previousTick time.Time
	// sent is before the store's decision and sent+took is after it.
	sent time.Time
	took time.Duration
}

// await claims the lock of a resolved Config until it wins or c.Wait is over.
func (e *Executor) await(ctx context.Context, c *Config, ownerSuffix string) (win, error) {
	var giveUp time.Time
	if c.Wait > 0 {
		giveUp = time.Now().Add(c.Wait)
	}
	for poll := firstPoll; ; poll = min(2*poll, lastPoll) {
		w, err := e.claim(ctx, Claim{Name: c.Name, Owner: newOwner() + ownerSuffix, For: c.firstTerm(), Tick: c.Tick})
		if err == nil || c.Wait == 0 {
			return w, err
		}
		refusal, _ := errors.AsType[*Refusal](err)
		left := time.Until(giveUp)
		if refusal == nil || errors.Is(err, ErrTickDone) || left <= 0 {
			return w, err
		}
		if refusal.Left > 0 {
			left = min(left, refusal.Left)
		}
		if err := sleep(ctx, min(jitter(poll), left)); err != nil {
			return w, err
		}
	}
}

// claim asks once. Whatever the store may have granted and the caller does not
// get is abandoned.
func (e *Executor) claim(ctx context.Context, c Claim) (win, error) {
	ev := Event{Kind: EventAttempt, Name: c.Name, Tick: c.Tick}
	e.emit(ctx, ev)
	sent := time.Now()
	r := e.claims.call(ctx, sent, c)
	ev.Elapsed = time.Since(sent)

	a, err := &r.value, r.err
	grant := Grant{Name: c.Name, Owner: c.Owner}
	granted := err == nil && a.Verdict == Granted
	if granted {
		grant.Token, grant.State = a.Token, a.State
	}
	// After a lost reply, a refusal that comes this late may be the work of our
	// own first try, since expired.
	if err == nil && (granted || r.repeated) && ev.Elapsed >= c.For-margin(c.For) {
		err = fmt.Errorf("the store took %v to answer, which leaves nothing of a lock of %v", ev.Elapsed.Round(time.Microsecond), c.For)
	}
	if err == nil && granted && ctx.Err() == nil {
		ev.Kind, ev.Token = EventAcquire, a.Token
		e.emit(ctx, ev)
		return win{grant, a.LastTick, sent, ev.Elapsed}, nil
	}
	if granted || r.repeated || err != nil && !r.unsent {
		e.abandon(ctx, grant, c.For, r.inFlight, granted || err != nil)
	}
	if err := ctx.Err(); err != nil {
		return win{}, err
	}
	if err == nil {
		ev.Kind = EventSkip
		if ev.Err, err = e.refusal(&c, a); err == nil {
			e.emit(ctx, ev)
			return win{}, ev.Err
		}
	}
	ev.Kind, ev.Err = EventStoreError, &StoreError{Op: "acquire", Name: c.Name, Err: err}
	e.emit(ctx, ev)
	return win{}, ev.Err
}

// refusal reads an answer that is no grant: as a *Refusal, or else as a fault.
func (e *Executor) refusal(c *Claim, a *Answer) (refusal, fault error) {
	switch a.Verdict {
	case Held:
		return &Refusal{Name: c.Name, Reason: ErrHeld, Left: a.Left}, nil
	case TickDone:
		if e.traits.NoClock && time.Until(a.LastTick) > MaxTickLead {
			return nil, fmt.Errorf("the last tick, %s, is over %v ahead of this node's clock, %s; correct the wrong clock, then unlock the name to clear that tick",
				stamp(a.LastTick), MaxTickLead, stamp(time.Now()))
		}
		return &Refusal{Name: c.Name, Reason: ErrTickDone, LastTick: a.LastTick}, nil
	case TickAhead:
		return nil, fmt.Errorf("tick %s is over %v ahead of the store's clock, %s, while this node's reads %s; correct the tick or the wrong clock",
			stamp(c.Tick), MaxTickLead, stamp(a.Now), stamp(time.Now()))
	}
	return nil, fmt.Errorf("the provider answered with unknown verdict %d", a.Verdict)
}

// margin is how long before the store's expiry a lock of length d counts as
// over, to allow for a late timer and for clocks that run at different rates.
func margin(d time.Duration) time.Duration {
	return min(d/10, 250*time.Millisecond+d/1000)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
