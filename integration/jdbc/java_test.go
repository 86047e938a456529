package jdbc_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
)

// A javaNode sends the statements of Java's ShedLock on its own clock, with the
// local times of its JVM's zone.
type javaNode struct {
	*site
	zone *time.Location
}

func (j javaNode) in(d time.Duration) string {
	return time.Now().Add(d).In(j.zone).Format(timeLayout)
}

// plant adds a row that was taken and ends so long from now.
func (j javaNode) plant(name string, taken, ends time.Duration) {
	j.Helper()
	j.exec("INSERT INTO TBL (name, lock_until, locked_at, locked_by) VALUES (?, ?, ?, 'java-host')", name, j.in(ends), j.in(taken))
}

func (j javaNode) lock(name string) bool {
	j.Helper()
	return j.exec("UPDATE TBL SET lock_until = ?, locked_at = ?, locked_by = 'java-host' WHERE name = ? AND lock_until <= ?",
		j.in(long), j.in(0), name, j.in(0)) > 0
}

func (j javaNode) unlock(name string, hold time.Duration) {
	j.Helper()
	j.exec("UPDATE TBL SET lock_until = ? WHERE name = ? AND locked_by = 'java-host'", j.in(hold), name)
}

func TestJavaAndGoExcludeEachOther(t *testing.T) {
	on(t, databases, func(s *site) {
		s.javaTable()
		for _, zone := range []string{"UTC", "Asia/Kathmandu", "America/Los_Angeles"} {
			java, p, name := javaNode{s, s.zone(zone)}, s.open("timezone="+zone), zone
			java.plant(name, -time.Minute, long)
			if left := s.held(p, name).Left; left < long/2 || left > long {
				s.Fatalf("%s: Java's lock of %v has %v left", zone, long, left)
			}
			r, err := p.Inspect(s.Context(), name)
			s.ok(err)
			if !r.Held || r.Owner != "java-host" || (time.Since(r.Since)-time.Minute).Abs() > patience {
				s.Fatalf("%s: Java's lock shows as %+v", zone, r)
			}
			var token int64
			for range 2 {
				java.unlock(name, -time.Millisecond)
				first := s.take(p, name)
				s.release(p, first)
				second := s.take(p, name)
				if first.Token <= token || second.Token <= first.Token {
					s.Fatalf("%s: tokens %d, %d and %d do not rise", zone, token, first.Token, second.Token)
				}
				if java.lock(name) {
					s.Fatalf("%s: Java took Go's live lock", zone)
				}
				s.release(p, second)
				s.eventually("Java took the released lock", func() bool { return java.lock(name) })
				s.lost(p.Extend(s.Context(), shedlock.Extension{Grant: second, For: long}))
				s.lost(p.Release(s.Context(), shedlock.Release{Grant: second, Abandon: true}))
				s.held(p, name)
				token = second.Token
			}
		}
	})
}

func TestRowAsJavaReadsIt(t *testing.T) {
	on(t, databases, func(s *site) {
		p := s.open()
		// The first run adds the row, and the second changes it.
		for range 2 {
			l, err := executor(p).Acquire(s.Context(), shedlock.Config{Name: "job", AtMostFor: 20 * time.Minute, AtLeastFor: 5 * time.Minute})
			s.ok(err)
			at := s.localTime("locked_at", "job")
			if until := s.localTime("lock_until", "job"); until.Sub(at) != 20*time.Minute || time.Since(at).Abs() > patience {
				s.Fatalf("the row runs from %v to %v", at, until)
			}
			s.ok(l.Release(s.Context()))
			if held := s.localTime("lock_until", "job").Sub(s.localTime("locked_at", "job")); held < 5*time.Minute || held > 5*time.Minute+patience {
				s.Fatalf("the released row is held for %v", held)
			}
			s.exec("UPDATE TBL SET lock_until = locked_at")
		}
	})
}

func TestJavasRunServesEarlierTicks(t *testing.T) {
	on(t, databases, func(s *site) {
		s.ourTable()
		p := s.open("timezone=Asia/Shanghai")
		javaNode{s, s.zone("Asia/Shanghai")}.plant("job", -time.Hour, -time.Minute)
		served := time.Now().Add(-61 * time.Minute)
		s.expect(p, tickClaim("job", served), shedlock.TickDone)
		s.release(p, s.take(p, "job"))
		s.expect(p, tickClaim("job", served), shedlock.TickDone)
		s.grant(p, tickClaim("job", served.Add(2*time.Minute)))
	})
}

