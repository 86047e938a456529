// Package pool runs a provider's calls on the connections of an [sql.DB]. It
// remembers what it found out about the database and the provider's table, and
// finds that out again when it goes stale.
package pool

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
)

// A Pool serves the calls on one table, of which T is the provider's description.
type Pool[T any] struct {
	db       *sql.DB
	describe func(ctx context.Context, s Session, create bool) (*T, error)
	known    atomic.Pointer[knowledge[T]]
}

type knowledge[T any] struct {
	dialect dialect.Dialect
	table   *T
}

// New returns a pool over db. describe examines the table, after creating it if
// asked to. It returns nil for a table that is not created yet.
func New[T any](db *sql.DB, describe func(ctx context.Context, s Session, create bool) (*T, error)) *Pool[T] {
	return &Pool[T]{db: db, describe: describe}
}

// Forget makes the next call examine the database and the table again.
func (p *Pool[T]) Forget() { p.known.Store(nil) }

// Do calls do with a session and the table, which is nil if it is not created
// yet and create is false. An error may come from stale knowledge, so Do may
// examine both again and repeat do. The error that it returns is [Annotate]d.
func (p *Pool[T]) Do(ctx context.Context, create bool, do func(Session, *T) error) error {
	for failures := 0; ; {
		err := p.try(ctx, create, do)
		fault := dialect.Classify(err)
		if fault == dialect.Busy && ctx.Err() == nil {
			// SQLite's own waits grow long enough for a busy node to starve the others.
			time.Sleep(time.Millisecond)
			continue
		}
		if err == nil || fault.Transient() {
			return Annotate(err)
		}
		if failures++; failures > 1 && !errors.Is(err, dialect.ErrStale) || failures > 3 {
			return Annotate(err)
		}
		if p.Forget(); fault == dialect.ReadOnly {
			p.reconnect(ctx)
		}
	}
}

func (p *Pool[T]) try(ctx context.Context, create bool, do func(Session, *T) error) error {
	conn, err := p.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	var k knowledge[T]
	if known := p.known.Load(); known != nil {
		k = *known
	} else if k.dialect, err = dialect.Detect(ctx, p.db, conn); err != nil {
		return err
	}
	s := Session{conn, k.dialect}
	return s.Dialect.Session(ctx, conn, func() (err error) {
		if k.table == nil {
			if k.table, err = p.describe(ctx, s, create); err != nil {
				return err
			}
			p.known.Store(&k)
		}
		return do(s, k.table)
	})
}

func (p *Pool[T]) connect(ctx context.Context) (*sql.Conn, error) {
	conn, err := p.db.Conn(ctx)
	if err == nil || ctx.Err() == nil {
		return conn, err
	}
	if stats := p.db.Stats(); stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections {
		err = fmt.Errorf("the pool had no free connection (%d in use, the most that it may open): %w", stats.InUse, err)
	}
	return nil, err
}

// reconnect drops the idle connections, which after a failover still lead to
// the old primary.
func (p *Pool[T]) reconnect(ctx context.Context) {
	for range p.db.Stats().Idle {
		if conn, err := p.db.Conn(ctx); err == nil {
			dialect.Discard(conn)
		}
	}
}

// Annotate marks a database's error if it is transient, and adds its remedy
// after a semicolon if it has one.
func Annotate(err error) error {
	switch fault := dialect.Classify(err); {
	case fault == dialect.LockWait:
		return shedlock.Transient(fmt.Errorf("another session has the table or a row locked, as a backup may: %w", err))
	case fault.Transient():
		return shedlock.Transient(err)
	case fault == dialect.ReadOnly:
		return fmt.Errorf("%w; locks need a primary that takes writes, so a proxy such as Pgpool-II, ProxySQL or MaxScale "+
			"must send this user's reads to the primary too", err)
	case fault == dialect.Denied:
		return fmt.Errorf("%w; the user needs SELECT, INSERT and UPDATE on the table, and DELETE to prune it", err)
	case fault == dialect.BadTime:
		return fmt.Errorf("%w; a TIMESTAMP column holds no time after 2037, nor one that the server's time zone skips in spring: "+
			"change the time columns to DATETIME(3)", err)
	}
	return err
}
