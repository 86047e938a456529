package jdbc_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

func TestRoundTrips(t *testing.T) {
	on(t, append(networked[:3:3], servers.PgBouncer), func(s *site) {
		s.javaTable()
		link := proxy.New(s.T, s.server.Addr)
		s.url.Host = link.Addr()
		nodes := []shedlock.Provider{s.open()}
		// A user's pgx pool pings after a pause, which a slow machine would count.
		if s.isMySQL() {
			nodes = append(nodes, s.over(s.pool("clientFoundRows=true&"+s.inZone("Asia/Tokyo"))))
		}
		tick := time.Now().Add(-time.Hour)
		for _, p := range nodes {
			// The first round adds the rows.
			for round := range 2 {
				costs := func(want int, what string, do func()) {
					s.Helper()
					before := link.RoundTrips()
					if do(); round == 1 && link.RoundTrips()-before != want {
						s.Errorf("%s took %d round trips, want %d", what, link.RoundTrips()-before, want)
					}
				}
				var g shedlock.Grant
				tick = tick.Add(time.Minute)
				costs(2, "acquire", func() { g = s.grant(p, tickClaim("job", tick)) })
				costs(1, "skip", func() { s.held(p, "job") })
				costs(2, "extend", func() { s.ok(p.Extend(s.Context(), shedlock.Extension{Grant: g, For: 2 * long})) })
				costs(2, "release", func() { s.release(p, g) })
				costs(1, "skip of a tick", func() { s.expect(p, tickClaim("job", tick), shedlock.TickDone) })

				var releases []shedlock.Release
				costs(2, "a batch of acquires", func() { releases = s.winsBatch(p, "a", "b", "c") })
				costs(1, "a batch of skips", func() {
					_, err := p.(shedlock.Batcher).AcquireBatch(s.Context(), claims("a", "b", "c"))
					s.ok(err)
				})
				costs(2, "a batch of releases", func() { s.releaseBatch(p, releases) })
			}
		}
	})
}

// A call returns when its context ends, and leaves the pool fit for the next.
func TestCallsOnASilentLinkEnd(t *testing.T) {
	on(t, networked, func(s *site) {
		link := proxy.New(s.T, s.server.Addr)
		s.url.Host = link.Addr()
		p := s.open()
		s.take(p, "job")
		link.Silence()
		ctx, cancel := context.WithTimeout(s.Context(), 50*time.Millisecond)
		_, err := p.Acquire(ctx, claim("job", long))
		// pgx reports a bad connection if the context ends just before it writes.
		if cancel(); !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, driver.ErrBadConn) {
			s.Fatalf("got %v, want the context's error", err)
		}
		link.Heal()
		s.held(p, "job")
	})
}

func TestRenewalThatChangesNothing(t *testing.T) {
	on(t, mysqls, func(s *site) {
		now := time.Now()
		for _, foundRows := range []string{"clientFoundRows=true", "clientFoundRows=false"} {
			p := s.at(now, foundRows)
			g := s.take(p, foundRows)
			s.held(p, foundRows)
			s.ok(p.Extend(s.Context(), shedlock.Extension{Grant: g, For: long}))
			s.ok(p.Release(s.Context(), shedlock.Release{Grant: g, Hold: long}))
			s.held(p, foundRows)
		}
	})
}

func TestLockIsIndependentOfTheCallersPool(t *testing.T) {
	on(t, databases, func(s *site) {
		rival := s.open()
		db := s.pool(s.pick("autocommit=0", "", ""))
		p := s.over(db)
		tx, err := db.Begin()
		s.ok(err)
		s.take(p, "job")
		s.ok(tx.Rollback())
		s.held(rival, "job")

		db.SetMaxOpenConns(1)
		s.winsBatch(p, "a", "b")
		ran, err := executor(p).Run(s.Context(), shedlock.Config{Name: "task"}, func(ctx context.Context) error {
			s.held(rival, "task")
			var restored bool
			err := db.QueryRowContext(ctx, s.pick("SELECT NOT @@autocommit AND @@innodb_lock_wait_timeout = @@global.innodb_lock_wait_timeout "+
				"AND @@lock_wait_timeout = @@global.lock_wait_timeout AND @@wait_timeout = @@global.wait_timeout",
				"SELECT current_setting('lock_timeout') = '0'", "SELECT true")).Scan(&restored)
			if !restored {
				s.Error("the connection's settings were left changed")
			}
			return err
		})
		if s.ok(err); !ran {
			s.Fatal("the task did not run")
		}
	})
}

func TestAutocommitTurnedOffLater(t *testing.T) {
	on(t, mysqls, func(s *site) {
		db := s.pool("")
		db.SetMaxOpenConns(1)
		p := s.over(db)
		s.release(p, s.take(p, "job"))
		_, err := db.Exec("SET autocommit = 0")
		s.ok(err)
		s.take(p, "job")
		_, err = db.Exec("ROLLBACK")
		s.ok(err)
		s.held(s.open(), "job")
	})
}

