package mongo

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock"
)

// BatchLimits implements [shedlock.Batcher]. The server works through a batch on
// one thread, so several of this size finish sooner than a large one.
func (*Provider) BatchLimits() (size, flights int) { return 100, 1 }

// AcquireBatch implements [shedlock.Batcher]. It takes the free locks and reads
// who won, and does the same again for names that turn out to be new.
func (p *Provider) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	sent := time.Now()
	w, err := p.update(ctx, column(byTick(cs), takeAllFree)...)
	if err != nil {
		return nil, err
	}
	found := make(map[string]*document, len(cs))
	now, err := p.readInto(ctx, found, w, column(cs, nameOfClaim))
	if err != nil {
		return nil, err
	}
	answers := make([]shedlock.BatchAnswer, len(cs))
	var fresh []shedlock.Claim
	for i, c := range cs {
		if d := found[c.Name]; d != nil {
			answers[i] = d.batchAnswer(c, now, sent)
		} else {
			fresh = append(fresh, c)
		}
	}
	if len(fresh) == 0 {
		return answers, nil
	}

	for _, group := range byTick(fresh) {
		if w, err = p.merge(ctx, takeAllNew(group, p.collection)); err != nil {
			return nil, err
		}
	}
	if now, err = p.readInto(ctx, found, w, column(fresh, nameOfClaim)); err != nil {
		return nil, err
	}
	for i, c := range cs {
		if answers[i].Verdict == 0 && answers[i].Err == nil {
			answers[i] = cmp.Or(found[c.Name], new(document)).batchAnswer(c, now, sent)
		}
	}
	return answers, nil
}

func byTick(cs []shedlock.Claim) [][]shedlock.Claim {
	return split(cs, func(c shedlock.Claim) bool { return c.Tick.IsZero() })
}

// batchAnswer is [document.answer] for a document that was read some time after
// the claim was sent. If the lock could have been won and have expired in that
// time, a refusal proves nothing.
func (d *document) batchAnswer(c shedlock.Claim, now, sent time.Time) shedlock.BatchAnswer {
	a, err := d.answer(c, now)
	if err == nil && a.Verdict != shedlock.Granted && time.Since(sent) >= c.For-time.Millisecond {
		return shedlock.BatchAnswer{Err: errUndecided}
	}
	return shedlock.BatchAnswer{Answer: a, Err: err}
}

// ExtendBatch implements [shedlock.Batcher].
func (p *Provider) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	return p.apply(ctx, column(es, nameOfExtension), extending(es))
}

// ReleaseBatch implements [shedlock.Batcher].
func (p *Provider) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	groups := split(rs, func(r shedlock.Release) bool { return r.Abandon })
	return p.apply(ctx, column(rs, nameOfRelease), column(groups, releasing)...)
}

// split returns the calls that pass a test and those that fail it, leaving out
// an empty group.
func split[C any](calls []C, test func(C) bool) [][]C {
	groups := make([][]C, 2)
	for _, c := range calls {
		if test(c) {
			groups[0] = append(groups[0], c)
		} else {
			groups[1] = append(groups[1], c)
		}
	}
	return slices.DeleteFunc(groups, func(group []C) bool { return len(group) == 0 })
}
