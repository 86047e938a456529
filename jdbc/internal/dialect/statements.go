package dialect

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A Snapshot is what one statement read.
type Snapshot struct {
	Rows []Row
	// Now is the server's clock.
	Now time.Time
	// ReadOnly is set if the server takes no writes. Its rows may be behind.
	ReadOnly bool
	// State describes the connection and its server, for a [Condition].
	State string
}

// The states that a query can report of its connection.
const (
	stateWritable = "writable"
	stateReadOnly = "read-only"
	stateChanged  = "changed"
)

// selectSnapshot runs a query for rows of t, which may be empty, with one more
// row added: a NULL key, the clock, and the connection's state. Both are
// expressions. prefix goes before the first SELECT's list.
func selectSnapshot(ctx context.Context, conn *sql.Conn, t *Table, prefix, rows, clock, state string, args ...any) (Snapshot, error) {
	query := "NULL, " + clock + ", " + state
	if rows != "" {
		query = rows + " UNION ALL SELECT " + query + strings.Repeat(", NULL", len(t.Fields)-2)
	}
	found, err := selectRows(ctx, conn, prefix+query, args...)
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{Rows: found[:0]}
	for _, r := range found {
		if r.Key != "" {
			s.Rows = append(s.Rows, r)
			continue
		}
		if r.Values[1] == stateChanged {
			return Snapshot{}, ErrStale
		}
		micros, err := strconv.ParseInt(r.Values[0], 10, 64)
		if err != nil {
			return Snapshot{}, fmt.Errorf("reading the database's clock: %w", err)
		}
		s.Now, s.ReadOnly, s.State = time.UnixMicro(micros).UTC(), r.Values[1] == stateReadOnly, r.Values[1]
	}
	return s, nil
}

// selectRows runs a query whose first column is a key. NULL reads as the empty string.
func selectRows(ctx context.Context, conn *sql.Conn, query string, args ...any) ([]Row, error) {
	_, rows, err := selectWithHeadings(ctx, conn, query, args...)
	return rows, err
}

// selectWithHeadings is selectRows, and also returns the names of the values.
func selectWithHeadings(ctx context.Context, conn *sql.Conn, query string, args ...any) ([]string, []Row, error) {
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	headings, err := rows.Columns()
	if err != nil {
		return nil, nil, err
	}
	cells, dest := make([]sql.NullString, len(headings)), make([]any, len(headings))
	for i := range dest {
		dest[i] = &cells[i]
	}
	var found []Row
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return nil, nil, err
		}
		found = append(found, Row{cells[0].String, storeutil.Map(cells[1:], func(c sql.NullString) string { return c.String })})
	}
	return headings[1:], found, rows.Err()
}

// writeAll runs a statement and reports whether it wrote a row for each change.
// A change always alters its row, so it does not matter whether the driver
// counts rows found or rows changed.
func writeAll(ctx context.Context, conn *sql.Conn, changes []Change, statement string, args ...any) (bool, error) {
	result, err := conn.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n == int64(len(changes)), err
}

// micros returns a deadline as a number for a statement.
func micros(deadline time.Time) int64 {
	if deadline.IsZero() {
		return MaxTime * 1000
	}
	return deadline.UnixMicro()
}

// Discard closes a connection instead of returning it to its pool.
func Discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }

// between calls do between two statements. If do fails, it rolls back before the
// last one. A connection that cannot be restored is discarded.
func between(ctx context.Context, conn *sql.Conn, first, last string, do func() error) error {
	_, err := conn.ExecContext(ctx, first)
	if err == nil {
		err = do()
	}
	var restoreErr error
	if err != nil {
		_, restoreErr = conn.ExecContext(ctx, "ROLLBACK")
	}
	if restoreErr == nil {
		_, restoreErr = conn.ExecContext(ctx, last)
	}
	if restoreErr != nil {
		Discard(conn)
	}
	return cmp.Or(err, restoreErr)
}
