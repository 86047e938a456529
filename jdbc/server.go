package jdbc

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"unicode"
)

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
	// narrow is set unless the connections speak utf8mb4.
	narrow bool
	// defaultZone is the server's time zone if the connections have another.
	defaultZone string
}

// carries reports whether text can be a parameter, which is read in the
// connection's character set.
func (s *server) carries(text string) bool {
	return !s.narrow || !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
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
