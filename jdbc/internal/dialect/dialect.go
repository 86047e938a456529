// Package dialect hides the differences between SQL databases behind one
// interface. It knows tables, rows and conditional writes, and nothing of locks.
package dialect

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Dialect is one kind of database. Each of its writes commits by itself, and
// none waits for more than about a second for what another session has locked.
type Dialect interface {
	// Fold returns the name that an unquoted identifier stands for.
	Fold(identifier string) string
	// Quote returns a name as an identifier.
	Quote(name string) string
	// Types returns the parts of a table's definition that differ.
	Types() Types
	// Clock returns an expression for the server's time in Unix microseconds.
	Clock() string

	// Session calls do with conn set up for the methods below.
	Session(ctx context.Context, conn *sql.Conn, do func() error) error

	// Describe returns a table's columns, or none if it is missing. Where a name
	// without a schema may mean several tables, it adds the schema to name.
	Describe(ctx context.Context, conn *sql.Conn, name TableName) (TableName, []Column, error)
	// Survey tells what is around a table, which need not exist.
	Survey(ctx context.Context, conn *sql.Conn, name TableName) (Survey, error)
	// Creating calls do, which creates a table, safely beside other nodes.
	Creating(ctx context.Context, conn *sql.Conn, do func() error) error

	// Select reads the rows with the given keys, and the server's clock and role.
	// It locks no row. If there are no keys, t may be nil.
	Select(ctx context.Context, conn *sql.Conn, t *Table, keys []string) (Snapshot, error)
	// Page reads up to [PageSize] rows that follow a key in the table's order,
	// and whose keys start with prefix by the table's collation.
	Page(ctx context.Context, conn *sql.Conn, t *Table, prefix, after string) ([]Row, error)

	// Update applies each change whose row still has its version and is not
	// locked by another session. It applies none unless the condition holds. If all
	// is false, any of the changes may have been applied, and only a read can tell.
	Update(ctx context.Context, conn *sql.Conn, t *Table, changes []Change, when Condition) (all bool, err error)
	// Insert is like Update, and adds each row whose key is still missing.
	Insert(ctx context.Context, conn *sql.Conn, t *Table, changes []Change, deadline time.Time) (all bool, err error)
	// Delete is like Update, and deletes each row that still has its version.
	Delete(ctx context.Context, conn *sql.Conn, t *Table, changes []Change) (all bool, err error)
}

// A Condition is what must hold of the server at a write. Zero fields ask nothing.
type Condition struct {
	// NotBefore and Deadline bound the server's clock.
	NotBefore, Deadline time.Time
	// State is that of a [Snapshot], for a write that has no read before it on the
	// same connection. It stands in for the checks that such a read makes.
	State string
}

// bounds returns the bounds on the clock as numbers for a statement.
func (c Condition) bounds() (from, to int64) {
	return max(0, c.NotBefore.UnixMicro()), micros(c.Deadline)
}

// Types are the parts of a table's definition that differ between databases.
type Types struct {
	// Exact follows a VARCHAR type, so that the column compares bytes.
	Exact string
	// Time is the type of a local time with milliseconds.
	Time string
	// Options follows the list of columns.
	Options string
}

// A Survey tells what is around a table.
type Survey struct {
	// Schema is where the table is, or would be created.
	Schema string
	// SchemaChosen is set if the connection itself asked for its schema.
	SchemaChosen bool
	// MayCreate is set if the user has the right to create the table.
	MayCreate bool
	// Namesakes are the database's other tables with the same name, in another
	// letter case or schema.
	Namesakes []TableName
}

// Named returns the dialect of that name, for writing definitions, or nil.
func Named(name string) Dialect {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "mysql":
		return MySQL{}
	case "mariadb":
		return MySQL{mariaDB: true}
	case "postgres", "postgresql":
		return postgres{}
	case "sqlite":
		return sqlite{}
	}
	return nil
}

// Detect asks the database behind conn, which is from db, what it is. The
// driver does not tell, since it may be wrapped.
func Detect(ctx context.Context, db *sql.DB, conn *sql.Conn) (Dialect, error) {
	var version string
	err := conn.QueryRowContext(ctx, "SELECT version()").Scan(&version)
	switch {
	case err != nil && strings.Contains(err.Error(), "no such function"):
		return detectSQLite(ctx, db, conn)
	case err != nil:
		return nil, err
	case strings.HasPrefix(version, "PostgreSQL"):
		return postgres{}, nil
	case strings.Contains(version, "TiDB"):
		return nil, errors.New("TiDB is not supported, as it ignores the SKIP LOCKED that our writes rely on; " +
			"keep the locks in MySQL, MariaDB or another store")
	case strings.IndexAny(version, "123456789") == 0:
		return detectMySQL(ctx, conn, version)
	}
	return nil, fmt.Errorf("the database is %q, not MySQL, MariaDB, PostgreSQL or SQLite", version)
}
