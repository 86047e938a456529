package jdbc

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"
)

func TestMarkFormat(t *testing.T) {
	m := mark{owner: "host:12:abc-1", token: 1798874872000123, tick: 1798874860000, offset: -210}
	const text = "host:12:abc-1|1798874872000123|1798874860000|0000000000000|-0330"
	if got, err := parseMark(text); m.String() != text || got != m || err != nil {
		t.Errorf("%+v is written as %s, and %s read as %+v, %v", m, &m, text, got, err)
	}
	for _, java := range []string{"", "host", "a|b|c|d|e", text + " "} {
		if _, err := parseMark(java); !errors.Is(err, errNoMark) {
			t.Errorf("%q: got %v, want errNoMark", java, err)
		}
	}
}

func FuzzRow(f *testing.F) {
	f.Add("host:12:abc-1|1798874872000123|1798874860000|0000000000000|+0800", int64(1798874872000), int64(0))
	f.Add("|9999999999999999|179887486000x|0000000000000|*0099", int64(-1), int64(1<<62))
	f.Add("java-host", int64(1<<63-1), int64(-1<<63))
	now := time.UnixMilli(1798874872000)
	table := &table{zone: berlin(f), zoneStated: true, grain: time.Millisecond}
	f.Fuzz(func(t *testing.T, by string, until, at int64) {
		l, err := table.decode(&row{"job", by, number{value: until}, number{value: at}}, now)
		if err != nil {
			return
		}
		if r := l.record(); r.Held != (r.Left > 0) || r.Token < 0 {
			t.Fatalf("%q reads as %+v", by, r)
		}
		// Whatever was read can be written back and read again.
		c := table.rewrite(&l, l.mark, l.now+minute)
		again, err := table.decode(&row{by: c.by, until: number{value: c.until}}, now)
		if again.offset = l.offset; err != nil || again.mark != l.mark || again.until != l.now+minute {
			t.Fatalf("%+v came back as %+v, %v", l, again, err)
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
		digits := func(millis int64) int64 { return millis + int64(offsetAt(zone, millis))*minute }
		table := &table{zone: zone, zoneStated: true, grain: time.Millisecond}
		for range 2000 {
			_, change := time.Date(2027, time.Month(1+random.IntN(12)), 1, 0, 0, 0, 0, zone).ZoneBounds()
			now := change.UnixMilli() + random.Int64N(240*minute) - 120*minute
			end := now + 1 + random.Int64N(120*minute)
			c := table.rewrite(&lock{now: now}, mark{}, end)
			if l, err := table.decode(&row{by: c.by, until: number{value: c.until}}, time.UnixMilli(now)); err != nil || l.until != end {
				t.Fatalf("%s: the end %d reads as %d, %v", name, end, l.until, err)
			}
			if _, late := instants(zone, digits(end)); late < end || late > end+60*minute {
				t.Fatalf("%s: Java's end %d reads as %d", name, end, late)
			}
			if during := now + random.Int64N(end-now); digits(during) >= c.until {
				t.Fatalf("%s: at %d Java takes a lock that ends at %d", name, during, end)
			}
		}
	}
}
