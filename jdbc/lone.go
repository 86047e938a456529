package jdbc

import (
	"context"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Acquire implements [shedlock.Provider].
func (p *Provider) Acquire(ctx context.Context, c shedlock.Claim) (a shedlock.Answer, err error) {
	if t, s := p.shortcut(c.For); s != nil && t.carries(c.Name) {
		if p.streaks.of(c.Name) == losingStreak {
			var r row
			var clock time.Time
			if r, clock, err = s.peek(ctx, p, c.Name); err == nil && !clock.IsZero() {
				a = t.withoutWrite(&c, &r, clock)
			}
		}
		if err == nil && a.Verdict == 0 {
			a, err = s.acquire(ctx, p, &c)
		}
	}
	if final(err) {
		return shedlock.Answer{}, explain(err)
	}
	if err != nil || a.Verdict == 0 {
		answers, err := p.AcquireBatch(ctx, []shedlock.Claim{c})
		if err != nil {
			return shedlock.Answer{}, err
		} else if answers[0].Err != nil {
			return shedlock.Answer{}, answers[0].Err
		}
		a = answers[0].Answer
	}
	p.streaks.note(c.Name, a.Verdict == shedlock.Granted)
	return a, nil
}

// withoutWrite returns the answer to a claim if that needs no write and is no error.
func (t *table) withoutWrite(c *shedlock.Claim, r *row, clock time.Time) (a shedlock.Answer) {
	if l, err := t.decode(r, clock); err == nil {
		if next, _ := t.acquire(c, &a, nil, &l); next == nil {
			return a
		}
	}
	return shedlock.Answer{}
}

// Extend implements [shedlock.Provider].
func (p *Provider) Extend(ctx context.Context, e shedlock.Extension) error {
	if done, err := p.retime(ctx, &e.Grant, e.For, true); done {
		return err
	}
	return storeutil.Only(p.ExtendBatch(ctx, []shedlock.Extension{e}))
}

// Release implements [shedlock.Provider]. It never deletes a row, which Java
// would not add again.
func (p *Provider) Release(ctx context.Context, r shedlock.Release) error {
	if !r.Abandon {
		if done, err := p.retime(ctx, &r.Grant, r.Hold, false); done {
			return err
		}
	}
	return storeutil.Only(p.ReleaseBatch(ctx, []shedlock.Release{r}))
}

func (p *Provider) retime(ctx context.Context, g *shedlock.Grant, d time.Duration, extend bool) (done bool, err error) {
	t, s := p.shortcut(d)
	if s == nil || !t.carries(g.Name) {
		return false, nil
	}
	done, err = s.retime(ctx, p, g, d.Milliseconds(), extend)
	return err == nil && done || final(err), explain(err)
}

// final reports whether a shortcut's error ends the call. After any other,
// nothing was written, and the long way will mend it or explain it.
func final(err error) bool { return err != nil && classify(err).passes() }

// shortcut returns the statements for a lock that ends within d, or nil.
func (p *Provider) shortcut(d time.Duration) (*table, shortcut) {
	t := p.table.Load()
	if t == nil || t.grain != time.Millisecond || t.manualCommit {
		return t, nil
	}
	offset := 0
	if t.zone != time.UTC {
		now := p.clock.micros() / 1000
		if offset = offsetAt(t.zone, now-day); offset != offsetAt(t.zone, now+d.Milliseconds()+day) {
			return t, nil
		}
	}
	if s, ok := t.shortcuts.Load(offset); ok {
		return t, s.(shortcut)
	}
	maker, ok := t.queries.(interface{ shortcut(offset int) shortcut })
	if !ok {
		return t, nil
	}
	s := maker.shortcut(offset)
	t.shortcuts.Store(offset, s)
	return t, s
}
