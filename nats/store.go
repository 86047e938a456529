package nats

import (
	"context"
	"sync/atomic"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/volatile"
)

// A store is the [volatile.Store] of a Provider.
type store struct {
	// Batcher serves extensions and releases, which do not wait for the grace period
	// of a new epoch. gated serves the calls that do.
	*cas.Batcher[version]
	gated  *cas.Batcher[version]
	pruner cas.Pruner[version]

	bucket *bucket
	guard  *volatile.Guard
	// epoch is the one that was restored last, or nil before the first call.
	epoch atomic.Pointer[epoch]
	// entering holds a value while an epoch is being entered.
	entering chan struct{}
}

func newStore(b *bucket) *store {
	s := &store{bucket: b, entering: make(chan struct{}, 1)}
	gated := locks{store: s, gated: true}
	s.Batcher, s.gated = cas.NewBatcher(locks{store: s}), cas.NewBatcher(gated)
	s.pruner = cas.NewPruner(s.gated.Provider, gated)
	return s
}

func (s *store) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	return whenOpen(ctx, s, func() ([]shedlock.BatchAnswer, error) { return s.gated.AcquireBatch(ctx, cs) })
}

func (s *store) InspectBatch(ctx context.Context, names []string) ([]shedlock.Record, error) {
	return whenOpen(ctx, s, func() ([]shedlock.Record, error) { return s.gated.InspectBatch(ctx, names) })
}

func (s *store) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	_, err := whenOpen(ctx, s, func() (any, error) { return nil, s.gated.Unlock(ctx, seen, forgetTick) })
	return err
}

func (s *store) Prune(ctx context.Context, seen []shedlock.Record) ([]bool, error) {
	return whenOpen(ctx, s, func() ([]bool, error) { return s.pruner.Prune(ctx, seen) })
}
