package jdbc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Check implements [shedlock.Checker]. It examines the table and any namesakes,
// its collation, the server's role, the user's rights and up to 100,000 rows.
func (p *Provider) Check(ctx context.Context) (findings []shedlock.Finding) {
	var table *lockTable
	p.locks.Forget()
	err := p.locks.Do(ctx, false, func(s pool.Session, t *lockTable) error {
		where, err := p.lockSetup(s.Dialect).Check(ctx, s)
		if table, findings = t, []shedlock.Finding{where}; t != nil {
			types := s.Dialect.Types()
			findings = append(findings, pool.CheckCollation(t.Key, ", or change the column to VARCHAR(64)"+types.Exact), t.checkPrecision(types))
		}
		return err
	})
	if err != nil {
		return []shedlock.Finding{pool.Danger("table", err)}
	}
	if table != nil {
		findings = append(findings, p.checkWrites(ctx)...)
	}
	return append(findings, p.checkRows(ctx)...)
}

func (t *lockTable) checkPrecision(types dialect.Types) shedlock.Finding {
	step := t.Fields[untilField].Precision
	if step == time.Millisecond {
		return storeutil.Healthy("precision", "times are kept to the millisecond")
	}
	return shedlock.Finding{
		Check: "precision", Severity: shedlock.Warning,
		Detail: fmt.Sprintf("times are kept in steps of %v, so a lock may last that much longer", step),
		Remedy: fmt.Sprintf("Change the time columns to %s.", types.Time),
	}
}

// checkWrites sends writes that match no row.
func (p *Provider) checkWrites(ctx context.Context) []shedlock.Finding {
	err := p.locks.Do(ctx, false, func(s pool.Session, t *lockTable) error {
		if snapshot, err := s.Dialect.Select(ctx, s.Conn, nil, nil); err != nil || t == nil {
			return err
		} else if snapshot.ReadOnly {
			return dialect.ErrReadOnly
		}
		unmatched := dialect.Change{Key: "shedlock-check", Values: row{until: day, at: day}.values(), Version: "none"}
		if _, err := s.Write(ctx, t.sql(), []dialect.Change{unmatched}, dialect.Condition{}); err != nil {
			return err
		}
		columns := t.ColumnList(s.Dialect)
		_, err := s.Conn.ExecContext(ctx, "INSERT INTO "+t.Name+" ("+columns+") SELECT "+columns+" FROM "+t.Name+" WHERE 1 = 0")
		return err
	})
	switch {
	case err == nil:
		return []shedlock.Finding{storeutil.Healthy("read-only", "the database takes writes"), storeutil.Healthy("rights", "the user may read, add and change locks")}
	case dialect.Classify(err) == dialect.Denied:
		return []shedlock.Finding{pool.Danger("rights", err)}
	}
	return []shedlock.Finding{pool.Danger("read-only", err)}
}

func (p *Provider) checkRows(ctx context.Context) []shedlock.Finding {
	var corrupt []shedlock.Finding
	zone := storeutil.Healthy("timezone", "no row needs a time zone; before a Java node joins, set timezone on every Go node: "+
		"UTC if Java is set to usingDbTime, else its JVM's zone")
	if p.zone != nil {
		zone = storeutil.Healthy("timezone", "Java nodes must write in %v; shedlock doctor --watch measures whether they do", p.zone)
	}
	err := p.firstPages(ctx, func(found page) {
		for _, r := range found.rows {
			switch l, err := found.table.decode(&r, rules.At(found.now)); {
			case errors.Is(err, errNoZone):
				zone = pool.Danger("timezone", err)
			case err != nil:
				corrupt = []shedlock.Finding{pool.Danger("rows", err)}
			case l.row.fromJava() && l.Since.Sub(found.now) > shedlock.MaxTickLead:
				zone = pool.Danger("timezone", fmt.Errorf("read in %v, lock %q was taken in the future, at %s; set timezone to the zone in which %.300q writes",
					p.zone, r.Key, l.Since.Format(time.RFC3339), l.Owner))
			}
		}
	})
	if err != nil {
		return append(corrupt, pool.Danger("rows", err))
	}
	if err := p.zoneCheck.err(); err != nil {
		zone = pool.Danger("timezone", err)
	}
	return append(corrupt, zone)
}
