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
)

const (
	// Larger batches cost MySQL more for each row, and leave a second core idle.
	batchSize    = 64
	batchFlights = 1
)

// Provider is a [shedlock.Provider] over one SQL table, with all the optional
// interfaces. Each of its statements commits alone, so no transaction of the
// caller's affects a lock and no dead node leaves a row locked.
type Provider struct {
	db *sql.DB
	config
	// table is how the table last looked, or nil if it must be looked at.
	table atomic.Pointer[table]
	// loading is full while a call looks at the table.
	loading chan struct{}
	// surveyed is set once a look at the rows found none that needs a time zone.
	surveyed atomic.Bool
}

var _ interface {
	shedlock.Provider
	shedlock.Batcher
	shedlock.Lister
	shedlock.Unlocker
	shedlock.Checker
} = (*Provider)(nil)

// New returns a provider that uses db, whatever its driver and settings, and is
// safe for concurrent use. It does not touch the database; the first call, or
// [Provider.Ping], does.
func New(db *sql.DB, options ...Option) (*Provider, error) {
	if db == nil {
		return nil, invalid("the *sql.DB is nil")
	}
	c, err := newConfig(options)
	if err != nil {
		return nil, err
	}
	return &Provider{db: db, config: c, loading: make(chan struct{}, 1)}, nil
}

// Ping checks that the database answers and that the table is fit for locks,
// and creates it if it is missing. A table that stays missing is no error yet,
// since it may be made later; calls fail until then.
func (p *Provider) Ping(ctx context.Context) error {
	_, err := p.reload(ctx, p.table.Load())
	if errors.Is(err, errNoTable) {
		return nil
	}
	return explain(err)
}

// Close does nothing: it leaves the [sql.DB] open.
func (p *Provider) Close() error { return nil }

// Traits implements [shedlock.Provider].
func (*Provider) Traits() shedlock.Traits { return shedlock.Traits{} }

// BatchLimits implements [shedlock.Batcher].
func (*Provider) BatchLimits() (size, flights int) { return batchSize, batchFlights }
