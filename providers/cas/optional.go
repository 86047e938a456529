package cas

import (
	"context"
	"errors"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Batcher is a [Provider] that is also a [shedlock.Batcher] and a
// [shedlock.BatchInspector].
type Batcher[V comparable] struct{ *Provider[V] }

// NewBatcher returns a provider that keeps its locks in store. It makes no call.
func NewBatcher[V comparable](store BatchStore[V]) *Batcher[V] {
	return &Batcher[V]{&Provider[V]{store}}
}

// BatchLimits implements [shedlock.Batcher].
func (b *Batcher[V]) BatchLimits() (size, inFlight int) { return b.store.BatchLimits() }

// AcquireBatch implements [shedlock.Batcher].
func (b *Batcher[V]) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	return b.acquire(ctx, cs)
}

// ExtendBatch implements [shedlock.Batcher].
func (b *Batcher[V]) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	return b.applyEach(ctx, storeutil.Map(es, extension[V])...)
}

// ReleaseBatch implements [shedlock.Batcher].
func (b *Batcher[V]) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	return b.applyEach(ctx, storeutil.Map(rs, release[V])...)
}

// InspectBatch implements [shedlock.BatchInspector].
func (b *Batcher[V]) InspectBatch(ctx context.Context, names []string) ([]shedlock.Record, error) {
	return b.inspect(ctx, names)
}

// A Deleter is a store that can delete a lock's record.
type Deleter[V comparable] interface {
	// Delete removes the record that has the version, or returns [ErrConflict].
	Delete(ctx context.Context, name string, version V) error
}

// Pruner is a [shedlock.Pruner] over a [Deleter].
type Pruner[V comparable] struct {
	provider *Provider[V]
	store    Deleter[V]
}

// NewPruner returns a pruner that reads through provider and deletes through store.
func NewPruner[V comparable](provider *Provider[V], store Deleter[V]) Pruner[V] {
	return Pruner[V]{provider, store}
}

// Prunable implements [shedlock.Pruner]. Any free lock's record may be deleted.
func (Pruner[V]) Prunable(seen shedlock.Record) bool { return !seen.Held }

// Prune implements [shedlock.Pruner].
func (p Pruner[V]) Prune(ctx context.Context, seen []shedlock.Record) ([]bool, error) {
	updates := storeutil.Map(seen, func(r shedlock.Record) *update[V] { return &update[V]{name: r.Name} })
	now, err := p.provider.readAll(ctx, updates)
	if err != nil {
		return nil, err
	}
	return writeEach(len(seen), func(i int) error {
		it := updates[i].item
		if !it.exists() || !rules.Prune(it.Entry, now, seen[i]) {
			return ErrConflict
		}
		return p.store.Delete(ctx, seen[i].Name, it.Version)
	})
}

// A RunStore is a store that has room for a run record beside each lock. See
// [shedlock.RunStore] for what it must keep.
type RunStore interface {
	// GetRun reads a run record. One that does not exist has version zero.
	GetRun(ctx context.Context, name string) (data string, version int64, err error)
	// SwapRun stores r.Data if the record has r.Version, or returns [ErrConflict].
	// Version zero creates the record, and empty Data deletes it; both at once
	// only check that there is none.
	SwapRun(ctx context.Context, r shedlock.RunRecord) error
}

// Runs is a [shedlock.RunStore] over a [RunStore]. It sends the requests of a
// batch concurrently.
type Runs struct{ store RunStore }

// NewRuns returns the run records of store.
func NewRuns(store RunStore) Runs { return Runs{store} }

// ReadRuns implements [shedlock.RunStore].
func (r Runs) ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error) {
	records := make([]shedlock.RunRecord, len(names))
	err := parallel(len(names), func(i int) error {
		data, version, err := r.store.GetRun(ctx, names[i])
		records[i] = shedlock.RunRecord{Name: names[i], Data: data, Version: version}
		return err
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

// SwapRuns implements [shedlock.RunStore].
func (r Runs) SwapRuns(ctx context.Context, records []shedlock.RunRecord) ([]bool, error) {
	return writeEach(len(records), func(i int) error { return r.store.SwapRun(ctx, records[i]) })
}

// writeEach makes n conditional writes, and reports which met no conflict.
func writeEach(n int, write func(i int) error) ([]bool, error) {
	written := make([]bool, n)
	err := parallel(n, func(i int) error {
		err := write(i)
		if written[i] = err == nil; errors.Is(err, ErrConflict) {
			return nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return written, nil
}
