package jdbc

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/providers/rules"
)

func TestHolderFormat(t *testing.T) {
	m := holder{owner: "host:12:abc-1", token: 1798874872000123, lastTick: 1798874860000, offset: -210}
	const text = "host:12:abc-1|1798874872000123|1798874860000|0000000000000|-0330"
	if got, err := parseHolder(text); m.String() != text || got != m || err != nil {
		t.Errorf("%+v is written as %s, and %s read as %+v, %v", m, m, text, got, err)
	}
	for _, java := range []string{"", "host", "a|b|c|d|e", text + " "} {
		if _, err := parseHolder(java); !errors.Is(err, errNotGo) {
			t.Errorf("%q: got %v, want errNotGo", java, err)
		}
	}
}

func tableIn(zone *time.Location) *lockTable {
	exact := dialect.Field{Precision: time.Millisecond}
	return &lockTable{Fields: []dialect.Field{exact, exact, {}}, zone: zoneOf(zone), zoneStated: true}
}

// asRead returns r as a dialect reads it.
func (r row) asRead() *dialect.Row {
	return &dialect.Row{Key: "job", Values: []string{strconv.FormatInt(r.until, 10), strconv.FormatInt(r.at, 10), r.by}}
}

func FuzzRow(f *testing.F) {
	f.Add("host:12:abc-1|1798874872000123|1798874860000|0000000000000|+0800", int64(1798874872000), int64(0))
	f.Add("|9999999999999999|179887486000x|0000000000000|*0099", int64(-1), int64(1<<62))
	f.Add("java-host", int64(1<<63-1), int64(-1<<63))
	now := time.UnixMilli(1798874872000)
	table := tableIn(berlin(f))
	f.Fuzz(func(t *testing.T, by string, until, at int64) {
		l, err := table.decode(row{until, at, by}.asRead(), rules.At(now))
		if err != nil || len(l.Owner) > maxOwner {
			return
		}
		if r := l.Record("job", l.now); r.Held != l.Until.After(now) || r.Token < 0 {
			t.Fatalf("%q reads as %+v", by, r)
		}
		// Whatever was read can be written back and read again.
		want := l.Entry
		want.Until = now.Add(time.Minute)
		again, err := table.decode(table.encode(l, want).asRead(), rules.At(now))
		if want.Since = again.Since; err != nil || again.Entry != want {
			t.Fatalf("%+v came back as %+v, %v", want, again.Entry, err)
		}
	})
}

func berlin(t testing.TB) *time.Location {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

// Around a change of the clocks, Go reads its own ends exactly, reads Java's no
// earlier than they are, and writes ends that Java reads no earlier.
func TestTimesAroundClockChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"Europe/Berlin", "America/Los_Angeles", "Australia/Lord_Howe"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		table := tableIn(zone)
		for range 2000 {
			_, change := time.Date(2027, time.Month(1+random.IntN(12)), 1, 0, 0, 0, 0, zone).ZoneBounds()
			now := change.UnixMilli() + random.Int64N(240*minute) - 120*minute
			end := now + 1 + random.Int64N(120*minute)
			r := table.encode(lock{now: rules.At(time.UnixMilli(now)), stored: &dialect.Row{}}, rules.Entry{Until: time.UnixMilli(end)})
			if l, err := table.decode(r.asRead(), rules.At(time.UnixMilli(now))); err != nil || l.Until.UnixMilli() != end {
				t.Fatalf("%s: the end %d reads as %v, %v", name, end, l.Until, err)
			}
			if _, late := table.zone.instants(table.zone.local(end)); late < end || late > end+60*minute {
				t.Fatalf("%s: Java's end %d reads as %d", name, end, late)
			}
			if during := now + random.Int64N(end-now); table.zone.local(during) >= r.until {
				t.Fatalf("%s: at %d Java takes a lock that ends at %d", name, during, end)
			}
		}
	}
}
