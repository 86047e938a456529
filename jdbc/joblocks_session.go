package jdbc

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

// A jobSession is a table, and connections on which each statement commits alone.
type jobSession struct {
	*jobTable
	p *JobLocks
	q querier
}

// with is [Provider.with] for a job_locks table.
func (p *JobLocks) with(ctx context.Context, do func(jobSession) error) error {
	return withFresh(ctx, p.db, p.table.Load(), p.load, func(t *jobTable) error {
		return t.session(ctx, p.db, func(q querier) error { return do(jobSession{t, p, q}) })
	})
}

// scanJobs runs selectRow for a name or, if that is empty, selectPage.
func scanJobs(ctx context.Context, q querier, name, query string, args ...any) (rows []jobRow, err error) {
	var id, status, version, updated, now, serial, state sql.NullInt64
	var stored sql.NullString
	dest := []any{&id, &status, &version, &updated, &now, &serial, &state}
	if name == "" {
		dest = slices.Insert(dest, 0, any(&stored))
	}
	err = eachRow(ctx, q, query, args, func() {
		r := jobRow{
			jobMark: jobMark{id.Int64, version.Int64}, name: name + stored.String, running: status.Int64 == 1,
			now: time.UnixMicro(now.Int64).UTC(), serial: serial.Int64, state: serverState(state.Int64),
		}
		if updated.Valid {
			r.updated = time.Unix(updated.Int64, 0)
		}
		if !status.Valid || !version.Valid || status.Int64 != 0 && !r.running {
			r.err = fmt.Errorf("the row of %q, with id %d, is not a lock; its status must be 0 or 1, and its version a number", r.name, r.id)
		}
		rows = append(rows, r)
	}, dest...)
	return rows, err
}

// read returns the row of a name, or nil if it has none.
func (s jobSession) read(ctx context.Context, name string) (*jobRow, error) {
	q, value, args := s.q, "?", []any{name}
	if !s.carries(name) {
		q, value, args = s.q, literal(name), nil
	}
	rows, err := scanJobs(ctx, q, name, s.selectRow+value+" LIMIT 2", args...)
	switch {
	case err != nil || len(rows) == 0:
		return nil, err
	case len(rows) > 1:
		return nil, fmt.Errorf("the name %q has several rows, with ids %d and %d, so two nodes could hold it; delete all but one", name, rows[0].id, rows[1].id)
	}
	return &rows[0], rows[0].err
}

// readToDecide is read on a server whose answer counts.
func (s jobSession) readToDecide(ctx context.Context, name string) (*jobRow, error) {
	r, err := s.read(ctx, name)
	switch {
	case err != nil || r == nil:
		return nil, err
	case r.state == readOnly:
		return nil, errReadOnly
	case r.state == sessionChanged:
		return nil, errStale
	}
	return r, nil
}

// create adds an idle row unless the name has one. With no unique index, only
// the range locks of REPEATABLE READ keep two nodes from both adding it. They
// last for the one statement, and a deadlock between them is retried.
func (s jobSession) create(ctx context.Context, name string) error {
	select {
	case s.p.creating <- struct{}{}:
		defer func() { <-s.p.creating }()
	case <-ctx.Done():
		return ctx.Err()
	}
	value := literal(name)
	insert := s.insertRow + value + " FROM DUAL WHERE @@autocommit AND NOT EXISTS (SELECT 1 FROM " + s.table + " WHERE name = " + value + " FOR UPDATE)"
	// The server goes on waiting for a locked row after its client has left, and
	// keeps the rows before it locked.
	return briefWait(ctx, s.q, func(q querier) error {
		return borrow(ctx, q, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "ROLLBACK", func(q querier) error {
			_, err := q.ExecContext(ctx, insert)
			return err
		})
	})
}

// write reports whether an update matched its row.
func (s jobSession) write(ctx context.Context, statement string, args ...any) (bool, error) {
	result, err := s.q.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

func (s jobSession) take(ctx context.Context, old *jobRow, m jobMark, d time.Duration) (bool, error) {
	return s.write(ctx, s.takeRow, d.Microseconds(), m.since().Unix()+1, m.version, old.id, old.version, old.marked())
}

// retime runs extendRow or holdRow.
func (s jobSession) retime(ctx context.Context, statement string, m jobMark, d time.Duration) (bool, error) {
	return s.write(ctx, statement, d.Microseconds(), m.since().Unix()+1, m.id, m.version)
}

// free runs freeLive, freeExpired or freeAny on a hold by Go.
func (s jobSession) free(ctx context.Context, statement string, m jobMark) (bool, error) {
	return s.write(ctx, statement, m.since().Unix(), m.id, m.version)
}
