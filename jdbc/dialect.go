package jdbc

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/shedlock-go/shedlock"
)

// A dialect is what differs between databases.
type dialect interface {
	// types returns the parts of the table's definition that differ.
	types() (name, time, tableOptions string)
	// create runs the table's definition, safely beside other nodes.
	create(ctx context.Context, q querier, definition string) error
	// describe reads the table's columns, or returns none if it is missing.
	describe(ctx context.Context, q querier, c *config) ([]column, error)
	// queries returns the statements for a table that was found fit.
	queries(t *table) queries
}

var dialects = map[string]dialect{
	"mysql": mysqlDialect{}, "mariadb": mysqlDialect{mariaDB: true},
	"postgres": postgresDialect{}, "postgresql": postgresDialect{},
	"sqlite": sqliteDialect{},
}

// queries reads and writes one table. Times are digits; see [row].
type queries interface {
	// read selects the name, lock_until, locked_at and locked_by of some rows,
	// and locks none. One more row has a NULL name, the clock in microseconds
	// and a [serverState].
	read(names []string) (query string, args []any)
	// page selects the same columns of the next pageSize rows after a name, in
	// the table's order, whose names start with prefix by the table's collation.
	page(prefix, after string) (query string, args []any)
	// swap applies each change whose row is still as it was read, and counts
	// them. Unless there is one change and wait is set, it passes over the rows
	// that others have locked.
	swap(ctx context.Context, q querier, changes []*change, wait bool) (sql.Result, error)
	// insert adds, in order, the rows that are still missing. It takes their
	// tokens from the clock at the write, since a row may have come and gone
	// after the read. With several rows, it soon stops waiting for others' locks.
	insert(ctx context.Context, q querier, changes []*change) error
}

// A shortcut serves the common lone calls in one statement, on a row that Go
// wrote with the same offset from UTC. Where it cannot, it writes nothing and
// returns the zero value, and [Provider.settle] decides.
type shortcut interface {
	// takes reports whether the statements can carry the name.
	takes(name string) bool
	// peek reads a row without its name, and the clock in microseconds. The clock
	// is zero if there is no row, or the server may not decide.
	peek(ctx context.Context, p *Provider, name string) (r row, clock number, err error)
	acquire(ctx context.Context, p *Provider, c *shedlock.Claim) (shedlock.Answer, error)
	// retime makes a live lock of g's end in so many milliseconds, or keeps its
	// end if that is later and extend is set.
	retime(ctx context.Context, p *Provider, g *shedlock.Grant, millis int64, extend bool) (done bool, err error)
}

// A serverState says whether the server behind a connection may decide on locks.
type serverState int64

const (
	writable serverState = iota
	readOnly
	// sessionChanged means that the connection is not set up as [server] found.
	sessionChanged
)

// resolve returns the name in the catalog that an identifier stands for.
func resolve(d dialect, identifier string) string {
	name := unquote(identifier)
	if d != (postgresDialect{}) || name != identifier {
		return name
	}
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, name)
}

func quote(d dialect, identifier string) string {
	mark := `"`
	if _, ok := d.(mysqlDialect); ok {
		mark = "`"
	}
	return mark + strings.ReplaceAll(resolve(d, identifier), mark, mark+mark) + mark
}

// A querier is a pool or one of its connections.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// eachRow scans every row into dest and calls do. Only a nil result means that
// the statement committed.
func eachRow(ctx context.Context, q querier, query string, args []any, do func(), dest ...any) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		do()
	}
	return rows.Err()
}

// A server is a database and the settings of the pool's connections to it.
type server struct {
	dialect dialect
	// The rest concerns MySQL and MariaDB.
	manualCommit bool
	// unicode is set if the connections speak utf8mb4.
	unicode bool
	// defaultZone is the server's time zone if the connections have another.
	defaultZone string
}

// probe asks the database what it is, since a driver may be wrapped.
func probe(ctx context.Context, db *sql.DB) (server, error) {
	var version string
	err := db.QueryRowContext(ctx, "SELECT version()").Scan(&version)
	switch {
	case err != nil && strings.Contains(err.Error(), "no such function"):
		return probeSQLite(ctx, db)
	case err != nil:
		return server{}, err
	case strings.HasPrefix(version, "PostgreSQL"):
		return server{dialect: postgresDialect{}}, nil
	case strings.IndexAny(version, "123456789") == 0:
		return probeMySQL(ctx, db, version)
	}
	return server{}, fmt.Errorf("the database is %q, not MySQL, MariaDB, PostgreSQL or SQLite", version)
}

// session calls do with a querier on which each statement commits alone.
func (s *server) session(ctx context.Context, db *sql.DB, do func(querier) error) error {
	if s.manualCommit {
		return borrow(ctx, db, "SET @shedlock_autocommit = @@autocommit, autocommit = 1", "SET autocommit = @shedlock_autocommit", do)
	}
	return do(db)
}

// borrow calls do on one connection, between two statements. A connection that
// cannot be restored does not go back to the pool.
func borrow(ctx context.Context, q querier, set, restore string, do func(querier) error) error {
	conn, ok := q.(*sql.Conn)
	if !ok {
		var err error
		if conn, err = q.(*sql.DB).Conn(ctx); err != nil {
			return err
		}
		defer conn.Close()
	}
	_, err := conn.ExecContext(ctx, set)
	if err == nil {
		err = do(conn)
	}
	if _, err := conn.ExecContext(ctx, restore); err != nil {
		discard(conn)
	}
	return err
}

func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }

// reconnect drops the pool's idle connections, which after a failover still
// lead to the old primary.
func reconnect(ctx context.Context, db *sql.DB) {
	for range db.Stats().Idle {
		if conn, err := db.Conn(ctx); err == nil {
			discard(conn)
		}
	}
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
