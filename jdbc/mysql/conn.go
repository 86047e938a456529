package mysql

import (
	"context"
	"database/sql/driver"
	"net"

	"github.com/go-sql-driver/mysql"
)

// A connector makes connections on which a statement with parameters starts or
// wakes no goroutine. With the driver alone, that adds a tenth to a round trip
// on loopback.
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
	return connector{inner}, err
}

func (k connector) Connect(ctx context.Context) (driver.Conn, error) {
	c := &conn{statements: map[string]statement{}}
	inner, err := k.Connector.Connect(context.WithValue(ctx, connKey{}, c))
	if err != nil {
		return nil, err
	}
	c.driverConn = inner.(driverConn)
	return c, nil
}

func (k connector) Driver() driver.Driver { return keepingDriver{k.Connector.Driver()} }

type keepingDriver struct{ driver.Driver }

// KeepsStatements tells package jdbc that it need not prepare any.
func (keepingDriver) KeepsStatements() {}

type driverConn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

type statement interface {
	driver.StmtExecContext
	driver.StmtQueryContext
}

// A conn keeps its statements with parameters prepared, of which the providers
// have a few, and heeds their contexts by closing its socket.
type conn struct {
	driverConn
	statements map[string]statement
	socket     net.Conn
	// cut is set once the socket is closed, or about to be.
	cut bool
}

func (c *conn) IsValid() bool { return !c.cut && c.driverConn.IsValid() }

// begin returns the statement, and closes the socket if ctx ends before finish
// is called. Given the statement's error, finish returns the one to report.
func (c *conn) begin(ctx context.Context, query string) (_ statement, finish func(error) error, _ error) {
	if c.statements[query] == nil {
		prepared, err := c.PrepareContext(ctx, query)
		if err != nil {
			return nil, nil, err
		}
		c.statements[query] = prepared.(statement)
	}
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	return c.statements[query], func(err error) error {
		if c.cut = !stop(); c.cut && err != nil {
			return ctx.Err()
		}
		return err
	}, nil
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) == 0 {
		return c.driverConn.ExecContext(ctx, query, nil)
	}
	s, finish, err := c.begin(ctx, query)
	if err != nil {
		return nil, err
	}
	result, err := s.ExecContext(context.Background(), args)
	return result, finish(err)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if len(args) == 0 {
		return c.driverConn.QueryContext(ctx, query, nil)
	}
	s, finish, err := c.begin(ctx, query)
	if err != nil {
		return nil, err
	}
	found, err := s.QueryContext(context.Background(), args)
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
