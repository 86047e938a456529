package jdbc_test

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

// inZone is the parameter that puts a connection in a time zone.
func (s *site) inZone(zone string) string {
	return s.pick("time_zone="+url.QueryEscape("'"+zone+"'"), "options=-c%20TimeZone%3D"+zone, "")
}

// at opens a MySQL store whose server's clock stands still at an instant.
func (s *site) at(instant time.Time, params ...string) providers.Store {
	s.Helper()
	return s.open(append(params, fmt.Sprint("timestamp=", instant.Unix()))...)
}

func TestConnectionsInDifferentZones(t *testing.T) {
	on(t, networked, func(s *site) {
		for _, timeType := range []string{"TIMESTAMP(3)", s.pick("DATETIME(3)", "TIMESTAMPTZ", "")} {
			s.table += "x"
			s.tableOf(timeType)
			tokyo, angeles := s.open(s.inZone("Asia/Tokyo")), s.over(s.pool(s.inZone("America/Los_Angeles")))
			for _, pair := range [][2]shedlock.Provider{{tokyo, angeles}, {angeles, tokyo}} {
				g := s.take(pair[0], "job")
				if left := s.held(pair[1], "job").Left; left > long || left < long-patience {
					s.Fatalf("%s: a lock of %v has %v left", timeType, long, left)
				}
				s.release(pair[0], g)
			}
			start := time.Now()
			s.grant(angeles, claim("job", 2*time.Second))
			s.eventually("the lock ended", func() bool {
				a, err := tokyo.Acquire(s.Context(), claim("job", long))
				s.ok(err)
				return a.Verdict == shedlock.Granted
			})
			if lasted := time.Since(start); lasted < 2*time.Second-time.Millisecond {
				s.Fatalf("%s: a lock of 2s lasted %v", timeType, lasted)
			}
		}
	})
}

// While timezone= is being rolled out, the nodes disagree about it.
func TestNodesWithDifferentSettings(t *testing.T) {
	on(t, databases, func(s *site) {
		nodes := []shedlock.Provider{s.open(), s.open("timezone=Asia/Shanghai"), s.open("timezone=-08:00"), s.open("timezone=+05:30")}
		for i, holder := range nodes {
			g := s.take(holder, "job")
			for _, rival := range nodes {
				s.held(rival, "job")
			}
			want := []time.Duration{0, 8 * time.Hour, -8 * time.Hour, 5*time.Hour + 30*time.Minute}[i]
			if got := time.Until(s.localTime("locked_at", "job")); (got - want).Abs() > patience {
				s.Fatalf("node %d writes times %v from UTC, want %v", i, got, want)
			}
			s.release(holder, g)
		}
	})
}

var (
	// Berlin's clocks change at these instants.
	spring = time.Date(2027, 3, 28, 1, 0, 0, 0, time.UTC)
	autumn = time.Date(2027, 10, 31, 1, 0, 0, 0, time.UTC)
)

func TestBerlinServer(t *testing.T) {
	t.Parallel()
	for _, store := range mysqls {
		t.Run(store.Name, func(t *testing.T) {
			t.Parallel()
			server := servers.Private(t, store, "--default-time-zone=Europe/Berlin")
			for _, javaTable := range []bool{false, true} {
				for _, zone := range []string{"UTC", "Europe/Berlin"} {
					s := newSite(t, server)
					if javaTable {
						s.javaTable()
					}
					// Only UTC times in a TIMESTAMP can fall into the hour that Berlin skips.
					s.crossChanges("timezone="+zone, javaTable && zone == "UTC")
				}
			}

			// Java's sessions have the server's zone, and ours need not.
			s := newSite(t, server)
			s.javaTable()
			p, java := s.open("timezone=UTC", s.inZone("Asia/Tokyo")), javaNode{s, time.UTC}
			for range 2 {
				g := s.take(p, "job")
				if got := time.Since(s.localTime("locked_at", "job")); got.Abs() > patience || java.lock("job") {
					s.Fatalf("Java reads the lock as taken %v ago", got)
				}
				s.release(p, g)
			}
			// The zone that was noted for Tokyo's connections goes stale.
			s.exec("SET GLOBAL time_zone = 'UTC'")
			s.admin = s.pool("")
			s.take(p, "other")
			if got := time.Since(s.localTime("locked_at", "other")); got.Abs() > patience {
				s.Fatalf("in the server's new zone, Java reads the lock as taken %v ago", got)
			}
		})
	}
}

