package jdbc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Acquire implements [shedlock.Provider].
func (p *Provider) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	answers, err := p.AcquireBatch(ctx, []shedlock.Claim{c})
	if err != nil {
		return shedlock.Answer{}, err
	}
	return answers[0].Answer, answers[0].Err
}

// Extend implements [shedlock.Provider].
func (p *Provider) Extend(ctx context.Context, e shedlock.Extension) error {
	return storeutil.Only(p.ExtendBatch(ctx, []shedlock.Extension{e}))
}

// Release implements [shedlock.Provider]. It never deletes a row, which Java
// would not add again.
func (p *Provider) Release(ctx context.Context, r shedlock.Release) error {
	return storeutil.Only(p.ReleaseBatch(ctx, []shedlock.Release{r}))
}

// AcquireBatch implements [shedlock.Batcher].
func (p *Provider) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	answers := make([]shedlock.BatchAnswer, len(cs))
	requests := storeutil.Map(cs, func(c shedlock.Claim) request { return newRequest(c.Name, c.Prefetched) })
	errs, err := p.update(ctx, requests, true, func(i int, l lock, sent *rules.Entry) (next *rules.Entry, err error) {
		if sent != nil && l.Owner == sent.Owner {
			// Our write won, even if the lock was so short that it has ended.
			answers[i].Answer = shedlock.Answer{Verdict: shedlock.Granted, Token: l.Token, LastTick: l.PreviousTick}
			return nil, nil
		}
		if err := p.zoneCheck.err(); err != nil {
			return nil, err
		}
		answers[i].Answer, next = rules.Acquire(l.Entry, l.now, cs[i])
		if next == nil && sent != nil && !sent.Live(l.now) {
			// The refusal may be the work of our own write, since ended and replaced.
			return nil, shedlock.Transient(errors.New("the lock ended before the claim was known to have won or lost"))
		}
		return next, nil
	})
	if err != nil {
		return nil, err
	}
	for i, err := range errs {
		if err != nil {
			answers[i] = shedlock.BatchAnswer{Err: err}
		} else if answers[i].Verdict == shedlock.Granted {
			answers[i].State = newKnownRow(requests[i].latest)
		}
	}
	return answers, nil
}

// ExtendBatch implements [shedlock.Batcher].
func (p *Provider) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	requests := storeutil.Map(es, func(e shedlock.Extension) request { return newRequest(e.Name, e.State) })
	return lostToJava(p.update(ctx, requests, false, func(i int, l lock, _ *rules.Entry) (*rules.Entry, error) {
		return rules.Extend(l.Entry, l.now, es[i])
	}))
}

// ReleaseBatch implements [shedlock.Batcher].
func (p *Provider) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	requests := storeutil.Map(rs, func(r shedlock.Release) request { return newRequest(r.Name, r.State) })
	return lostToJava(p.update(ctx, requests, false, func(i int, l lock, sent *rules.Entry) (*rules.Entry, error) {
		next, err := rules.Release(l.Entry, l.now, rs[i])
		if err != nil && sent != nil && !sent.Live(l.now) && l.followed(sent) {
			// Our write may have been applied, and another node was quick.
			return nil, nil
		}
		return next, err
	}))
}

// followed reports whether l was taken by another once the entry that we sent had
// ended. A token has the time of its claim; Java's time may be in whole seconds.
func (l lock) followed(sent *rules.Entry) bool {
	if l.Token == 0 {
		return !l.Since.Before(sent.Until.Truncate(time.Second))
	}
	return l.Owner != sent.Owner && l.Token >= sent.Until.Truncate(time.Millisecond).UnixMicro()
}

// lostToJava tells a holder that its lock is lost if Java has written the row.
// That is so even if we cannot read Java's times.
func lostToJava(errs []error, err error) ([]error, error) {
	for i, err := range errs {
		if errors.Is(err, errNoZone) {
			errs[i] = fmt.Errorf("%w: %w", shedlock.ErrLost, err)
		}
	}
	return errs, err
}
