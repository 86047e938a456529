package jdbc

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

var errNoZone = errors.New("the time zone of its times is unknown")

// A row is a lock as it is stored, with local times. A NULL time is zero.
type row struct {
	until, at int64
	by        string
}

func parseRow(r *dialect.Row) (row, error) {
	until, err := strconv.ParseInt(r.Values[untilField], 10, 64)
	if err != nil {
		err = errors.New("its end is not a time")
	}
	// A lock is sound without its start.
	at, _ := strconv.ParseInt(r.Values[atField], 10, 64)
	bound := func(t int64) int64 { return max(-dialect.MaxTime, min(t, dialect.MaxTime)) }
	return row{bound(until), bound(at), r.Values[byField]}, err
}

func (r row) values() []string {
	return []string{untilField: dialect.FormatTime(r.until), atField: dialect.FormatTime(r.at), byField: r.by}
}

// fromJava reports whether something other than Go took the lock last.
func (r row) fromJava() bool {
	_, err := parseHolder(r.by)
	return r.by != "" && errors.Is(err, errNotGo)
}

// A lock is a row as the rules see it, at a time by the database's clock.
type lock struct {
	rules.Entry
	now rules.Now
	// stored is nil, and row is zero, if the name has no row.
	stored *dialect.Row
	row    row
}

// decode reads a row, which may be nil.
func (t *lockTable) decode(stored *dialect.Row, now rules.Now) (lock, error) {
	l := lock{now: now, stored: stored}
	if stored == nil {
		return l, nil
	}
	var h holder
	var err error
	if l.row, err = parseRow(stored); err == nil {
		h, err = parseHolder(l.row.by)
	}
	switch {
	case err == nil:
		l.Entry = t.goEntry(l.row, h, now.Earliest)
	case !errors.Is(err, errNotGo):
		return l, fmt.Errorf("the row of lock %q, locked by %.300q, is corrupt: %w; delete it", stored.Key, l.row.by, err)
	case l.row.by != "" && !t.zoneStated:
		return l, fmt.Errorf("the row of lock %q was written by %.300q, not by ShedLock for Go, and %w; "+
			"add timezone=UTC to the URL if the Java nodes are set to usingDbTime, or else the zone of their JVM, "+
			"as in timezone=Asia/Shanghai (in code, jdbc.WithTimeZone), and confirm it with shedlock doctor --watch", stored.Key, l.row.by, errNoZone)
	default:
		l.Entry = t.javaEntry(l.row, now.Earliest)
	}
	return l, nil
}

func (t *lockTable) goEntry(r row, h holder, now time.Time) rules.Entry {
	until := r.until - h.offset*minute
	e := rules.Entry{
		Owner: h.owner, Token: h.token, Since: t.since(r, now), Until: time.UnixMilli(until),
		LastTick: storeutil.FromMillis(h.lastTick), PreviousTick: storeutil.FromMillis(h.previousTick),
	}
	if r.at != 0 && h.offset != t.zone(until) {
		// The writer has another zone than we do.
		e.Since = storeutil.FromMillis(r.at - h.offset*minute)
	}
	return e
}

func (t *lockTable) javaEntry(r row, now time.Time) rules.Entry {
	_, until := t.zone.instants(r.until)
	e := rules.Entry{Owner: r.by, Since: t.since(r, now), Until: time.UnixMilli(until)}
	// Java knows no ticks, but its run served those that had come by then.
	if r.by != "" && e.Since.UnixMilli() > 0 && e.Since.Sub(now) <= shedlock.MaxTickLead {
		e.LastTick, e.PreviousTick = e.Since, e.Since
	}
	return e
}

// since returns when the lock was taken, or zero.
func (t *lockTable) since(r row, now time.Time) time.Time {
	if r.at == 0 {
		return time.Time{}
	}
	early, late := t.zone.instants(r.at)
	if late > now.UnixMilli() {
		return storeutil.FromMillis(early)
	}
	return storeutil.FromMillis(late)
}

// maxOwner cuts Java's owner to the length of ours, so that a holder has room.
const maxOwner = 120

// encode returns the row that turns l into e. A coarse column ends a lock later,
// but frees it at once.
func (t *lockTable) encode(l lock, e rules.Entry) row {
	now, end := l.now.Earliest.UnixMilli(), t.Fields[untilField].End(l.now.Earliest, e.Until).UnixMilli()
	step := t.Fields[untilField].Precision.Milliseconds()
	if end > now {
		end += step - 1
	}
	end -= end % step
	h := holder{e.Owner, e.Token, storeutil.Millis(e.LastTick), storeutil.Millis(e.PreviousTick), t.zone.offsetForEnd(now, end)}
	if len(h.owner) > maxOwner {
		h.owner = fmt.Sprintf("%.*s", maxOwner, h.owner)
	}
	r := row{until: end + h.offset*minute, at: l.row.at, by: h.String()}
	if e.Token != l.Token || r.at <= 0 {
		r.at = t.zone.local(now)
		r.at -= r.at % t.Fields[atField].Precision.Milliseconds()
	}
	if l.stored == nil {
		// A row may come and go between our read and our insert, so the database
		// takes the token from its clock as it inserts.
		r.by = h.withToken(dialect.Stamp)
	}
	return r
}