func TestJavasRowNeedsTheZone(t *testing.T) {
	on(t, databases, func(s *site) {
		p := s.open()
		s.take(p, "ours")
		javaNode{s, time.UTC}.plant("java", -time.Hour, -time.Minute)
		words := []string{`"java"`, "java-host", "timezone="}
		s.refuses(p, "java", words...)
		answers, err := p.(shedlock.Batcher).AcquireBatch(s.Context(), []shedlock.Claim{claim("java", long), claim("other", long)})
		s.ok(err)
		s.fails(answers[0].Err, words...)
		s.ok(answers[1].Err)
		_, err = providers.Open(s.Context(), s.address())
		s.fails(err, words...)
		s.refuses(s.over(s.admin), "unrelated", words...)
		s.finds(s.over(s.admin), "timezone", shedlock.Danger, "timezone=")
		s.take(s.open("timezone=utc"), "java")
	})
}

func TestUnlockEndsJavasLock(t *testing.T) {
	on(t, databases, func(s *site) {
		s.ourTable()
		p, java := s.open("timezone=Asia/Tokyo"), javaNode{s, s.zone("Asia/Tokyo")}
		java.plant("job", -time.Minute, long)
		seen, err := executor(p).Unlock(s.Context(), "job", true)
		s.ok(err)
		java.unlock("job", long)
		r, err := p.Inspect(s.Context(), "job")
		s.ok(err)
		if seen.Owner != "java-host" || r.Held || seen.LastTick.IsZero() || !r.LastTick.Equal(seen.LastTick) {
			s.Fatalf("%+v became %+v", seen, r)
		}
		s.eventually("Java took the lock", func() bool { return java.lock("job") })
	})
}

func TestEmptyRowsAreFree(t *testing.T) {
	on(t, databases, func(s *site) {
		s.tableOf("TIMESTAMP(3)")
		s.exec("INSERT INTO TBL (name) VALUES ('a'), ('b'), ('c')")
		p := s.open()
		s.take(p, "a")
		s.winsBatch(p, "b", "c")
		s.exec("UPDATE TBL SET lock_until = NULL")
		s.take(p, "a")
		s.winsBatch(p, "b", "c")
		if s.isMySQL() {
			_, err := s.pool("sql_mode=%27%27").Exec(s.sql("UPDATE TBL SET lock_until = 0, locked_at = 0"))
			s.ok(err)
			s.take(p, "a")
			s.winsBatch(p, "b", "c")
		}
	})
}

func TestEndlessLockCanBeUnlocked(t *testing.T) {
	on(t, databases, func(s *site) {
		p := s.open()
		s.take(p, "job")
		s.exec("UPDATE TBL SET lock_until = " + s.pick("'9999-12-31'", "'infinity'", "'9999-12-31'"))
		if left := s.held(p, "job").Left; left < 100*365*24*time.Hour {
			s.Fatalf("it has %v left", left)
		}
		_, err := executor(p).Unlock(s.Context(), "job", true)
		s.ok(err)
		s.take(p, "job")
	})
}

func TestCorruptRowFailsOnlyItself(t *testing.T) {
	on(t, databases, func(s *site) {
		p := s.open()
		s.release(p, s.take(p, "bad"))
		sound := s.text("SELECT locked_by FROM TBL")
		// One wrong character in the token, the tick and the previous tick. Some
		// still leave what a database reads as a number.
		for _, wrong := range []struct {
			fromEnd int
			text    string
		}{{40, "x"}, {25, "x"}, {10, "x"}, {25, "|"}, {50, "9"}, {50, "-"}, {33, "-"}, {33, " "}, {19, "+"}, {7, " "}, {22, "."}} {
			at := len(sound) - wrong.fromEnd
			s.exec("UPDATE TBL SET locked_by = ?", sound[:at]+wrong.text+sound[at+1:])
			s.refuses(p, "bad", `"bad"`, "corrupt")
			_, err := p.Acquire(s.Context(), tickClaim("bad", time.Now()))
			s.fails(err, "corrupt")
		}
		answers, err := p.(shedlock.Batcher).AcquireBatch(s.Context(), []shedlock.Claim{claim("bad", long), claim("good", long)})
		s.ok(err)
		s.fails(answers[0].Err, "corrupt")
		s.ok(answers[1].Err)
		var seen []string
		for r, err := range executor(p).List(s.Context(), "") {
			if err != nil && strings.Contains(err.Error(), `"bad"`) {
				r.Name = "error"
			}
			seen = append(seen, r.Name)
		}
		if !slices.Equal(seen, []string{"good", "error"}) {
			s.Fatalf("listed %q", seen)
		}
		s.finds(p, "rows", shedlock.Danger, `"bad"`)
		if s.pick("", "", "untyped") != "" {
			s.exec("UPDATE TBL SET lock_until = 1798874872000")
			s.refuses(p, "good", "not a time")
		}
	})
}
