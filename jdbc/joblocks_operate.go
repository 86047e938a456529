package jdbc

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Inspect implements [shedlock.Provider]. The owner is "go:VERSION" or, for a
// hold by the scheme's own code, "other:VERSION".
func (p *JobLocks) Inspect(ctx context.Context, name string) (record shedlock.Record, err error) {
	err = p.with(ctx, func(s jobSession) error {
		r, err := s.read(ctx, name)
		if err == nil && r == nil {
			var now int64
			err = eachRow(ctx, s.q, "SELECT "+mysqlMicros, nil, func() {}, &now)
			r = &jobRow{name: name, now: time.UnixMicro(now).UTC()}
		}
		if err == nil {
			record = r.record()
		}
		return err
	})
	return record, err
}

// List implements [shedlock.Lister], in the order of the ids. A row that cannot
// be understood is an error once the others have been listed.
func (p *JobLocks) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	var unreadable error
	err := p.eachPage(ctx, prefix, func(rows []jobRow) error {
		records := make([]shedlock.Record, 0, len(rows))
		for _, r := range rows {
			// LIKE may ignore letter case.
			if !strings.HasPrefix(r.name, prefix) {
				continue
			}
			if unreadable = cmp.Or(unreadable, r.err); r.err == nil {
				records = append(records, r.record())
			}
		}
		return page(records)
	})
	return cmp.Or(err, unreadable)
}

func (p *JobLocks) eachPage(ctx context.Context, prefix string, page func([]jobRow) error) error {
	named := mysqlStartsWith("name", prefix)
	for after := int64(math.MinInt64); ; {
		var rows []jobRow
		err := p.with(ctx, func(s jobSession) (err error) {
			rows, err = scanJobs(ctx, s.q, "", fmt.Sprintf("%sid > %d AND %s ORDER BY id LIMIT %d", s.selectPage, after, named, pageSize))
			return err
		})
		if err == nil {
			err = page(rows)
		}
		if err != nil || len(rows) < pageSize {
			return err
		}
		after = rows[pageSize-1].id
	}
}

// Unlock implements [shedlock.Unlocker]. It also frees a job that the scheme's
// own code left stuck.
func (p *JobLocks) Unlock(ctx context.Context, seen shedlock.Record, _ bool) error {
	var refusal error
	err := p.with(ctx, func(s jobSession) error {
		for range jobRounds {
			r, err := s.readToDecide(ctx, seen.Name)
			if err != nil || r == nil || !r.running {
				return err
			}
			if r.live() && r.record().Owner != seen.Owner {
				refusal = shedlock.ErrHeld
				return nil
			}
			since := sql.NullInt64{Int64: r.since().Unix(), Valid: r.marked()}
			if done, err := s.write(ctx, s.freeAny, since, r.id, r.version); done || err != nil {
				return err
			}
		}
		return errJobBusy
	})
	return cmp.Or(err, refusal)
}

// Check implements [shedlock.Checker]. It examines the table, its collation and
// its rows.
func (p *JobLocks) Check(ctx context.Context) []shedlock.Finding {
	t, err := p.examine(ctx, false)
	if err != nil {
		return []shedlock.Finding{failure("table", err)}
	}
	collation := t.nameColumn.checkCollation("")
	return []shedlock.Finding{storeutil.Healthy("table", "%s has the job_locks layout", p.tableName), collation, p.checkNames(ctx), p.checkRows(ctx)}
}

func (p *JobLocks) checkNames(ctx context.Context) shedlock.Finding {
	err := p.with(ctx, func(s jobSession) error {
		var name string
		err := eachRow(ctx, s.q, "SELECT "+mysqlText("MIN(name)")+" FROM "+s.table+
			" WHERE name <> '' GROUP BY name HAVING COUNT(*) > 1 LIMIT 1", nil, func() {}, &name)
		if err == nil && name != "" {
			_, err = s.read(ctx, name)
		}
		return err
	})
	if err != nil {
		return failure("names", err)
	}
	return storeutil.Healthy("names", "no name has two rows")
}

func (p *JobLocks) checkRows(ctx context.Context) shedlock.Finding {
	finding := storeutil.Healthy("rows", "no row is malformed, or left busy by an expired lock")
	err := p.eachPage(ctx, "", func(rows []jobRow) error {
		for _, r := range rows {
			switch {
			case r.state == readOnly:
				return errReadOnly
			case r.err != nil:
				return r.err
			case r.running && !r.live():
				finding = shedlock.Finding{
					Check: "rows", Severity: shedlock.Warning,
					Detail: fmt.Sprintf("the lock %q has expired but its status is still 1, so only a Go node can run the job", r.name),
					Remedy: "Free it with: shedlock unlock NAME",
				}
			}
		}
		return nil
	})
	if err != nil {
		return failure("rows", err)
	}
	return finding
}
