package zookeeper

import (
	"context"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

func acquire(c shedlock.Claim) *step {
	return &step{name: c.Name, decide: func(s *step, n *node, now span) *mark {
		if n.heldBy(c.Owner, now) {
			s.answer = shedlock.Answer{Verdict: shedlock.Granted, Token: n.token, LastTick: storeutil.FromMillis(n.previousTick)}
			return nil
		}
		if s.answer = c.Judge(n.record(c.Name, now)); s.answer.Verdict != shedlock.Granted {
			return nil
		}
		m := &mark{owner: c.Owner, term: c.For.Milliseconds(), lastTick: n.lastTick, previousTick: n.lastTick}
		if !c.Tick.IsZero() {
			m.lastTick = c.Tick.UnixMilli()
		}
		return m
	}}
}

func extend(e shedlock.Extension) *step {
	return &step{name: e.Name, decide: func(s *step, n *node, now span) *mark {
		if !n.heldBy(e.Owner, now) {
			s.err = shedlock.ErrLost
			return nil
		}
		m := n.mark
		m.term = max(e.For.Milliseconds(), n.left(now))
		return &m
	}}
}

func release(r shedlock.Release) *step {
	return &step{name: r.Name, decide: func(s *step, n *node, now span) *mark {
		m := n.mark
		if r.Abandon && n.owner == r.Owner {
			m.lastTick = m.previousTick
		} else if !n.heldBy(r.Owner, now) {
			s.err = shedlock.ErrLost
			return nil
		}
		m.term = r.Hold.Milliseconds()
		return &m
	}}
}

// one runs a step by itself.
func (p *Provider) one(ctx context.Context, s *step) error {
	if err := p.run(ctx, []*step{s}); err != nil {
		return err
	}
	return s.err
}

// many runs a step for each call, and returns what result makes of them.
func many[Q, R any](ctx context.Context, p *Provider, calls []Q, begin func(Q) *step, result func(*step) R) ([]R, error) {
	steps := make([]*step, len(calls))
	for i, call := range calls {
		steps[i] = begin(call)
	}
	if err := p.run(ctx, steps); err != nil {
		return nil, err
	}
	results := make([]R, len(steps))
	for i, s := range steps {
		results[i] = result(s)
	}
	return results, nil
}

func errorOf(s *step) error { return s.err }

func answerOf(s *step) shedlock.BatchAnswer {
	if s.err != nil {
		return shedlock.BatchAnswer{Err: s.err}
	}
	return shedlock.BatchAnswer{Answer: s.answer}
}

// Acquire implements [shedlock.Provider]. The token is the id of the
// transaction that took the lock.
func (p *Provider) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	s := acquire(c)
	if err := p.one(ctx, s); err != nil {
		return shedlock.Answer{}, err
	}
	return s.answer, nil
}

// Extend implements [shedlock.Provider].
func (p *Provider) Extend(ctx context.Context, e shedlock.Extension) error {
	return p.one(ctx, extend(e))
}

// Release implements [shedlock.Provider].
func (p *Provider) Release(ctx context.Context, r shedlock.Release) error {
	return p.one(ctx, release(r))
}

// AcquireBatch implements [shedlock.Batcher].
func (p *Provider) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	return many(ctx, p, cs, acquire, answerOf)
}

// ExtendBatch implements [shedlock.Batcher].
func (p *Provider) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	return many(ctx, p, es, extend, errorOf)
}

// ReleaseBatch implements [shedlock.Batcher].
func (p *Provider) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	return many(ctx, p, rs, release, errorOf)
}

// BatchLimits implements [shedlock.Batcher].
func (*Provider) BatchLimits() (size, flights int) { return 128, 2 }

// Inspect implements [shedlock.Provider].
func (p *Provider) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	var r shedlock.Record
	err := p.one(ctx, &step{name: name, decide: func(_ *step, n *node, now span) *mark {
		r = n.record(name, now)
		return nil
	}})
	if err != nil {
		return shedlock.Record{}, err
	}
	return r, nil
}

// Unlock implements [shedlock.Unlocker].
func (p *Provider) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	return p.one(ctx, &step{name: seen.Name, decide: func(s *step, n *node, now span) *mark {
		// Java's holders have no name, and differ only in when they wrote.
		r := n.record(seen.Name, now)
		if r.Held && (r.Owner != seen.Owner || n.foreign && !r.Since.Equal(seen.Since)) {
			s.err = shedlock.ErrHeld
			return nil
		}
		if !r.Held && (!forgetTick || n.lastTick == 0) {
			return nil
		}
		m := n.mark
		if m.term = 0; forgetTick {
			m.lastTick, m.previousTick = 0, 0
		}
		return &m
	}})
}
