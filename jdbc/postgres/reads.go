package postgres

import (
	"context"
	"database/sql/driver"
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
)

// A connector makes connections that read locks without pgx's type system, which
// plans each column anew for every query and adds a twentieth to a lone skip.
type connector struct{ driver.Connector }

func (k connector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := k.Connector.Connect(ctx)
	if c, ok := inner.(*stdlib.Conn); ok && c.Conn().Config().DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		return conn{c, c.Conn()}, nil
	}
	return inner, err
}

type conn struct {
	*stdlib.Conn
	pgx *pgx.Conn
}

var inBinary = []int16{pgtype.BinaryFormatCode}

// QueryContext leaves all to pgx but a query by one text for texts and floats.
func (c conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	key, ok := "", len(args) == 1
	if ok {
		key, ok = args[0].Value.(string)
	}
	if !ok {
		return c.Conn.QueryContext(ctx, query, args)
	}
	statement, err := c.pgx.Prepare(ctx, query, query)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(statement.Fields, func(f pgconn.FieldDescription) bool {
		return f.DataTypeOID != pgtype.TextOID && f.DataTypeOID != pgtype.Float8OID
	}) {
		return c.Conn.QueryContext(ctx, query, args)
	}
	result := c.pgx.PgConn().ExecStatement(ctx, statement, [][]byte{[]byte(key)}, nil, inBinary)
	// The table may have been altered. If this fails too, the connection is closed.
	forget := func() { _ = c.pgx.Deallocate(ctx, query) }
	return rows{result, statement.Fields, forget}, nil
}

type rows struct {
	result *pgconn.ResultReader
	fields []pgconn.FieldDescription
	// forget drops the statement after an error.
	forget func()
}

// Columns gives no names, which nobody reads.
func (r rows) Columns() []string { return make([]string, len(r.fields)) }

func (r rows) Next(dest []driver.Value) error {
	if !r.result.NextRow() {
		if err := r.Close(); err != nil {
			r.forget()
			return err
		}
		return io.EOF
	}
	for i, value := range r.result.Values() {
		switch {
		case value == nil:
			dest[i] = nil
		case r.fields[i].DataTypeOID == pgtype.Float8OID:
			dest[i] = math.Float64frombits(binary.BigEndian.Uint64(value))
		default:
			dest[i] = string(value)
		}
	}
	return nil
}

func (r rows) Close() error {
	_, err := r.result.Close()
	return err
}
