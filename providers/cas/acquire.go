package cas

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/retry"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Acquire implements [shedlock.Provider].
func (p *Provider[V]) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	answers, err := p.acquire(ctx, []shedlock.Claim{c})
	if err != nil {
		return shedlock.Answer{}, err
	}
	return answers[0].Answer, answers[0].Err
}

// acquire decides claims. Those that meet a lock which may have ended already are
// decided once more when it surely has, so that a lock which is free for one node
// is free for all, however well each knows the time.
func (p *Provider[V]) acquire(ctx context.Context, claims []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	answers := make([]shedlock.BatchAnswer, len(claims))
	inDoubt := make([]bool, len(claims))
	updates := make([]*update[V], len(claims))
	begin := func(i int, sent time.Time) *update[V] {
		updates[i] = &update[V]{name: claims[i].Name, decide: func(e rules.Entry, now rules.Now) (*rules.Entry, error) {
			a, next := rules.Acquire(e, now, claims[i])
			if next != nil {
				a.Sent = sent
			}
			answers[i].Answer, inDoubt[i] = a, a.Verdict == shedlock.Held && e.InDoubt(now)
			return next, nil
		}}
		return updates[i]
	}
	start := time.Now()
	for i := range claims {
		begin(i, start).item = p.takePrefetched(claims[i])
	}
	if err := p.apply(ctx, updates...); err != nil {
		return nil, err
	}

	var wait time.Duration
	for i, a := range answers {
		if inDoubt[i] {
			wait = max(wait, a.Left)
		}
	}
	// The margin is for the drift of the clocks.
	if wait > 0 && sleep(ctx, wait+wait/100+time.Millisecond) {
		var again []*update[V]
		for i := range claims {
			if inDoubt[i] {
				again = append(again, begin(i, time.Now()))
			}
		}
		if err := p.apply(ctx, again...); err != nil {
			return nil, err
		}
	}

	for i, u := range updates {
		if a := &answers[i]; u.err != nil {
			*a = shedlock.BatchAnswer{Err: u.err}
		} else if a.Verdict == shedlock.Granted {
			written := new(atomic.Pointer[Item[V]])
			written.Store(u.item)
			a.Token, a.State = u.item.Entry.Token, written
		}
	}
	return answers, nil
}

// A prefetched is a free lock as a provider read it. It serves one claim, once.
type prefetched[V comparable] struct {
	provider *Provider[V]
	name     string
	item     *Item[V]
	taken    atomic.Bool
}

// Prefetch implements [shedlock.Prefetcher].
func (p *Provider[V]) Prefetch(ctx context.Context, names []string) ([]any, error) {
	updates := storeutil.Map(names, func(name string) *update[V] { return &update[V]{name: name} })
	now, err := p.read(ctx, updates)
	if err != nil {
		return nil, err
	}
	return storeutil.Map(updates, func(u *update[V]) any {
		// Whether a lock has run out is judged only together with a read of it.
		if u.err != nil || u.item.Entry.Live(now) {
			return nil
		}
		return &prefetched[V]{provider: p, name: u.name, item: u.item}
	}), nil
}

// takePrefetched returns the item that a claim starts from, or nil if it must be read.
func (p *Provider[V]) takePrefetched(c shedlock.Claim) *Item[V] {
	if f, ok := c.Prefetched.(*prefetched[V]); ok && f.provider == p && f.name == c.Name && !f.taken.Swap(true) {
		return f.item
	}
	return nil
}

// sleep waits for d and reports true, unless that would take over half of the time
// that ctx has left.
func sleep(ctx context.Context, d time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < 2*d {
		return false
	}
	return retry.Sleep(ctx, d) == nil
}
