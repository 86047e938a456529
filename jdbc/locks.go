package jdbc

import (
	"context"
	"errors"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

func errorsOf(calls []call, err error) ([]error, error) {
	if err != nil {
		return nil, err
	}
	errs := make([]error, len(calls))
	for i := range calls {
		errs[i] = calls[i].err
	}
	return errs, nil
}

// AcquireBatch implements [shedlock.Batcher].
func (p *Provider) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	answers := make([]shedlock.BatchAnswer, len(cs))
	calls, err := p.settle(ctx, len(cs), func(i int) string { return cs[i].Name }, func(t *table, c *call, l *lock) (*change, error) {
		return t.acquire(&cs[c.index], &answers[c.index].Answer, c.tried, l)
	})
	if err != nil {
		return nil, err
	}
	for i := range calls {
		if err := calls[i].err; err != nil {
			answers[i] = shedlock.BatchAnswer{Err: err}
		}
	}
	return answers, nil
}

// granted is the answer to the claim that wrote m.
func (m *mark) granted() shedlock.Answer {
	return shedlock.Answer{Verdict: shedlock.Granted, Token: m.token, LastTick: storeutil.FromMillis(m.previous)}
}

func (t *table) acquire(c *shedlock.Claim, a *shedlock.Answer, tried *change, l *lock) (*change, error) {
	if l.ownedBy(c.Owner) && (l.live() || tried != nil) {
		*a = l.granted()
		return nil, nil
	}
	if *a = c.Judge(l.record()); a.Verdict != shedlock.Granted {
		if tried != nil && tried.end <= l.now {
			// The refusal may be the work of our own write, since expired.
			return nil, shedlock.Transient(errors.New("the lock ended before the claim was known to have won or lost"))
		}
		return nil, nil
	}
	m := mark{owner: c.Owner, token: a.Token, tick: l.tick, previous: l.tick}
	if !c.Tick.IsZero() {
		m.tick = c.Tick.UnixMilli()
	}
	next := t.rewrite(l, m, l.now+c.For.Milliseconds())
	next.at = l.now + int64(offsetAt(t.zone, l.now))*minute
	next.at -= next.at % t.grain.Milliseconds()
	return next, t.byColumn.fits("owner", next.by)
}

// ExtendBatch implements [shedlock.Batcher].
func (p *Provider) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	return errorsOf(p.settle(ctx, len(es), func(i int) string { return es[i].Name }, func(t *table, c *call, l *lock) (*change, error) {
		e := &es[c.index]
		end := l.now + e.For.Milliseconds()
		if c.tried != nil {
			end = c.tried.end
		}
		switch {
		case !l.ownedBy(e.Owner) || !l.live():
			return nil, shedlock.ErrLost
		case l.until >= end:
			return nil, nil
		}
		return t.rewrite(l, l.mark, end), nil
	}))
}

// ReleaseBatch implements [shedlock.Batcher].
func (p *Provider) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	return errorsOf(p.settle(ctx, len(rs), func(i int) string { return rs[i].Name }, func(t *table, c *call, l *lock) (*change, error) {
		r, m := &rs[c.index], l.mark
		ours := l.ownedBy(r.Owner) && (l.live() || r.Abandon)
		switch {
		case !ours && c.tried != nil && c.tried.end <= l.now:
			// It was ours at the last read, and is over as we wanted.
			return nil, nil
		case !ours:
			return nil, shedlock.ErrLost
		case r.Abandon:
			if m.tick = m.previous; m == l.mark && !l.live() {
				return nil, nil
			}
		case c.tried != nil && c.tried.end == l.until:
			return nil, nil
		}
		next := t.rewrite(l, m, l.now+r.Hold.Milliseconds())
		if next.end == l.until && m == l.mark {
			return nil, nil
		}
		return next, nil
	}))
}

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

// Release implements [shedlock.Provider].
func (p *Provider) Release(ctx context.Context, r shedlock.Release) error {
	return storeutil.Only(p.ReleaseBatch(ctx, []shedlock.Release{r}))
}
