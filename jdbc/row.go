package jdbc

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A row is a lock as it is stored. Its times are digits: what a wall clock
// shows, counted in milliseconds as if that clock were in UTC.
type row struct {
	name, by  string
	until, at number
}

// maxDigits is the end of the year 9999, which also stands for infinity.
const maxDigits = 253402300799999

// A number is an integer as any driver delivers it. NULL reads as zero.
type number struct {
	value   int64
	garbled bool
}

// Scan implements [sql.Scanner].
func (n *number) Scan(src any) error {
	var err error
	switch v := src.(type) {
	case nil:
		n.value = 0
	case int64:
		n.value = v
	case float64:
		n.value = nearest(v)
	case []byte:
		n.value, err = strconv.ParseInt(string(v), 10, 64)
	default:
		n.value, err = strconv.ParseInt(fmt.Sprint(v), 10, 64)
	}
	n.garbled = err != nil
	return nil
}

// nearest rounds as PostgreSQL does, and keeps infinity in range.
func nearest(f float64) int64 { return int64(max(-1<<62, min(math.RoundToEven(f), 1<<62))) }

func (n number) digits() int64 { return max(-maxDigits, min(n.value, maxDigits)) }

// A mark is what Go writes in locked_by:
//
//	owner|token|tick|previous tick|offset
//
// Java replaces all of it when it takes the lock, so no part outlives its owner.
// The fields have fixed widths, which lets SQL cut them from the end.
type mark struct {
	owner string
	token int64
	// tick and previous are Unix milliseconds, or zero. The second is the last
	// tick as the owner found it.
	tick, previous int64
	// offset is how many minutes the digits of lock_until are ahead of UTC. With
	// it, Go nodes agree in the hour that a zone repeats, and even while they are
	// set to different zones.
	offset int
}

const (
	tokenWidth, tickWidth, offsetWidth = 16, 13, 5
	// These are the distances of a field's start from the end of the mark.
	previousAt = tickWidth + 1 + offsetWidth
	tickAt     = tickWidth + 1 + previousAt
	tokenAt    = tokenWidth + 1 + tickAt
)

// markShape matches, in LIKE, the fields between a mark's owner and its offset.
var markShape = "|" + strings.Repeat("_", tokenWidth) + strings.Repeat("|"+strings.Repeat("_", tickWidth), 2)

var errNoMark = errors.New("not written by Go")

func (m *mark) String() string {
	b := make([]byte, 0, 192)
	b = appendField(append(b, m.owner...), m.token, tokenWidth)
	b = appendField(appendField(b, m.tick, tickWidth), m.previous, tickWidth)
	return string(appendOffset(b, m.offset))
}

func appendField(b []byte, n int64, width int) []byte {
	return appendDigits(append(b, '|'), n, width)
}

func appendDigits(b []byte, n int64, width int) []byte {
	b = append(b, make([]byte, width)...)
	for i := 1; i <= width; i, n = i+1, n/10 {
		b[len(b)-i] = '0' + byte(n%10)
	}
	return b
}

func appendOffset(b []byte, minutes int) []byte {
	sign := "|+"
	if minutes < 0 {
		sign, minutes = "|-", -minutes
	}
	return appendDigits(append(b, sign...), int64(minutes/60*100+minutes%60), offsetWidth-1)
}

// parseMark returns errNoMark for text that does not have a mark's shape, and
// another error for a mark that is damaged.
func parseMark(by string) (mark, error) {
	end := len(by)
	for _, at := range [...]int{tokenAt, tickAt, previousAt, offsetWidth} {
		if end <= at || by[end-at-1] != '|' {
			return mark{}, errNoMark
		}
	}
	sound := true
	field := func(at, width int) (n int64) {
		for _, c := range []byte(by[end-at : end-at+width]) {
			sound, n = sound && '0' <= c && c <= '9', n*10+int64(c-'0')
		}
		return n
	}
	hours, minutes := field(offsetWidth-1, 2), field(2, 2)
	m := mark{by[:end-tokenAt-1], field(tokenAt, tokenWidth), field(tickAt, tickWidth), field(previousAt, tickWidth), int(hours*60 + minutes)}
	sign := by[end-offsetWidth]
	if sign == '-' {
		m.offset = -m.offset
	}
	if !sound || sign != '+' && sign != '-' || minutes >= 60 || by[end-tokenAt] == '9' {
		return mark{}, errors.New("its numbers are damaged")
	}
	return m, nil
}

