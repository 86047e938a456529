package jdbc

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// checkedPages bounds how many pages of rows Check reads.
const checkedPages = 100

// Check implements [shedlock.Checker]. It examines the table, its collation,
// the server's role, the user's rights and up to 100,000 rows.
func (p *Provider) Check(ctx context.Context) []shedlock.Finding {
	t, err := p.examine(ctx, false)
	if err != nil {
		return []shedlock.Finding{failure("table", err)}
	}
	nameType, _, _ := t.dialect.types()
	findings := []shedlock.Finding{
		storeutil.Healthy("table", "%s has a unique name", p.tableName),
		t.nameColumn.checkCollation(", or change the column to " + nameType),
		t.checkTimes(),
	}
	err = t.session(ctx, p.db, func(q querier) error {
		findings = append(findings, p.checkWrites(ctx, t, q)...)
		findings = append(findings, p.checkRows(ctx, t, q)...)
		return nil
	})
	if err != nil {
		findings = append(findings, failure("connection", err))
	}
	return findings
}

// failure splits an error, which has its remedy after a semicolon.
func failure(check string, err error) shedlock.Finding {
	f := shedlock.Finding{Check: check, Severity: shedlock.Danger, Detail: explain(err).Error(), Remedy: "Remove the cause and check again."}
	if at := strings.LastIndex(f.Detail, "; "); at >= 0 && at+3 < len(f.Detail) {
		f.Detail, f.Remedy = f.Detail[:at], strings.ToUpper(f.Detail[at+2:at+3])+f.Detail[at+3:]
		if !strings.HasSuffix(f.Remedy, ";") {
			f.Remedy += "."
		}
	}
	return f
}

// checkCollation adds otherwise to its remedy.
func (c *column) checkCollation(otherwise string) shedlock.Finding {
	if c.folds == "" {
		return storeutil.Healthy("collation", "names that differ in letter case are different locks")
	}
	return shedlock.Finding{
		Check: "collation", Severity: shedlock.Warning,
		Detail: fmt.Sprintf(`column %s compares by %s, so names like "Report" and "report" are one lock`, c.name, c.folds),
		Remedy: "Keep names apart by more than letter case and accents" + otherwise + ".",
	}
}

func (t *table) checkTimes() shedlock.Finding {
	if t.grain == time.Millisecond {
		return storeutil.Healthy("precision", "times are kept to the millisecond")
	}
	_, want, _ := t.dialect.types()
	return shedlock.Finding{
		Check: "precision", Severity: shedlock.Warning,
		Detail: fmt.Sprintf("times are kept in steps of %v, so a lock may last that much longer", t.grain),
		Remedy: fmt.Sprintf("Change the time columns to %s.", want),
	}
}

// checkWrites sends writes that match no row.
func (p *Provider) checkWrites(ctx context.Context, t *table, q querier) []shedlock.Finding {
	found, err := p.read(ctx, t, q, nil)
	if found.state == readOnly {
		err = errReadOnly
	}
	for _, statement := range []string{
		"UPDATE {table} SET {until} = {until}, {at} = {at}, {by} = {by} WHERE 1 = 0",
		"INSERT INTO {table} ({name}, {until}, {at}, {by}) SELECT {name}, {until}, {at}, {by} FROM {table} WHERE 1 = 0",
	} {
		if err == nil {
			_, err = q.ExecContext(ctx, t.expand(statement))
		}
	}
	switch {
	case err == nil:
		return []shedlock.Finding{storeutil.Healthy("read-only", "the database takes writes"), storeutil.Healthy("rights", "the user may read, add and change locks")}
	case classify(err) == readOnlyFault:
		return []shedlock.Finding{failure("read-only", err)}
	}
	return []shedlock.Finding{failure("rights", err)}
}

func (p *Provider) checkRows(ctx context.Context, t *table, q querier) []shedlock.Finding {
	var corrupt []shedlock.Finding
	zone := storeutil.Healthy("timezone", "no row needs a time zone")
	if t.zoneStated {
		zone = storeutil.Healthy("timezone", "times are written and read in %v", t.zone)
	}
	after := ""
	for range checkedPages {
		found, err := p.readPage(ctx, t, q, "", after)
		if err != nil {
			return append(corrupt, failure("rows", err))
		}
		for i := range found.rows {
			after = found.rows[i].name
			switch l, err := t.decode(&found.rows[i], found.now); {
			case errors.Is(err, errNoZone):
				zone = failure("timezone", err)
			case err != nil:
				corrupt = []shedlock.Finding{failure("rows", err)}
			case !l.marked && t.since(&l) > l.now+shedlock.MaxTickLead.Milliseconds():
				zone = failure("timezone", fmt.Errorf("read in %v, lock %q was taken in the future, at %s; set timezone to the zone in which %.300q writes",
					t.zone, after, storeutil.FromMillis(t.since(&l)).Format(time.RFC3339), l.owner))
			}
		}
		if len(found.rows) < pageSize {
			break
		}
	}
	return append(corrupt, zone)
}
