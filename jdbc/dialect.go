package jdbc

import (
	"context"
	"database/sql"
	"strings"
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
