// Package cas makes a [shedlock.Provider] of any store that can compare and swap.
// A new store is then its codec and its client calls: implement [Store] and pass
// it to [New].
//
// The package reads a record, decides by package rules, writes on condition that
// the record is unchanged, and starts again after a conflict. An acquisition takes
// a read and a write, a refusal a read, and a renewal or release one write. A claim that
// finds a lock at its very end, where the store's time is known too roughly to tell,
// waits until it can tell.
//
// Each further ability is a type to embed beside the Provider, so that a provider
// has only those that its store supports:
//
//	type Provider struct {
//		*cas.Provider[version] // or *cas.Batcher, for a BatchStore
//		cas.Pruner[version]    // if the store can delete
//		cas.Runs               // if it has room for run records
//	}
package cas

import (
	"context"
	"errors"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// ErrConflict is a store's answer to a write whose condition does not hold.
var ErrConflict = errors.New("cas: the record has changed")

// An Item is a stored lock and its version. V is whatever the store needs to make
// a write conditional: a revision, an ETag, or a pointer to the record as it was
// read. A name with no record has the zero Entry and the zero Version.
type Item[V comparable] struct {
	Name    string
	Entry   rules.Entry
	Version V
}

// A Store keeps one [rules.Entry] for each name. Its methods are safe for
// concurrent use and return soon after their context ends. Errors are as for a
// [shedlock.Provider]: a record that cannot be decoded is an error that names it,
// and a name that is too long is one that wraps [shedlock.ErrConfig].
//
// Create and Swap return the item as it was stored. A store that rounds times
// rounds Until up, unless the entry is Released. It may give a new owner a token
// of its own, such as the write's revision.
type Store[V comparable] interface {
	Base[V]
	// Get reads a lock, seeing every write that has completed.
	Get(ctx context.Context, name string) (Item[V], error)
	// Create stores a name's first entry, or returns [ErrConflict] if it has one.
	Create(ctx context.Context, name string, e rules.Entry) (Item[V], error)
	// Swap replaces the entry that has the version, or returns [ErrConflict]. It
	// gives the record a version that it has never had, even if e is what is stored.
	Swap(ctx context.Context, name string, e rules.Entry, version V) (Item[V], error)
}

// A BatchStore is the form of [Store] for a store that reads and writes many
// records in a round trip. The names in a call are distinct, and the result has one
// entry for each, in the same order. A call's own error concerns all of them.
type BatchStore[V comparable] interface {
	Base[V]
	// GetBatch is [Store.Get] for many names.
	GetBatch(ctx context.Context, names []string) ([]Result[V], error)
	// SwapBatch is [Store.Swap] for each item, or [Store.Create] if its Version is
	// zero. If one conflict fails a whole transaction, every item in it gets
	// [ErrConflict]; those that keep failing are then written one by one.
	//
	// The entries were decided at now. A store that counts a lock from the time of
	// its write gives it Until less now.Latest.
	SwapBatch(ctx context.Context, items []Item[V], now rules.Now) ([]Result[V], error)
	// BatchLimits is as in [shedlock.Batcher].
	BatchLimits() (size, inFlight int)
}

// A Result is the outcome for one name of a batch.
type Result[V comparable] struct {
	Item[V]
	Err error
}

// Base is what a [Store] and a [BatchStore] have in common.
type Base[V comparable] interface {
	// Now returns the store's time without a call, or false if that is unknown.
	// It must be known after a read, and in each page of a listing. A
	// storeclock.Clock that observes the replies has this method.
	Now() (rules.Now, bool)
	// List is as in [shedlock.Lister]. It may leave versions out.
	List(ctx context.Context, prefix string, page func([]Item[V]) error) error
	// Traits is as in [shedlock.Provider]. Slack must cover twice the width of Now.
	Traits() shedlock.Traits
}

// unbatched is a Store as a BatchStore whose batches have one name.
type unbatched[V comparable] struct{ Store[V] }

func (unbatched[V]) BatchLimits() (size, inFlight int) { return 1, 0 }

func (s unbatched[V]) GetBatch(ctx context.Context, names []string) ([]Result[V], error) {
	return storeutil.Map(names, func(name string) (r Result[V]) {
		r.Item, r.Err = s.Get(ctx, name)
		return r
	}), nil
}

func (s unbatched[V]) SwapBatch(ctx context.Context, items []Item[V], _ rules.Now) ([]Result[V], error) {
	return storeutil.Map(items, func(it Item[V]) (r Result[V]) {
		if it.exists() {
			r.Item, r.Err = s.Swap(ctx, it.Name, it.Entry, it.Version)
		} else {
			r.Item, r.Err = s.Create(ctx, it.Name, it.Entry)
		}
		return r
	}), nil
}

func (it Item[V]) exists() bool {
	var none V
	return it.Version != none
}
