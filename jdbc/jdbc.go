// Package jdbc keeps locks in ShedLock's SQL table, on MySQL, MariaDB,
// PostgreSQL and SQLite. Java ShedLock nodes can share the table.
//
// It works over any [sql.DB] and links no driver. Its subpackages mysql,
// postgres and sqlite each link one, and register a scheme for providers.Open.
package jdbc

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeclock"
)

const (
	// Larger batches cost MySQL more for each row.
	batchSize       = 128
	batchesInFlight = 2
)

// Provider is a [shedlock.Provider] over one SQL table, with all the optional
// interfaces. It keeps run records in a second table. Each of its writes commits
// by itself, so no transaction of the caller's affects a lock.
type Provider struct {
	config
	locks *pool.Pool[lockTable]
	runs  *pool.Pool[dialect.Table]
	// clock follows the database's, for the calls that do without a read.
	clock storeclock.Clock
	// zoneCheck compares the time zone with the writes of Java's that our reads meet.
	zoneCheck zoneCheck
	// sampled is set once the first page of rows had none that needs a time zone.
	sampled atomic.Bool
}

var _ interface {
	shedlock.Provider
	shedlock.Batcher
	shedlock.BatchInspector
	shedlock.Prefetcher
	shedlock.Lister
	shedlock.Unlocker
	shedlock.Pruner
	shedlock.RunStore
	shedlock.Checker
	shedlock.Creator
	shedlock.Watcher
} = (*Provider)(nil)

// New returns a provider that uses db, whatever its driver and settings, and is
// safe for concurrent use. It does not touch the database; the first call, or
// [Provider.Ping], does.
func New(db *sql.DB, options ...Option) (*Provider, error) {
	c, err := newConfig("shedlock", options)
	if err := errors.Join(err, checkDB(db)); err != nil {
		return nil, err
	}
	return &Provider{config: c, locks: pool.New(db, c.describeLocks), runs: pool.New(db, c.describeRuns)}, nil
}

// Ping checks that the database answers and that the table is fit for locks. A
// missing table is no error: the first claim creates it, or says why it cannot.
func (p *Provider) Ping(ctx context.Context) error {
	p.locks.Forget()
	err := p.do(ctx, false, func(pool.Session, *lockTable) error { return nil })
	if errors.Is(err, pool.ErrNoTable) {
		return nil
	}
	return err
}

// Created reports whether the table of locks exists. Only a claim or the write of
// a run record creates it.
func (p *Provider) Created(ctx context.Context) (bool, error) { return p.locks.Created(ctx) }

// Close does nothing, since the provider keeps no resources and the [sql.DB] is
// the caller's. It makes the provider a providers.Store.
func (*Provider) Close() error { return nil }

// Traits implements [shedlock.Provider].
func (*Provider) Traits() shedlock.Traits { return shedlock.Traits{} }

// BatchLimits implements [shedlock.Batcher].
func (*Provider) BatchLimits() (size, inFlight int) { return batchSize, batchesInFlight }

// do is [pool.Pool.Do] on the table of locks. The first time, it reads a page of
// rows. Without a time zone one of Java's is an error for all names, since those
// nodes may misread our times as well.
func (p *Provider) do(ctx context.Context, create bool, do func(pool.Session, *lockTable) error) error {
	return p.locks.Do(ctx, create, func(s pool.Session, t *lockTable) error {
		if t != nil && !p.sampled.Load() {
			first, err := p.readPage(ctx, s, t, "", "")
			if err != nil {
				return err
			}
			for _, r := range first.rows {
				if _, err := t.decode(&r, rules.At(first.now)); errors.Is(err, errNoZone) {
					return err
				}
			}
			p.sampled.Store(true)
		}
		return do(s, t)
	})
}
