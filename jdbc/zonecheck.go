package jdbc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A zoneCheck measures the time zone in which Java writes. If Java takes a lock
// between two reads of its row, it did so between the times of those reads, and
// locked_at shows that moment in Java's zone. Reads at 12:00 and 12:01 UTC with
// a new locked_at of 04:00 put that zone at -08:00.
//
// The zero value is ready, and safe for concurrent use.
type zoneCheck struct {
	mu    sync.Mutex
	reads map[string]lastRead
	// allRead, unless zero, is an instant at which the names that are not in reads had no row.
	allRead int64
	// measured is set once a write has shown Java's zone.
	measured bool
	// wrong is set while the latest such write contradicts our setting.
	wrong error
}

type lastRead struct{ instant, lockedAt int64 }

const (
	// All zones are a whole number of quarter hours from UTC, and at most 14 hours.
	zoneStep, maxZoneSteps = 15, 14 * 4
	// javaSkew is how far a Java node's clock may be off and still show its zone.
	javaSkew = 2 * minute
	// maxRows bounds the rows that a check reads or remembers.
	maxRows = 100_000
)

// err returns the reason to refuse all claims, if there is one: under a wrong
// zone either side may take the other's live locks.
func (z *zoneCheck) err() error {
	z.mu.Lock()
	defer z.mu.Unlock()
	return z.wrong
}

// observe notes that a name had a row, or nil, at a time by the database's clock.
func (z *zoneCheck) observe(t *lockTable, name string, stored *dialect.Row, now time.Time) {
	var r row
	if stored != nil {
		r, _ = parseRow(stored)
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	last, known := z.reads[name]
	if !known {
		if z.reads == nil || len(z.reads) > maxRows {
			z.reads, z.allRead = map[string]lastRead{}, 0
		}
		last.instant = z.allRead
	}
	if last.instant > now.UnixMilli() {
		return
	}
	z.reads[name] = lastRead{now.UnixMilli(), r.at}
	if last.instant != 0 && r.at != last.lockedAt && r.at != 0 && r.fromJava() {
		z.measure(t, name, r, last.instant, now.UnixMilli())
	}
}

func (z *zoneCheck) observePage(found page) {
	for _, r := range found.rows {
		z.observe(found.table, r.Key, &r, found.now)
	}
}

// measure judges a row that Java took between two instants.
func (z *zoneCheck) measure(t *lockTable, name string, r row, from, to int64) {
	steps := func(millis int64) float64 { return float64(millis) / float64(zoneStep*minute) }
	least := zoneStep * int64(max(math.Ceil(steps(r.at-to-javaSkew)), -maxZoneSteps))
	most := zoneStep * int64(min(math.Floor(steps(r.at-from+javaSkew)), maxZoneSteps))
	// The margin keeps a clock that is somewhat off from passing for another zone.
	margin := shedlock.MaxTickLead.Milliseconds()
	early, late := t.zone.instants(r.at)
	switch fits := t.zoneStated && late >= from-margin && early <= to+margin; {
	case least > most:
		// No zone explains it: a clock is wrong, or the row was restored or edited.
	case fits && least == most:
		z.measured, z.wrong = true, nil
	case !fits:
		setting := t.settingFor(least)
		if least < most {
			setting = "from " + setting + " to " + t.settingFor(most) + " (shedlock doctor --watch tells which)"
		}
		z.measured, z.wrong = true, fmt.Errorf("the time zone is wrong, so Go and Java may take each other's live locks: "+
			"%.300q took lock %q between %s and %s UTC, and the row says %s; the right setting is %s, or the name of that zone if it has summer time",
			r.by, name, dialect.FormatTime(from), dialect.FormatTime(to), dialect.FormatTime(r.at), setting)
	}
}

// settingFor returns the URL's parameters under which the table's times are so
// many minutes ahead of UTC.
func (t *lockTable) settingFor(offset int64) string {
	format := func(minutes int64) string {
		return time.Time{}.In(time.FixedZone("", int(minutes)*60)).Format("-07:00")
	}
	switch {
	case offset == 0:
		return "timezone=UTC"
	case t.Fields[atField].ReadInUTC:
		return "timezone=UTC&session_timezone=" + format(-offset)
	}
	return "timezone=" + format(offset)
}

// watchInterval is the pause between two readings of the table.
const watchInterval = 500 * time.Millisecond

// Watch reads the table again and again, for up to d, until it sees a Java node
// take a lock. It then reports whether the time zone is set rightly and, if not,
// the right setting. It writes nothing.
func (p *Provider) Watch(ctx context.Context, d time.Duration) []shedlock.Finding {
	const check = "java timezone"
	var z zoneCheck
	for end := time.Now().Add(d); ; {
		var start time.Time
		err := p.firstPages(ctx, func(found page) {
			if start.IsZero() {
				start = found.now
			}
			z.observePage(found)
		})
		z.allRead = start.UnixMilli()
		switch left := time.Until(end); {
		case err != nil || z.wrong != nil:
			return []shedlock.Finding{pool.Danger(check, errors.Join(err, z.wrong))}
		case z.measured:
			return []shedlock.Finding{storeutil.Healthy(check, "a Java node took a lock, and wrote the time zone that is set")}
		case left <= 0:
			return []shedlock.Finding{{
				Check: check, Severity: shedlock.Warning, Detail: fmt.Sprintf("no Java node took a lock in %v, so its time zone was not measured", d),
				Remedy: "If Java nodes share the table, watch while one of their jobs is due.",
			}}
		default:
			select {
			case <-time.After(min(left, watchInterval)):
			case <-ctx.Done():
			}
		}
	}
}
