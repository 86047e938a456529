package jdbc_test

import (
	"errors"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc"
)

func TestLockTakenByJavaIsLostWithoutAZone(t *testing.T) {
	on(t, databases, func(s *site) {
		p := s.open()
		g := s.take(p, "job")
		if !(javaNode{s, s.zone("Asia/Shanghai")}).lock("job") {
			s.Fatal("Java in Shanghai did not take a lock that ends in UTC")
		}
		for _, err := range []error{p.Extend(s.Context(), shedlock.Extension{Grant: g, For: long}), p.Release(s.Context(), shedlock.Release{Grant: g})} {
			s.lost(err)
			s.fails(err, "java-host", "timezone=")
		}
	})
}

func TestWrongZoneIsMeasuredAndRefused(t *testing.T) {
	on(t, databases, func(s *site) {
		s.ourTable()
		west := javaNode{s, time.FixedZone("", -7*3600)}
		west.plant("job", -time.Hour, -time.Minute)
		p, right := s.open("timezone=UTC"), s.open("timezone=-07:00")
		// A node reads the row when it opens the store, inspects the lock or claims it.
		inspecting, claiming := s.over(s.admin, jdbc.WithTimeZone(time.UTC)), s.over(s.admin, jdbc.WithTimeZone(time.UTC))
		_, err := inspecting.Inspect(s.Context(), "job")
		s.ok(err)
		s.expect(claiming, tickClaim("job", time.Now().Add(-24*time.Hour)), shedlock.TickDone)
		if !west.lock("job") {
			s.Fatal("Java did not take the free lock")
		}
		s.held(right, "job")
		for _, name := range []string{"job", "other"} {
			for _, node := range []shedlock.Provider{p, inspecting, claiming} {
				s.refuses(node, name, "java-host", "timezone=-07:00")
			}
		}
		s.finds(p, "timezone", shedlock.Danger, "timezone=-07:00")

		// The Java nodes are corrected.
		(javaNode{s, time.UTC}).lock("job")
		s.held(p, "job")
		s.take(p, "other")
	})
}

// watch returns what p finds while write is called again and again.
func (s *site) watch(p shedlock.Provider, write func()) shedlock.Finding {
	s.Helper()
	found := make(chan []shedlock.Finding)
	go func() { found <- executor(p).Watch(s.Context(), patience) }()
	for {
		select {
		case findings := <-found:
			return findings[0]
		case <-time.After(100 * time.Millisecond):
			write()
		}
	}
}

func TestWatchMeasuresJavasZone(t *testing.T) {
	on(t, databases, func(s *site) {
		s.ourTable()
		unset, wrong, right := s.open(), s.open("timezone=Asia/Kolkata"), s.open("timezone=Asia/Kathmandu")
		write := func() { javaNode{s, s.zone("Asia/Kathmandu")}.plant(unique(), 0, long) }
		for _, p := range []shedlock.Provider{unset, wrong} {
			f := s.watch(p, write)
			if s.fails(errors.New(f.Remedy), "timezone=+05:45"); f.Severity != shedlock.Danger {
				s.Fatalf("got %+v", f)
			}
		}
		if f := s.watch(right, write); f.Severity != shedlock.Healthy {
			s.Fatalf("with the right zone: got %+v", f)
		}
		if f := executor(right).Watch(s.Context(), time.Millisecond)[0]; f.Severity != shedlock.Warning {
			s.Fatalf("with no write to see: got %+v", f)
		}
	})
}

// With usingDbTime, Java writes UTC into a column that takes it for a time in
// the session's zone.
func TestDatabaseTimeInAZonedColumn(t *testing.T) {
	on(t, networked, func(s *site) {
		s.tableOf(s.pick("TIMESTAMP(3)", "TIMESTAMPTZ", ""))
		now := s.pick("UTC_TIMESTAMP(3)", "timezone('utc', now())", "")
		for _, zone := range []string{"Asia/Shanghai", "America/Los_Angeles"} {
			java := *s
			java.admin = s.pool(s.inZone(zone))
			javaLocks := func() bool {
				return java.exec("UPDATE TBL SET lock_until = "+now+" + INTERVAL '10' MINUTE, locked_at = "+now+
					", locked_by = 'java-host' WHERE name = ? AND lock_until <= "+now, zone) == 1
			}
			p := s.open("timezone=UTC", "session_timezone="+zone)
			g := s.take(p, zone)
			if s.held(s.open("timezone=UTC"), zone); javaLocks() {
				s.Fatalf("%s: Java took Go's live lock", zone)
			}
			s.release(p, g)
			s.eventually("Java took the released lock", javaLocks)
			if left := s.held(p, zone).Left; left > long || left < long-patience {
				s.Fatalf("%s: Java's lock of %v has %v left", zone, long, left)
			}
			if zone == "Asia/Shanghai" {
				f := s.watch(s.open("timezone=UTC"), func() { java.exec("UPDATE TBL SET locked_at = " + now) })
				s.fails(errors.New(f.Remedy), s.pick("timezone=-08:00", "timezone=UTC&session_timezone=+08:00", ""))
			}
		}
	})
}

func TestUnlockLeavesJavasNextRun(t *testing.T) {
	on(t, databases, func(s *site) {
		s.ourTable()
		p, java := s.open("timezone=UTC"), javaNode{s, time.UTC}
		java.plant("job", -time.Minute, long)
		seen, err := p.Inspect(s.Context(), "job")
		s.ok(err)
		java.unlock("job", -time.Second)
		java.lock("job")
		if err := p.(shedlock.Unlocker).Unlock(s.Context(), seen, false); !errors.Is(err, shedlock.ErrHeld) {
			s.Fatalf("got %v, want ErrHeld", err)
		}
		s.held(p, "job")
	})
}
