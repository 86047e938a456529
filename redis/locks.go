package redis

import (
	"context"
	"time"

	"github.com/shedlock-go/shedlock"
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

// Release implements [shedlock.Provider].
func (p *Provider) Release(ctx context.Context, r shedlock.Release) error {
	return storeutil.Only(p.ReleaseBatch(ctx, []shedlock.Release{r}))
}

// AcquireBatch implements [shedlock.Batcher].
func (p *Provider) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	calls := make([]call, len(cs))
	for i := range cs {
		c := &cs[i]
		calls[i] = call{key: p.keys.lock(c.Name), owner: c.Owner, millis: c.For.Milliseconds()}
		if !c.Tick.IsZero() {
			calls[i].extra = c.Tick.UnixMilli()
		}
	}
	if err := p.send(ctx, acquireScript, calls); err != nil {
		return nil, err
	}
	answers := make([]shedlock.BatchAnswer, len(calls))
	for i := range calls {
		answers[i].Answer, answers[i].Err = calls[i].answer()
	}
	return answers, nil
}

// ExtendBatch implements [shedlock.Batcher].
func (p *Provider) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	calls := make([]call, len(es))
	for i, e := range es {
		calls[i] = call{key: p.keys.lock(e.Name), owner: e.Owner, millis: e.For.Milliseconds()}
	}
	return p.change(ctx, extendScript, calls, shedlock.ErrLost)
}

// ReleaseBatch implements [shedlock.Batcher].
func (p *Provider) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	calls, s := make([]call, len(rs)), releaseScript
	for i, r := range rs {
		calls[i] = call{key: p.keys.lock(r.Name), owner: r.Owner, millis: r.Hold.Milliseconds(), extra: flag(r.Abandon)}
		if r.Hold > 0 {
			s = holdScript
		}
	}
	return p.change(ctx, s, calls, shedlock.ErrLost)
}

// Unlock implements [shedlock.Unlocker].
func (p *Provider) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	calls := []call{{key: p.keys.lock(seen.Name), owner: seen.Owner, extra: flag(forgetTick)}}
	return storeutil.Only(p.change(ctx, unlockScript, calls, shedlock.ErrHeld))
}

// change runs a script that answers yes or no, and gives the error no for a no.
func (p *Provider) change(ctx context.Context, s *script, calls []call, no error) ([]error, error) {
	if err := p.send(ctx, s, calls); err != nil {
		return nil, err
	}
	errs := make([]error, len(calls))
	for i := range calls {
		switch c := &calls[i]; {
		case c.err != nil:
			errs[i] = c.err
		case c.reply == int64(0):
			errs[i] = no
		case !c.done():
			errs[i] = oddReply(c)
		}
	}
	return errs, nil
}

// answer reads a reply of lua/acquire.lua.
func (c *call) answer() (shedlock.Answer, error) {
	if c.err != nil {
		return shedlock.Answer{}, c.err
	}
	if n, ok := c.reply.(int64); ok && n > 0 {
		return shedlock.Answer{Verdict: shedlock.Granted, Token: n}, nil
	} else if ok {
		return shedlock.Answer{Verdict: shedlock.Held, Left: millis(-n)}, nil
	}
	numbers, _, ok := fields(c.reply)
	a := shedlock.Answer{Verdict: shedlock.Verdict(numbers[0]), LastTick: storeutil.FromMillis(numbers[2])}
	switch {
	case !ok:
		return shedlock.Answer{}, oddReply(c)
	case a.Verdict == shedlock.Granted:
		a.Token = numbers[1]
	case a.Verdict == shedlock.TickAhead:
		a.Now = time.UnixMicro(numbers[1])
	}
	return a, nil
}

func (c *call) granted() bool {
	a, _ := c.answer()
	return a.Verdict == shedlock.Granted
}

// fields reads a reply of three numbers, which a text may follow.
func fields(reply any) (numbers [3]int64, text string, ok bool) {
	list, _ := reply.([]any)
	if len(list) < len(numbers) {
		return numbers, "", false
	}
	for i := range numbers {
		if numbers[i], ok = list[i].(int64); !ok {
			return numbers, "", false
		}
	}
	text, _ = list[len(list)-1].(string)
	return numbers, text, true
}

// millis caps a key's time to live, which can be beyond a Duration's range.
func millis(n int64) time.Duration {
	return time.Duration(min(n, int64((1<<63-1)/time.Millisecond))) * time.Millisecond
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
