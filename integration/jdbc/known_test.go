package jdbc_test

import (
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// These tests are of the calls that write a row without reading it first.

// prefetched returns a claim of a free lock whose row has been read ahead.
func (s *site) prefetched(p shedlock.Provider, name string) shedlock.Claim {
	s.Helper()
	s.release(p, s.take(p, name))
	states, err := p.(shedlock.Prefetcher).Prefetch(s.Context(), []string{name})
	s.ok(err)
	c := claim(name, long)
	c.Prefetched = states[0]
	return c
}

// grantWithState is grant for a holder that keeps the State, as an Executor does.
func (s *site) grantWithState(p shedlock.Provider, c shedlock.Claim) shedlock.Grant {
	s.Helper()
	a := s.expect(p, c, shedlock.Granted)
	return shedlock.Grant{Name: c.Name, Owner: c.Owner, Token: a.Token, State: a.State}
}

func TestAKnownRowSparesTheRead(t *testing.T) {
	on(t, networked, func(s *site) {
		s.javaTable()
		link := proxy.New(s.T, s.server.Addr)
		s.url.Host = link.Addr()
		p := s.open()
		// The first time prepares statements, and a slow machine may need another.
		s.eventually("a claim, an extension and a release took a round trip each", func() bool {
			c := s.prefetched(p, "job")
			before := link.RoundTrips()
			g := s.grantWithState(p, c)
			s.ok(p.Extend(s.Context(), shedlock.Extension{Grant: g, For: 2 * long}))
			s.release(p, g)
			return link.RoundTrips()-before == 3
		})
		s.take(s.open(), "job")
	})
}

func TestABatchOfReleasesFindsTheLocksThatWereLost(t *testing.T) {
	on(t, databases, func(s *site) {
		p, other := s.open(), s.open()
		var releases []shedlock.Release
		for _, name := range []string{"kept", "deleted", "unlocked", "taken"} {
			releases = append(releases, shedlock.Release{Grant: s.grantWithState(p, claim(name, long))})
		}
		s.exec("DELETE FROM TBL WHERE name IN ('deleted', 'taken')")
		_, err := executor(other).Unlock(s.Context(), "unlocked", true)
		s.ok(err)
		s.take(other, "taken")
		// A claim at the very time of the releases could have followed them.
		time.Sleep(200 * time.Millisecond)

		errs, err := p.(shedlock.Batcher).ReleaseBatch(s.Context(), releases)
		s.ok(err)
		s.ok(errs[0])
		for _, err := range errs[1:] {
			s.lost(err)
		}
		s.take(other, "kept")
		s.held(p, "taken")
	})
}

func TestAPrefetchedClaimCommitsThoughAutocommitWasTurnedOff(t *testing.T) {
	on(t, mysqls, func(s *site) {
		db := s.pool("")
		db.SetMaxOpenConns(1)
		p := s.over(db)
		c := s.prefetched(p, "job")
		_, err := db.Exec("SET autocommit = 0")
		s.ok(err)
		s.expect(p, c, shedlock.Granted)
		_, err = db.Exec("ROLLBACK")
		s.ok(err)
		s.held(s.open(), "job")
	})
}

func TestAReleaseFreesTheLockThoughTheClockSteppedBack(t *testing.T) {
	on(t, mysqls, func(s *site) {
		db := s.pool("")
		db.SetMaxOpenConns(1)
		p := s.over(db)
		g := s.grantWithState(p, claim("job", long))
		_, err := db.Exec("SET timestamp = UNIX_TIMESTAMP() - 60")
		s.ok(err)
		s.release(p, g)
		s.take(p, "job")
	})
}

// A statement that scanned a small table would lock all its rows, and other
// nodes' writes would pass over theirs.
func TestAWriteMeetsOnlyItsOwnRows(t *testing.T) {
	on(t, []*servers.Store{servers.MySQL}, func(s *site) {
		db := s.pool("")
		db.SetMaxOpenConns(1)
		p := s.over(db)
		s.winsBatch(p, "b", "c", "e", "f", "h", "i")
		s.exec("ANALYZE TABLE TBL")
		scans := func() (n int) {
			s.ok(db.QueryRow("SHOW SESSION STATUS LIKE 'Handler_read_first'").Scan(new(string), &n))
			return n
		}
		s.eventually("a batch of releases scanned no index", func() bool {
			var releases []shedlock.Release
			for _, name := range []string{"a", "d", "g", "j"} {
				releases = append(releases, shedlock.Release{Grant: s.grantWithState(p, claim(name, long))})
			}
			before := scans()
			s.releaseBatch(p, releases)
			return scans() == before
		})
	})
}
