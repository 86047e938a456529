// Package memory keeps locks in one process's memory. It excludes goroutines,
// not nodes, and so is for tests and development.
package memory

import (
	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
)

// Provider is an in-memory [shedlock.Provider]. It is also a [shedlock.Lister],
// which lists in the order of the names, a [shedlock.Unlocker], a
// [shedlock.Prefetcher], a [shedlock.Pruner] and a [shedlock.RunStore]. Like a SQL
// table, it keeps a record for every name that it has seen, until that is pruned.
//
// It has the methods of a [shedlock.Batcher] and a [shedlock.BatchInspector], but
// its batch size is one. So a test double that embeds it and overrides Acquire
// sees every claim; one that overrides BatchLimits gets batches.
type Provider struct {
	*locks
	pruner
	runs
	store *store
}

type (
	locks  = cas.Batcher[int64]
	pruner = cas.Pruner[int64]
	runs   = cas.Runs
)

// New returns an empty store.
func New() *Provider {
	s := &store{locks: map[string]item{}, runs: map[string]shedlock.RunRecord{}}
	l := cas.NewBatcher(s)
	return &Provider{l, cas.NewPruner(l.Provider, s), cas.NewRuns(s), s}
}

// Close does nothing.
func (*Provider) Close() error { return nil }
