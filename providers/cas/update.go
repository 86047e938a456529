package cas

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

const (
	// sharedRounds is how many times the updates of a batch try to share a write, which
	// one busy name could fail for ever. After that each has its own.
	sharedRounds = 3
	// maxParallel is how many single requests one call has in flight.
	maxParallel = 64
)

var errNoTime = errors.New("the store's replies do not show its time; if they pass a proxy, let it keep the Date header")

// An update is one decision on one lock.
type update[V comparable] struct {
	name string
	// decide returns the entry to write, or nil, and the call's error. It is called
	// again after a conflict.
	decide func(rules.Entry, rules.Now) (*rules.Entry, error)
	// written is the holder's latest write, which is kept in the grant's State.
	// It spares the next write a read, and decides nothing by itself.
	written *atomic.Pointer[Item[V]]

	// item is the lock as last read or written, or nil if it must be read.
	item *Item[V]
	// read says that item was read in this round.
	read bool
	next *rules.Entry

	err  error
	done bool
}

// apply carries out updates of distinct names. Its own error concerns them all.
func (p *Provider[V]) apply(ctx context.Context, updates ...*update[V]) error {
	open := slices.Clone(updates)
	for round := 0; len(open) > 0; round++ {
		if round > 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		start := time.Now()
		now, err := p.read(ctx, open)
		if err != nil {
			return err
		}
		if writes := decide(open, now); len(writes) > 0 {
			results, err := p.write(ctx, writes, now, round < sharedRounds)
			if err != nil {
				return err
			}
			// As after a virtual machine was frozen, the reply may show that the store's
			// clock was further on than was thought.
			then, known := p.nowSince(start)
			for i, u := range writes {
				u.finish(results[i], known && then.Earliest.After(now.Latest))
			}
		}
		open = slices.DeleteFunc(open, func(u *update[V]) bool { return u.done })
	}
	return nil
}

// read gives each update an item or ends it with an error, and returns the time.
func (p *Provider[V]) read(ctx context.Context, updates []*update[V]) (rules.Now, error) {
	now, known := p.store.Now()
	var unread []*update[V]
	for _, u := range updates {
		if u.read = u.item == nil || !known; u.read {
			unread = append(unread, u)
		}
	}
	if len(unread) == 0 {
		return now, nil
	}
	sent := time.Now()
	results, err := p.store.GetBatch(ctx, storeutil.Map(unread, func(u *update[V]) string { return u.name }))
	if err != nil {
		return rules.Now{}, err
	}
	now, known = p.nowSince(sent)
	for i, u := range unread {
		u.item, u.err = &results[i].Item, results[i].Err
		u.done = u.err != nil
	}
	if !known && slices.ContainsFunc(updates, func(u *update[V]) bool { return !u.done }) {
		return rules.Now{}, errNoTime
	}
	return now, nil
}

// nowSince returns bounds on the store's time from start until now. A record is
// judged by the time before it was read: if it has run out since, its holder may
// have extended it instead.
func (p *Provider[V]) nowSince(start time.Time) (rules.Now, bool) {
	now, known := p.store.Now()
	now.Earliest = now.Earliest.Add(-time.Since(start))
	return now, known
}

// decide returns the updates that have something to write. It ends the others if
// their items are fresh, and otherwise has them read.
func decide[V comparable](updates []*update[V], now rules.Now) (writes []*update[V]) {
	for _, u := range updates {
		if u.done {
			continue
		}
		if u.next, u.err = u.decide(u.item.Entry, now); u.next != nil {
			writes = append(writes, u)
		} else if u.done = u.read; !u.done {
			u.item = nil
		} else if u.written != nil && u.err == nil {
			u.written.Store(u.item) // It may be the holder's own write, whose reply was lost.
		}
	}
	return writes
}

func (p *Provider[V]) write(ctx context.Context, updates []*update[V], now rules.Now, shared bool) ([]Result[V], error) {
	items := storeutil.Map(updates, func(u *update[V]) Item[V] { return Item[V]{u.name, *u.next, u.item.Version} })
	if shared {
		return p.store.SwapBatch(ctx, items, now)
	}
	results := make([]Result[V], len(items))
	err := parallel(len(items), func(i int) error {
		one, err := p.store.SwapBatch(ctx, items[i:i+1], now)
		copy(results[i:], one)
		return err
	})
	return results, err
}

// finish takes in the result of u's write. If its expiry was computed from a clock
// that was behind, the same decision is made again, to replace that write.
func (u *update[V]) finish(r Result[V], clockWasBehind bool) {
	switch {
	case errors.Is(r.Err, ErrConflict):
		u.item = nil
	case r.Err != nil:
		u.err, u.done = r.Err, true
	case clockWasBehind && u.err == nil && !u.next.Released:
		u.item = &Item[V]{u.name, u.item.Entry, r.Version}
	default:
		u.item, u.done = &r.Item, true
		if u.written != nil {
			u.written.Store(u.item)
		}
	}
}

// parallel calls f with each index below n, and returns the first of its errors.
func parallel(n int, f func(i int) error) error {
	errs := make([]error, n)
	storeutil.Parallel(n, maxParallel, func(i int) { errs[i] = f(i) })
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
