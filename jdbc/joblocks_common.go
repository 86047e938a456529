package jdbc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// withFresh calls do on a table, which load describes if t is nil. What was
// known of the table or the server may have gone stale, so after an error that
// will not pass it looks again and repeats do, which must allow that.
func withFresh[T any](ctx context.Context, db *sql.DB, t *T, load func(context.Context) (*T, error), do func(*T) error) (err error) {
	for try, failed := 1, false; ; try++ {
		if t == nil {
			if t, err = load(ctx); err != nil {
				return explain(err)
			}
		}
		if err = do(t); err == nil {
			return nil
		}
		f := classify(err)
		if f.passes() || failed || try == 3 {
			return explain(err)
		}
		if f == readOnlyFault {
			reconnect(ctx, db)
		}
		t, failed = nil, !errors.Is(err, errStale)
	}
}

// columns describes c's table. If it is missing and create is set, definition
// makes it first.
func (s *server) columns(ctx context.Context, db *sql.DB, c *config, definition string, create bool) (columns []column, err error) {
	err = s.session(ctx, db, func(q querier) (err error) {
		if columns, err = s.dialect.describe(ctx, q, c); err != nil || columns != nil {
			return err
		}
		why := ""
		if create {
			if cause := s.dialect.create(ctx, q, definition); cause != nil && classify(cause).passes() {
				return cause
			} else if cause != nil {
				why = fmt.Sprintf(" and could not be created (%v)", cause)
			}
			if columns, err = s.dialect.describe(ctx, q, c); err != nil || columns != nil {
				return err
			}
		}
		return fmt.Errorf("table %s %w for this user%s; create it, and grant SELECT, INSERT and UPDATE on it:\n%s",
			c.tableName, errNoTable, why, definition)
	})
	return columns, err
}

// briefWait calls do on a MySQL connection that waits as little as it can, one
// second, for rows that others have locked.
func briefWait(ctx context.Context, q querier, do func(querier) error) error {
	return borrow(ctx, q, "SET @shedlock_wait = @@innodb_lock_wait_timeout, innodb_lock_wait_timeout = 1",
		"SET innodb_lock_wait_timeout = @shedlock_wait", do)
}