// crossChanges takes locks of 20 minutes around both changes, and wants each to
// last exactly that long.
func (s *site) crossChanges(zone string, mayFail bool) {
	const length = 20 * time.Minute
	lax := "sql_mode=%27%27"
	for _, change := range []time.Time{spring, autumn} {
		for _, minutes := range []time.Duration{-70, -40, -10, 20, 50, 104} {
			start := change.Add(minutes * time.Minute)
			holder, c := s.at(start, zone, lax), claim("job", length)
			a, err := holder.Acquire(s.Context(), c)
			if mayFail && change.Equal(spring) && minutes >= 50 {
				s.fails(err, "DATETIME(3)")
				continue
			}
			if s.ok(err); a.Verdict != shedlock.Granted {
				s.Fatalf("%s: at %v the lock of the last round is still held: %+v", zone, start, a)
			}
			rival := s.at(start.Add(length-time.Second), zone, s.inZone("America/New_York"))
			if left := s.held(rival, "job").Left; left != time.Second {
				s.Fatalf("%s: a second before its end, the lock from %v has %v left", zone, start, left)
			}
			s.release(holder, shedlock.Grant{Name: c.Name, Owner: c.Owner})
			s.grant(holder, claim("job", length))
			s.ok(holder.Close())
			s.ok(rival.Close())
		}
	}
}

func TestJavaSeesTheLockThroughTheRepeatedHour(t *testing.T) {
	on(t, mysqls, func(s *site) {
		// It is 02:50 in Berlin, and the lock ends at the second 02:10.
		p := s.at(autumn.Add(-10*time.Minute), "timezone=Europe/Berlin")
		s.grant(p, claim("go", 20*time.Minute))
		if n := s.exec("UPDATE TBL SET locked_by = 'java-host' WHERE lock_until <= '2027-10-31 02:59:59'"); n != 0 {
			s.Fatal("Java took a live lock")
		}
		s.exec("INSERT INTO TBL VALUES ('java', '2027-10-31 02:10:00', '2027-10-31 02:49:00', 'java-host')")
		if left := s.held(p, "java").Left; left != 20*time.Minute {
			s.Fatalf("Java's lock has %v left", left)
		}
	})
}

func TestTimestampEndsIn2038(t *testing.T) {
	const year = 365 * 24 * time.Hour
	on(t, mysqls, func(s *site) {
		s.javaTable()
		p := s.open("sql_mode=%27%27")
		s.release(p, s.take(p, "old"))
		for _, name := range []string{"old", "new"} {
			_, err := p.Acquire(s.Context(), claim(name, 20*year))
			s.fails(err, "DATETIME(3)")
		}
		// A century stands for never, and lasts as long as the column allows.
		s.grant(p, claim("old", 100*year))
		if until := s.localTime("lock_until", "old"); until.Year() != 2038 {
			s.Fatalf("an open-ended lock ends at %v", until)
		}
	})
}

func TestWholeSecondColumns(t *testing.T) {
	on(t, networked, func(s *site) {
		s.tableOf("TIMESTAMP(0)")
		p := s.open()
		for range 4 {
			start := time.Now()
			g := s.grant(p, claim("job", long+time.Millisecond))
			if until := s.localTime("lock_until", "job"); until.Before(start.Add(long)) {
				s.Fatalf("a lock of %v from %v ends at %v", long, start, until)
			}
			s.release(p, g)
			time.Sleep(250 * time.Millisecond)
		}
		s.finds(p, "precision", shedlock.Warning, "1s")
	})
}
