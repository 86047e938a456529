package redis

import (
	"context"
	"math"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// AcquireBatch implements [volatile.Store].
func (s *store) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	calls := make([]call, len(cs))
	for i, c := range cs {
		calls[i] = call{key: s.keys.lock(c.Name), args: []any{c.Owner, c.For.Milliseconds(), storeutil.Millis(c.Tick)}, withTick: !c.Tick.IsZero()}
	}
	if err := s.send(ctx, acquireOp, calls); err != nil {
		return nil, err
	}
	answers := make([]shedlock.BatchAnswer, len(calls))
	for i := range calls {
		answers[i].Answer, answers[i].Err = calls[i].answer()
	}
	return answers, nil
}

// answer reads a reply of lua/acquire.lua.
func (c *call) answer() (shedlock.Answer, error) {
	if err := c.failure(); err != nil {
		return shedlock.Answer{}, err
	}
	switch verdict, n := shedlock.Verdict(c.number(0)), c.number(1); verdict {
	case shedlock.Granted:
		return shedlock.Answer{Verdict: verdict, Token: c.eval.now.UnixMicro(), LastTick: storeutil.FromMillis(n), Sent: c.eval.sent}, nil
	case repeat:
		return shedlock.Answer{Verdict: shedlock.Granted, Token: c.eval.now.UnixMicro(), LastTick: storeutil.FromMillis(n)}, nil
	case shedlock.Held:
		return shedlock.Answer{Verdict: verdict, Left: millis(n)}, nil
	case shedlock.TickAhead:
		return shedlock.Answer{Verdict: verdict, Now: c.eval.now}, nil
	default:
		return shedlock.Answer{Verdict: verdict, LastTick: storeutil.FromMillis(n)}, nil
	}
}

func (c *call) granted() bool { return c.number(0) == int64(shedlock.Granted) || c.number(0) == repeat }

// ExtendBatch implements [volatile.Store].
func (s *store) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	calls := make([]call, len(es))
	for i, e := range es {
		calls[i] = call{key: s.keys.lock(e.Name), args: []any{e.Owner, e.For.Milliseconds()}}
	}
	return s.change(ctx, extendOp, calls, shedlock.ErrLost)
}

// ReleaseBatch implements [volatile.Store].
func (s *store) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	calls, op := make([]call, len(rs)), releaseOp
	for i, r := range rs {
		calls[i] = call{key: s.keys.lock(r.Name), args: []any{r.Owner, r.Hold.Milliseconds(), r.Abandon}, withTick: r.Abandon}
		if r.Hold > 0 {
			op = holdOp
		}
	}
	return s.change(ctx, op, calls, shedlock.ErrLost)
}

// held reports whether a release left a hold.
func (c *call) held() bool { return c.args[1] != int64(0) && c.done() }

// Unlock implements [volatile.Store].
func (s *store) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	var since string
	if !seen.Since.IsZero() {
		since = seen.Since.UTC().Format("2006-01-02T15:04:05.000000000")
	}
	calls := []call{{key: s.keys.lock(seen.Name), args: []any{seen.Owner, since, forgetTick}, withTick: forgetTick}}
	return storeutil.Only(s.change(ctx, unlockOp, calls, shedlock.ErrHeld))
}

// change runs an operation that answers yes or no, and gives the error no for a no.
func (s *store) change(ctx context.Context, op *operation, calls []call, no error) ([]error, error) {
	if err := s.send(ctx, op, calls); err != nil {
		return nil, err
	}
	errs := make([]error, len(calls))
	for i := range calls {
		if errs[i] = calls[i].err; errs[i] == nil && !calls[i].done() {
			errs[i] = no
		}
	}
	return errs, nil
}

// Prune implements [volatile.Store].
func (s *store) Prune(ctx context.Context, seen []shedlock.Record) ([]bool, error) {
	calls := make([]call, len(seen))
	for i, r := range seen {
		calls[i] = call{key: s.keys.lock(r.Name), args: []any{storeutil.Millis(r.LastTick)}, withTick: true}
	}
	if err := s.sendAll(ctx, pruneOp, calls); err != nil {
		return nil, err
	}
	deleted := make([]bool, len(calls))
	for i := range calls {
		deleted[i] = calls[i].done()
	}
	return deleted, nil
}

// millis caps a key's time to live, which can be beyond a Duration's range.
func millis(n int64) time.Duration {
	return time.Duration(min(n, int64(math.MaxInt64/time.Millisecond))) * time.Millisecond
}
