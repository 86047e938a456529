package shedlock

import (
	"context"
	"errors"
	"fmt"
	"time"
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
func (e *Executor) await(ctx context.Context, c *Config, ownerSuffix string, prefetched any) (win, error) {
	wait := newWaiter(c.Wait)
	for {
		w, err := e.claim(ctx, Claim{Name: c.Name, Owner: newOwner() + ownerSuffix, For: c.firstTerm(), Tick: c.Tick, Prefetched: prefetched})
		if again, err := wait.again(ctx, err); !again {
			return w, err
		}
	}
}

// claim asks once, and tells the observers.
func (e *Executor) claim(ctx context.Context, c Claim) (win, error) {
	ev := Event{Kind: EventAttempt, Name: c.Name, Tick: c.Tick}
	e.emit(ctx, ev)
	start := time.Now()
	w, a, err := e.sendClaim(ctx, start, c)
	ev.Elapsed = time.Since(start)
	switch {
	case err == nil && a.Verdict == Granted:
		ev.Kind, ev.Token = EventAcquire, a.Token
		if e.emit(ctx, ev); !tooLate(w.sent, c.For) {
			return w, nil
		}
		e.abandon(ctx, c, w.grant, nil, true)
		return win{}, slowObserverError(c.Name)
	case ctx.Err() != nil:
		return win{}, ctx.Err()
	case err == nil:
		ev.Kind = EventSkip
		ev.Err, err = e.refusal(&c, &a)
	}
	if err != nil {
		ev.Kind, ev.Err = EventStoreError, &StoreError{Op: "acquire", Name: c.Name, Err: err}
	}
	e.emit(ctx, ev)
	return win{}, ev.Err
}

// sendClaim returns the store's answer, with the win if that is [Granted].
// Whatever the store may have granted and the caller does not get is abandoned.
func (e *Executor) sendClaim(ctx context.Context, start time.Time, c Claim) (win, Answer, error) {
	if err := e.finishPending(ctx, start, c.Name); err != nil {
		return win{}, Answer{}, err
	}
	w := win{grant: Grant{Name: c.Name, Owner: c.Owner}, sent: time.Now()}
	r := e.claims.call(ctx, start, c)
	a, err := r.Value, r.Err
	granted := err == nil && a.Verdict == Granted
	if granted {
		w.grant.Token, w.grant.State, w.previousTick = a.Token, a.State, a.LastTick
		if a.Sent.After(w.sent) {
			w.sent = a.Sent
		}
		err = ctx.Err()
	}
	w.took = time.Since(w.sent)
	// After a lost reply, a refusal that comes this late may be the work of our
	// own first try, since expired.
	if err == nil && (granted || r.Repeated) && tooLate(w.sent, c.For) {
		err = Transient(fmt.Errorf("the store took %v to answer, which leaves nothing of a lock of %v", w.took.Round(time.Microsecond), c.For))
	}
	if failed := err != nil; failed && !r.Unsent || r.Repeated && (failed || !granted) {
		e.abandon(ctx, c, w.grant, r.InFlight, failed)
	}
	return w, a, err
}

// tooLate reports whether a lock of length d that was asked for at sent counts as over.
func tooLate(sent time.Time, d time.Duration) bool { return time.Since(sent) >= d-margin(d) }

// slowObserverError is the outcome of a grant that ran out before its task began.
// Like a grant that arrives too late, it leaves the tick to be tried again.
func slowObserverError(name string) error {
	return &StoreError{Op: "acquire", Name: name, Err: errors.New("the lock ran out before its task could start, as an observer or the logger blocked or the process was paused")}
}

// refusal reads an answer that is no grant: as a *Refusal, or else as a failure.
func (e *Executor) refusal(c *Claim, a *Answer) (refusal, failure error) {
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