// Every other write fails: on PostgreSQL at its commit, after it has returned rows.
func TestAbortedWritesAreRetried(t *testing.T) {
	on(t, networked, func(s *site) {
		p := s.open()
		s.release(p, s.take(p, "job"))
		if s.isMySQL() {
			s.exec("CREATE TABLE TBL_writes (n INT) ENGINE=MyISAM")
			s.exec(`CREATE TRIGGER TBL_abort BEFORE UPDATE ON TBL FOR EACH ROW BEGIN INSERT INTO TBL_writes VALUES (1);
				IF (SELECT count(*) FROM TBL_writes) % 2 = 1 THEN SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213; END IF; END`)
		} else {
			s.exec(`CREATE SEQUENCE TBL_writes; CREATE FUNCTION TBL_abort() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF nextval('TBL_writes') % 2 = 1 THEN RAISE serialization_failure; END IF; RETURN NULL; END $$;
				CREATE CONSTRAINT TRIGGER abort AFTER UPDATE ON TBL INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION TBL_abort()`)
		}
		l, err := executor(p).Acquire(s.Context(), shedlock.Config{Name: "job", AtMostFor: long})
		s.ok(err)
		s.ok(l.Extend(s.Context(), 3*long))
		if left := s.held(p, "job").Left; left < 2*long {
			s.Fatalf("the extended lock has %v left", left)
		}
		s.ok(l.Release(s.Context()))
		if writes := s.text(s.pick("SELECT count(*) FROM TBL_writes", "SELECT last_value FROM TBL_writes", "")); writes != "6" {
			s.Fatalf("there were %s writes, want 6", writes)
		}
	})
}

func TestSerializablePool(t *testing.T) {
	on(t, []*servers.Store{servers.Postgres}, func(s *site) {
		p := s.over(s.pool("default_transaction_isolation=serializable"))
		for range 3 {
			s.race(func() shedlock.Provider { return p })
		}
	})
}

// race has twenty nodes ask for one name, and frees it again.
func (s *site) race(node func() shedlock.Provider) {
	var winners atomic.Int32
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			_, err := executor(node()).Acquire(s.Context(), shedlock.Config{Name: "job", AtMostFor: long})
			if err == nil {
				winners.Add(1)
			} else if !errors.Is(err, shedlock.ErrHeld) {
				s.Errorf("a racer failed: %v", err)
			}
		})
	}
	if wg.Wait(); winners.Load() != 1 {
		s.Fatalf("there were %d winners", winners.Load())
	}
	s.exec("UPDATE TBL SET lock_until = locked_at")
}

// After a failover the pool's connections lead to a replica, and new ones do not.
func TestConnectionsToTheOldPrimaryAreDropped(t *testing.T) {
	on(t, databases, func(s *site) {
		db := s.pool("")
		db.SetMaxOpenConns(1)
		p := s.over(db)
		s.release(p, s.take(p, "job"))
		_, err := db.Exec(s.pick("SET SESSION TRANSACTION READ ONLY", "SET default_transaction_read_only = on", "PRAGMA query_only = on"))
		s.ok(err)
		s.take(p, "job")
	})
}

// Pgpool-II sends a SELECT to a replica unless it starts with this comment.
func TestReadsAskForThePrimary(t *testing.T) {
	on(t, []*servers.Store{servers.Postgres}, func(s *site) {
		db := s.pool("")
		db.SetMaxOpenConns(1)
		p, session := s.over(db), 0
		s.ok(db.QueryRow("SELECT pg_backend_pid()").Scan(&session))
		s.take(p, "job")
		s.held(p, "job")
		if read := s.text("SELECT query FROM pg_stat_activity WHERE pid = ?", session); !strings.HasPrefix(read, "/*NO LOAD BALANCE*/") {
			s.Fatalf("the read was %s", read)
		}
	})
}

func TestOpenErrors(t *testing.T) {
	on(t, networked, func(s *site) {
		open := func(address string) error { _, err := providers.Open(s.Context(), address); return err }
		for _, misspelt := range []string{"tabel", "serverTimezone", "time_zon"} {
			err := open(s.address(misspelt + "=1"))
			if s.fails(err, "unknown parameter", misspelt); !errors.Is(err, shedlock.ErrConfig) {
				s.Errorf("%v is no ErrConfig", err)
			}
		}
		wrong := *s
		wrong.url.User = url.UserPassword(s.url.User.Username(), servers.Password+"/@?")
		s.fails(open(wrong.address()), s.pick("Access denied", "password authentication failed", ""))
		wrong = *s
		wrong.url.Path += "_none"
		s.fails(open(wrong.address()), wrong.url.Path[1:])
		var err error
		wrong.url.Host, err = servers.FreeAddr()
		s.ok(err)
		s.fails(open(wrong.address()), "connection refused")
	})
}
