// Package ownprovider shows a provider for a store that ShedLock does not know.
// Any store that can replace a value on condition of its version will do: package
// cas has the rest. The test beside it runs the conformance suite:
//
//	go test ./examples/ownprovider
package ownprovider

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeclock"
)

// Client stands for your store's client.
type Client interface {
	// Get returns a key and the store's time. One that is not there has version zero.
	Get(ctx context.Context, key string) (Pair, time.Time, error)
	// Scan returns the keys that have a prefix, and the store's time.
	Scan(ctx context.Context, prefix string) ([]Pair, time.Time, error)
	// Swap writes the value, or deletes the key if the value is empty, provided that
	// the key still has the version. It returns a version that was never used before.
	Swap(ctx context.Context, p Pair) (version int64, swapped bool, err error)
}

// A Pair is a key with its value and version.
type Pair struct {
	Key     string
	Value   []byte
	Version int64
}

// Provider is a [shedlock.Provider] over a [Client]. It can also list, unlock,
// prune and keep run records.
type Provider struct {
	*cas.Provider[int64]
	cas.Pruner[int64]
	cas.Runs
}

// New returns a provider that uses client.
func New(client Client) Provider {
	s := &store{client: client}
	locks := cas.New(s)
	return Provider{locks, cas.NewPruner(locks, s), cas.NewRuns(s)}
}

const (
	lockPrefix = "locks/"
	runPrefix  = "runs/"
)

type item = cas.Item[int64]

// A store is a [cas.Store], [cas.Deleter] and [cas.RunStore].
type store struct {
	client Client
	storeclock.Clock
}

// Traits allows for the estimate of the store's clock, which may be off by a round trip.
func (*store) Traits() shedlock.Traits { return shedlock.Traits{Slack: 500 * time.Millisecond} }

func (s *store) Get(ctx context.Context, name string) (item, error) {
	sent := time.Now()
	p, now, err := s.client.Get(ctx, lockPrefix+name)
	if err != nil {
		return item{}, err
	}
	s.Observe(now, 0, sent)
	if p.Version == 0 {
		return item{}, nil
	}
	return decode(p)
}

func (s *store) Create(ctx context.Context, name string, e rules.Entry) (item, error) {
	return s.Swap(ctx, name, e, 0)
}

func (s *store) Swap(ctx context.Context, name string, e rules.Entry, version int64) (item, error) {
	value, err := json.Marshal(e)
	if err != nil {
		return item{}, err
	}
	version, err = s.swap(ctx, Pair{lockPrefix + name, value, version})
	return item{Name: name, Entry: e, Version: version}, err
}

func (s *store) List(ctx context.Context, prefix string, page func([]item) error) error {
	sent := time.Now()
	pairs, now, err := s.client.Scan(ctx, lockPrefix+prefix)
	if err != nil {
		return err
	}
	s.Observe(now, 0, sent)
	items := make([]item, len(pairs))
	for i, p := range pairs {
		if items[i], err = decode(p); err != nil {
			return err
		}
	}
	return page(items)
}

func (s *store) Delete(ctx context.Context, name string, version int64) error {
	_, err := s.swap(ctx, Pair{Key: lockPrefix + name, Version: version})
	return err
}

func (s *store) GetRun(ctx context.Context, name string) (data string, version int64, err error) {
	p, _, err := s.client.Get(ctx, runPrefix+name)
	return string(p.Value), p.Version, err
}

func (s *store) SwapRun(ctx context.Context, r shedlock.RunRecord) error {
	_, err := s.swap(ctx, Pair{runPrefix + r.Name, []byte(r.Data), r.Version})
	return err
}

func (s *store) swap(ctx context.Context, p Pair) (int64, error) {
	version, swapped, err := s.client.Swap(ctx, p)
	if err == nil && !swapped {
		err = cas.ErrConflict
	}
	return version, err
}

func decode(p Pair) (item, error) {
	it := item{Name: strings.TrimPrefix(p.Key, lockPrefix), Version: p.Version}
	if err := json.Unmarshal(p.Value, &it.Entry); err != nil {
		return item{}, fmt.Errorf("key %q holds no lock: %w", p.Key, err)
	}
	return it, nil
}
