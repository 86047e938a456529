package jdbc

import (
	"context"
	"database/sql"
	"errors"
	"sync"

	"github.com/shedlock-go/shedlock/jdbc/internal/keeping"
)

// querier returns a querier that keeps the statements of lone calls prepared.
// That spares MySQL a round trip, and SQLite half of its work.
func (c *statementCache) querier(db *sql.DB) querier {
	if _, ok := db.Driver().(keeping.Driver); ok {
		return direct{db}
	}
	return preparing{db, c}
}

// preparing is a querier that keeps statements prepared in a cache.
type preparing struct {
	db    *sql.DB
	cache *statementCache
}

func (p preparing) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if !keeping.Keeps(len(args)) {
		return p.db.ExecContext(ctx, query, args...)
	}
	stmt, err := p.cache.get(ctx, p.db, query)
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(ctx, args...)
}

func (p preparing) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if !keeping.Keeps(len(args)) {
		return p.db.QueryContext(ctx, query, args...)
	}
	stmt, err := p.cache.get(ctx, p.db, query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(ctx, args...)
}

// A statementCache holds prepared statements by their text.
type statementCache struct {
	mu       sync.Mutex
	prepared map[string]*sql.Stmt
}

func (c *statementCache) get(ctx context.Context, db *sql.DB, query string) (*sql.Stmt, error) {
	c.mu.Lock()
	known := c.prepared[query]
	c.mu.Unlock()
	if known != nil {
		return known, nil
	}
	stmt, err := db.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.prepared[query]; known != nil {
		return known, stmt.Close()
	}
	if c.prepared == nil {
		c.prepared = map[string]*sql.Stmt{}
	}
	c.prepared[query] = stmt
	return stmt, nil
}

func (c *statementCache) close() error {
	c.mu.Lock()
	prepared := c.prepared
	c.prepared = nil
	c.mu.Unlock()
	var err error
	for _, stmt := range prepared {
		err = errors.Join(err, stmt.Close())
	}
	return err
}
