package cas

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Provider is a [shedlock.Provider], [shedlock.Prefetcher], [shedlock.Lister] and
// [shedlock.Unlocker] over a [Store].
type Provider[V comparable] struct{ store BatchStore[V] }

// New returns a provider that keeps its locks in store. It makes no call.
func New[V comparable](store Store[V]) *Provider[V] { return &Provider[V]{unbatched[V]{store}} }

// Traits implements [shedlock.Provider].
func (p *Provider[V]) Traits() shedlock.Traits { return p.store.Traits() }

// Extend implements [shedlock.Provider].
func (p *Provider[V]) Extend(ctx context.Context, e shedlock.Extension) error {
	return storeutil.Only(p.applyEach(ctx, extension[V](e)))
}

// Release implements [shedlock.Provider].
func (p *Provider[V]) Release(ctx context.Context, r shedlock.Release) error {
	return storeutil.Only(p.applyEach(ctx, release[V](r)))
}

// Inspect implements [shedlock.Provider].
func (p *Provider[V]) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	records, err := p.inspect(ctx, []string{name})
	if err != nil {
		return shedlock.Record{}, err
	}
	return records[0], nil
}

// Unlock implements [shedlock.Unlocker].
func (p *Provider[V]) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	return storeutil.Only(p.applyEach(ctx, &update[V]{name: seen.Name, decide: func(e rules.Entry, now rules.Now) (*rules.Entry, error) {
		return rules.Unlock(e, now, seen, forgetTick)
	}}))
}

// List implements [shedlock.Lister].
func (p *Provider[V]) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	start := time.Now()
	return p.store.List(ctx, prefix, func(items []Item[V]) error {
		now, known := p.nowSince(start)
		if !known && len(items) > 0 {
			return errNoTime
		}
		err := page(storeutil.Map(items, func(it Item[V]) shedlock.Record { return it.Entry.Record(it.Name, now) }))
		start = time.Now()
		return err
	})
}

func (p *Provider[V]) inspect(ctx context.Context, names []string) ([]shedlock.Record, error) {
	updates := storeutil.Map(names, func(name string) *update[V] { return &update[V]{name: name} })
	now, err := p.readAll(ctx, updates)
	if err != nil {
		return nil, err
	}
	return storeutil.Map(updates, func(u *update[V]) shedlock.Record { return u.item.Entry.Record(u.name, now) }), nil
}

// readAll is read for calls that fail as a whole if one record cannot be read.
func (p *Provider[V]) readAll(ctx context.Context, updates []*update[V]) (rules.Now, error) {
	now, err := p.read(ctx, updates)
	for _, u := range updates {
		if err == nil {
			err = u.err
		}
	}
	return now, err
}

// applyEach applies the updates and returns the error of each.
func (p *Provider[V]) applyEach(ctx context.Context, updates ...*update[V]) ([]error, error) {
	if err := p.apply(ctx, updates...); err != nil {
		return nil, err
	}
	return storeutil.Map(updates, func(u *update[V]) error { return u.err }), nil
}

func extension[V comparable](x shedlock.Extension) *update[V] {
	return byHolder[V](x.Grant, func(e rules.Entry, now rules.Now) (*rules.Entry, error) { return rules.Extend(e, now, x) })
}

func release[V comparable](r shedlock.Release) *update[V] {
	return byHolder[V](r.Grant, func(e rules.Entry, now rules.Now) (*rules.Entry, error) {
		if r.Abandon && e.Owner != r.Owner && !e.Live(now) {
			// The claim's write may still be on its way, and would spend the tick with
			// nobody to run it. A new version of the same entry makes that write fail.
			e.Released = true
			return &e, shedlock.ErrLost
		}
		return rules.Release(e, now, r)
	})
}

// byHolder returns an update that starts from the holder's latest write.
func byHolder[V comparable](g shedlock.Grant, decide func(rules.Entry, rules.Now) (*rules.Entry, error)) *update[V] {
	u := &update[V]{name: g.Name, decide: decide}
	if written, ok := g.State.(*atomic.Pointer[Item[V]]); ok {
		u.written, u.item = written, written.Load()
	}
	return u
}
