package jdbc

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
)

// direct is a pool whose driver takes parameters without a prepared statement.
// On it, [eachRow] goes round [sql.Rows], whose goroutine takes up to a third as
// long as a round trip on loopback. Each argument must be a [driver.Value], and
// each destination an [sql.Scanner].
type direct struct{ *sql.DB }

func (d direct) eachRow(ctx context.Context, query string, args []any, do func(), dest []any) error {
	conn, err := d.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return conn.Raw(func(raw any) error {
		queryer, ok := raw.(driver.QueryerContext)
		if !ok {
			return driver.ErrSkip
		}
		rows, err := queryer.QueryContext(ctx, query, named)
		if err != nil {
			return err
		}
		err = scanDirectly(rows, do, dest)
		return cmp.Or(rows.Close(), err)
	})
}

func scanDirectly(rows driver.Rows, do func(), dest []any) error {
	values := make([]driver.Value, len(rows.Columns()))
	for {
		if err := rows.Next(values); err == io.EOF { //nolint:errorlint // A wrapped one is a broken connection.
			return nil
		} else if err != nil {
			return err
		}
		for i, value := range values {
			if err := dest[i].(sql.Scanner).Scan(value); err != nil {
				return err
			}
		}
		do()
	}
}
