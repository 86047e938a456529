// Package keeping makes a driver's connections keep their statements prepared,
// as pgx's do. A query can then go round sql.Rows and its goroutine.
package keeping

import (
	"context"
	"database/sql/driver"
)

// Driver is the driver of a pool that has a [Connector].
type Driver struct{ driver.Driver }

// Connector wraps a connector whose connections are a [Conn].
type Connector struct{ driver.Connector }

// Driver implements [driver.Connector].
func (k Connector) Driver() driver.Driver { return Driver{k.Connector.Driver()} }

// Connect implements [driver.Connector].
func (k Connector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := k.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return conn{inner.(Conn), map[string]Stmt{}}, nil
}

// Conn is what a connection must offer.
type Conn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

// Stmt is what its statements must offer.
type Stmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// Keeps reports whether a statement with so many arguments is worth keeping, as
// a lone call's is. Those of large batches have many forms, and so have those
// that carry their values in their text.
func Keeps(args int) bool { return args > 0 && args <= 12 }

type conn struct {
	Conn
	statements map[string]Stmt
}

func (c conn) statement(ctx context.Context, query string) (Stmt, error) {
	if s := c.statements[query]; s != nil {
		return s, nil
	}
	s, err := c.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	c.statements[query] = s.(Stmt)
	return s.(Stmt), nil
}

func (c conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if !Keeps(len(args)) {
		return c.Conn.ExecContext(ctx, query, args)
	}
	s, err := c.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return s.ExecContext(ctx, args)
}

func (c conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if !Keeps(len(args)) {
		return c.Conn.QueryContext(ctx, query, args)
	}
	s, err := c.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return s.QueryContext(ctx, args)
}

// Close frees the statements first, since they would keep a SQLite file open.
// Their errors only say that the connection is broken.
func (c conn) Close() error {
	for _, s := range c.statements {
		_ = s.Close()
	}
	return c.Conn.Close()
}