// A lock is a row, understood.
type lock struct {
	// row is nil if the name has none.
	row *row
	// mark has only the owner and the tick unless marked is set.
	mark
	marked bool
	// until and now are Unix milliseconds, and clock is now to the microsecond.
	until, now int64
	clock      time.Time
}

func (l *lock) live() bool                { return l.until > l.now }
func (l *lock) ownedBy(owner string) bool { return l.marked && l.owner == owner }

// decode reads r, which may be nil, at the given time by the store's clock.
func (t *table) decode(r *row, clock time.Time) (l lock, err error) {
	l = lock{row: r, now: clock.UnixMilli(), clock: clock}
	if r == nil {
		return l, nil
	}
	l.mark, err = parseMark(r.by)
	if r.until.garbled {
		err = errors.New("its end is not a time")
	}
	switch {
	case err == nil:
		l.marked, l.until = true, r.until.digits()-int64(l.offset)*minute
		return l, nil
	case !errors.Is(err, errNoMark):
		return l, fmt.Errorf("the row of lock %q, locked by %.300q, is corrupt: %w; delete it", r.name, r.by, err)
	case r.by != "" && !t.zoneStated:
		return l, fmt.Errorf("the row of lock %q was written by %.300q, not by ShedLock for Go, and %w; "+
			"add timezone=UTC to the URL if the Java nodes are set to usingDbTime, or else the zone of their JVM, "+
			"as in timezone=Asia/Shanghai (in code, jdbc.WithTimeZone)", r.name, r.by, errNoZone)
	}
	l.owner = r.by
	_, l.until = instants(t.zone, r.until.digits())
	// Java knows no ticks, but its run served those that had come by then.
	if since := t.since(&l); r.by != "" && since <= l.now+shedlock.MaxTickLead.Milliseconds() {
		l.tick, l.previous = max(0, since), max(0, since)
	}
	return l, nil
}

// since returns when the lock was taken, in Unix milliseconds, or zero.
func (t *table) since(l *lock) int64 {
	if l.row == nil || l.row.at.value == 0 {
		return 0
	}
	if l.marked && l.offset != offsetAt(t.zone, l.until) {
		return l.row.at.digits() - int64(l.offset)*minute
	}
	early, late := instants(t.zone, l.row.at.digits())
	if late > l.now {
		return early
	}
	return late
}

// record leaves out the name and Since, which a decision does not need.
func (l *lock) record() shedlock.Record {
	r := shedlock.Record{Held: l.live(), Owner: l.owner, Token: l.token, LastTick: storeutil.FromMillis(l.tick), Now: l.clock}
	if r.Held {
		r.Left = time.UnixMilli(l.until).Sub(time.UnixMilli(l.now))
	}
	return r
}

// A change is a row to write, on condition that the old one is still there.
type change struct {
	name string
	// old is nil for a row to add.
	old *row
	by  string
	// until and at are digits. If at is zero, locked_at stays as it is.
	until, at int64
	// end is until in Unix milliseconds.
	end int64
}

// rewrite returns the change that gives l the mark m and makes it end at a Unix
// millisecond. A coarse column ends it later, but frees it at once.
func (t *table) rewrite(l *lock, m mark, end int64) *change {
	grain := t.grain.Milliseconds()
	if end > l.now {
		end += grain - 1
	}
	end -= end % grain
	m.offset = offsetForEnd(t.zone, l.now, end)
	c := &change{old: l.row, by: m.String(), until: end + int64(m.offset)*minute, end: end}
	if l.row != nil {
		c.name = l.row.name
	}
	return c
}

// aroundToken returns the text of c.by before and after the token.
func (c *change) aroundToken() (head, tail string) {
	return c.by[:len(c.by)-tokenAt], c.by[len(c.by)-tokenAt+tokenWidth:]
}

// formatDigits writes digits as MySQL and SQLite read them.
func formatDigits(digits int64) string {
	return time.UnixMilli(digits).UTC().Format("2006-01-02 15:04:05.000")
}
