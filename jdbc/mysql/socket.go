package mysql

import (
	"context"
	"database/sql/driver"
	"net"

	"github.com/go-sql-driver/mysql"

	"github.com/shedlock-go/shedlock/jdbc/internal/keeping"
)

// A connector makes connections whose prepared statements heed a context by
// closing the socket when it ends. The driver does the same, but wakes a
// goroutine twice for every statement, which adds a tenth to a round trip on
// loopback.
type connector struct{ driver.Connector }

type connKey struct{}

func newConnector(config *mysql.Config) (driver.Connector, error) {
	// That setting asks for values to be sent in the statement's text.
	if config.InterpolateParams {
		return mysql.NewConnector(config)
	}
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		c := ctx.Value(connKey{}).(*conn)
		c.socket, err = new(net.Dialer).DialContext(ctx, network, address)
		return c.socket, err
	}
	inner, err := mysql.NewConnector(config)
	return keeping.Connector{Connector: connector{inner}}, err
}

func (k connector) Connect(ctx context.Context) (driver.Conn, error) {
	c := new(conn)
	inner, err := k.Connector.Connect(context.WithValue(ctx, connKey{}, c))
	if err != nil {
		return nil, err
	}
	c.Conn = inner.(keeping.Conn)
	return c, nil
}

type conn struct {
	keeping.Conn
	socket net.Conn
	// cut is set once the socket is closed, or about to be.
	cut bool
}

func (c *conn) IsValid() bool { return !c.cut && c.Conn.IsValid() }

func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	inner, err := c.Conn.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return stmt{inner.(keeping.Stmt), c}, nil
}

// watch closes the socket if ctx ends before finish is called. Given the
// statement's error, finish returns the one to report.
func (c *conn) watch(ctx context.Context) (finish func(error) error) {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	return func(err error) error {
		if c.cut = !stop(); c.cut && err != nil {
			return ctx.Err()
		}
		return err
	}
}

type stmt struct {
	keeping.Stmt
	conn *conn
}

func (s stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	finish := s.conn.watch(ctx)
	result, err := s.Stmt.ExecContext(context.Background(), args)
	return result, finish(err)
}

func (s stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	finish := s.conn.watch(ctx)
	found, err := s.Stmt.QueryContext(context.Background(), args)
	if err != nil {
		return nil, finish(err)
	}
	return rows{found, finish}, nil
}

type rows struct {
	driver.Rows
	finish func(error) error
}

func (r rows) Close() error { return r.finish(r.Rows.Close()) }
