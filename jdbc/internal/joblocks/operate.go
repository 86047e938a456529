package joblocks

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Inspect implements [shedlock.Provider]. The owner is "go:VERSION" or, for a
// lock of the scheme's own code, "other:VERSION".
func (p *Provider) Inspect(ctx context.Context, name string) (record shedlock.Record, err error) {
	err = p.pool.Do(ctx, false, func(s pool.Session, t *table) error {
		r, snapshot, err := t.find(ctx, s, name)
		if record = (shedlock.Record{Now: snapshot.Now}); r != nil {
			record = r.record()
		}
		record.Name = name
		return err
	})
	return record, err
}

// List implements [shedlock.Lister], in the order of the ids. A row that cannot
// be understood is an error once the others have been listed.
func (p *Provider) List(ctx context.Context, prefix string, yield func([]shedlock.Record) error) error {
	var unreadable error
	err := p.eachPage(ctx, prefix, func(page dialect.Snapshot) error {
		records := make([]shedlock.Record, 0, len(page.Rows))
		for _, stored := range page.Rows {
			// The collation may ignore letter case.
			if !strings.HasPrefix(stored.Values[nameField], prefix) {
				continue
			}
			r, err := parseRow(&stored, page.Now)
			if unreadable = cmp.Or(unreadable, err); err == nil {
				records = append(records, r.record())
			}
		}
		return yield(records)
	})
	return cmp.Or(err, unreadable)
}

func (p *Provider) eachPage(ctx context.Context, prefix string, visit func(dialect.Snapshot) error) error {
	for after := ""; ; {
		var page dialect.Snapshot
		err := p.pool.Do(ctx, false, func(s pool.Session, t *table) (err error) {
			if page, err = s.Dialect.Select(ctx, s.Conn, nil, nil); err != nil || t == nil {
				return err
			}
			condition := "name <> '' AND " + t.mysql.StartsWith("name", prefix)
			if after != "" {
				condition += " AND id > " + t.mysql.Literal(after)
			}
			page.Rows, err = t.mysql.PageWhere(ctx, s.Conn, &t.read, condition)
			return err
		})
		if err == nil {
			err = visit(page)
		}
		if err != nil || len(page.Rows) < dialect.PageSize {
			return err
		}
		after = page.Rows[len(page.Rows)-1].Key
	}
}

// Unlock implements [shedlock.Unlocker]. It also frees a job that the scheme's
// own code left stuck.
func (p *Provider) Unlock(ctx context.Context, seen shedlock.Record, _ bool) error {
	return p.update(ctx, seen.Name, false, func(r *row) (*state, error) {
		switch {
		case r == nil || !r.running:
			return nil, nil
		case r.live() && (r.record().Owner != seen.Owner || !seen.Since.IsZero() && !r.record().Since.Equal(seen.Since)):
			return nil, shedlock.ErrHeld
		}
		return new(r.freed()), nil
	})
}

// Check implements [shedlock.Checker]. It examines the table and any namesakes,
// its collation and its rows.
func (p *Provider) Check(ctx context.Context) (findings []shedlock.Finding) {
	p.pool.Forget()
	err := p.pool.Do(ctx, false, func(s pool.Session, t *table) error {
		where, err := p.config.setup(s.Dialect).Check(ctx, s)
		if findings = []shedlock.Finding{where}; t != nil {
			findings = append(findings, pool.CheckCollation(t.read.Fields[nameField].Column, ""), t.checkNames(ctx, s))
		}
		return err
	})
	if err != nil {
		return []shedlock.Finding{pool.Danger("table", err)}
	}
	return append(findings, p.checkRows(ctx))
}

func (t *table) checkNames(ctx context.Context, s pool.Session) shedlock.Finding {
	repeated, err := t.mysql.PageWhere(ctx, s.Conn, &t.read,
		"id IN (SELECT MIN(id) FROM "+t.read.Name+" WHERE name <> '' GROUP BY name HAVING COUNT(*) > 1)")
	if len(repeated) > 0 {
		_, _, err = t.find(ctx, s, repeated[0].Values[nameField])
	}
	if err != nil {
		return pool.Danger("names", pool.Annotate(err))
	}
	return storeutil.Healthy("names", "no name has two rows")
}

func (p *Provider) checkRows(ctx context.Context) shedlock.Finding {
	finding := storeutil.Healthy("rows", "no row is malformed, or left busy by an expired lock")
	err := p.eachPage(ctx, "", func(page dialect.Snapshot) error {
		if page.ReadOnly {
			return pool.Annotate(dialect.ErrReadOnly)
		}
		for _, stored := range page.Rows {
			r, err := parseRow(&stored, page.Now)
			if err != nil {
				return err
			}
			if r.running && !r.live() {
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
		return pool.Danger("rows", err)
	}
	return finding
}
