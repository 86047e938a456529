package jdbc_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/jdbc"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

const jobLayout = "layout=job_locks"

// The kinds of update_time that such tables have.
const (
	plainTime = "TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP"
	autoTime  = plainTime + " ON UPDATE CURRENT_TIMESTAMP"
)

// jobTable makes the scheme's table, with a row for each name.
func (s *site) jobTable(updateTime string, names ...string) {
	s.Helper()
	s.exec(`CREATE TABLE TBL (id INT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY, name VARCHAR(255) NOT NULL, status TINYINT(1) NOT NULL,
		description VARCHAR(255) NOT NULL, create_time TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, update_time ` + updateTime + `,
		version BIGINT NOT NULL)`)
	for _, name := range names {
		s.exec("INSERT INTO TBL (name, status, description, version) VALUES (?, 0, 'what it does', 1)", name)
	}
}

func (s *site) jobsOver(params string, options ...jdbc.Option) *jdbc.JobLocks {
	s.Helper()
	p, err := jdbc.NewJobLocks(s.pool(params), append([]jdbc.Option{jdbc.WithTable(s.table)}, options...)...)
	s.ok(err)
	s.Cleanup(func() { p.Close() })
	return p
}

// oldLock and oldUnlock issue the statements of the scheme's own code.
func (s *site) oldLock(name string) bool {
	s.Helper()
	version, err := strconv.ParseInt(s.text("SELECT version FROM TBL WHERE name = ?", name), 10, 64)
	s.ok(err)
	return s.exec("UPDATE TBL SET status = 1, version = version + 1 WHERE name = ? AND version = ? AND status = 0", name, version) == 1
}

func (s *site) oldUnlock(name string) {
	s.Helper()
	s.exec("UPDATE TBL SET status = 0 WHERE name = ?", name)
}

func (s *site) mustOldLock(name string) {
	s.Helper()
	if !s.oldLock(name) {
		s.Fatalf("the old code was refused %q", name)
	}
}

func (s *site) awaitFree(p shedlock.Provider, name string) {
	s.Helper()
	s.eventually(name+" is free", func() bool {
		r, err := p.Inspect(s.Context(), name)
		s.ok(err)
		return !r.Held
	})
}

func TestJobLocksConformance(t *testing.T) {
	t.Parallel()
	// A suite mostly sleeps, so more of them run at once than t.Parallel allows.
	var wg sync.WaitGroup
	defer wg.Wait()
	run := func(name string, store *servers.Store, test func(*site)) {
		wg.Go(func() { t.Run(name+"/"+store.Name, func(t *testing.T) { test(newSite(t, servers.Shared(t, store))) }) })
	}
	run("existing", servers.MySQL, func(s *site) {
		s.jobTable(plainTime)
		s.conformByURL(providertest.Options{FoldsNames: true}, jobLayout)
	})
	for _, store := range mysqls {
		run("auto-updating-with-odd-pools", store, func(s *site) {
			s.jobTable(autoTime)
			settings := []string{
				"clientFoundRows=true&parseTime=true&time_zone=%27Asia%2FTokyo%27&sql_mode=%27%27&charset=latin1",
				"interpolateParams=true&time_zone=%27America%2FLos_Angeles%27&sql_mode=%27ANSI,NO_BACKSLASH_ESCAPES%27",
				"autocommit=0",
			}
			s.conform(providertest.Options{FoldsNames: true, NoEmoji: s.is(servers.MariaDB)},
				func(s *site, node int) shedlock.Provider { return s.jobsOver(settings[node]) })
		})
	}
}

func TestJobLocksExcludeTheOldCode(t *testing.T) {
	on(t, mysqls, func(s *site) {
		s.jobTable(plainTime, "job")
		const rest = "SELECT CONCAT_WS('|', id, name, description, create_time) FROM TBL"
		definition := func() (table, text string) {
			s.ok(s.admin.QueryRowContext(s.Context(), s.sql("SHOW CREATE TABLE TBL")).Scan(&table, &text))
			return table, text
		}
		s.exec("UPDATE TBL SET create_time = '2019-05-05 05:05:05'")
		before := fmt.Sprint(definition()) + s.text(rest)

		exec := executor(s.open(jobLayout))
		var inside, version atomic.Int64
		enter := func() {
			seen, _ := strconv.ParseInt(s.text("SELECT version FROM TBL"), 10, 64)
			if inside.Add(1) != 1 || version.Swap(seen) >= seen {
				s.Errorf("two holders, or a version that did not rise, at version %d", seen)
			}
			time.Sleep(time.Millisecond)
			inside.Add(-1)
		}
		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() {
				for range 25 {
					for !s.oldLock("job") {
						time.Sleep(5 * time.Millisecond)
					}
					enter()
					s.oldUnlock("job")
				}
			})
			wg.Go(func() {
				for range 25 {
					ran, err := exec.Run(s.Context(), shedlock.Config{Name: "job", AtMostFor: long, Wait: patience}, func(context.Context) error { enter(); return nil })
					if !ran || err != nil {
						s.Errorf("ran: %t, error: %v", ran, err)
					}
				}
			})
		}
		wg.Wait()
		if after := fmt.Sprint(definition()) + s.text(rest); after != before {
			s.Fatalf("%s\nbecame\n%s", before, after)
		}
	})
}

func TestJobLocksNeverTakeAnOldHold(t *testing.T) {
	on(t, mysqls, func(s *site) {
		for _, updateTime := range []string{plainTime, autoTime} {
			s.table = "t" + unique()
			s.jobTable(updateTime, "untouched", "after a run", "after a crash", "after a wrap", "round version")
			p := s.open(jobLayout)
			s.exec("UPDATE TBL SET version = 65535, update_time = '2021-01-01' WHERE name = 'round version'")
			s.release(p, s.take(p, "after a run"))
			// An operator frees the job of a dead Go node, whose expiry stays behind.
			dead := s.grant(p, claim("after a crash", time.Millisecond))
			s.oldUnlock(dead.Name)
			names := []string{"untouched", "after a run", "after a crash", "round version"}
			if updateTime == plainTime {
				s.release(p, s.take(p, "after a wrap"))
				s.exec("UPDATE TBL SET version = version | 65535 WHERE name = 'after a wrap'")
				names = append(names, "after a wrap")
			}
			for _, name := range names {
				s.mustOldLock(name)
			}
			s.eventually("every update_time has passed", func() bool { return s.text("SELECT MAX(update_time) < NOW() FROM TBL") == "1" })
			for _, name := range names {
				s.held(p, name)
			}
			s.lost(p.Release(s.Context(), shedlock.Release{Grant: dead, Abandon: true}))
			s.held(p, dead.Name)
			s.oldUnlock(dead.Name)
			if next := s.take(p, dead.Name); next.Token <= dead.Token {
				s.Fatalf("token %d follows %d", next.Token, dead.Token)
			}
		}
	})
}

func TestJobLocksComeBackToTheOldCode(t *testing.T) {
	on(t, mysqls, func(s *site) {
		s.jobTable(plainTime, "dead", "late", "hold", "stuck")
		p := s.open(jobLayout)
		gone := s.open(jobLayout)
		s.grant(gone, claim("dead", time.Millisecond))
		s.ok(gone.Close())
		late := s.grant(p, claim("late", time.Millisecond))
		held, start := s.take(p, "hold"), time.Now()
		s.ok(p.Release(s.Context(), shedlock.Release{Grant: held, Hold: 1200 * time.Millisecond}))
		s.eventually("the old code wins after the hold", func() bool { return s.oldLock("hold") })
		if lasted := time.Since(start); lasted < 1200*time.Millisecond {
			s.Fatalf("the hold lasted %v", lasted)
		}

		s.awaitFree(p, "dead")
		s.jobFinding(p, "rows", shedlock.Warning, "has expired")
		s.release(p, s.take(p, "dead"))
		s.mustOldLock("dead")

		s.awaitFree(p, "late")
		s.lost(p.Release(s.Context(), shedlock.Release{Grant: late}))
		s.mustOldLock("late")

		s.mustOldLock("stuck")
		if r, err := executor(p).Unlock(s.Context(), "stuck", false); !errors.Is(err, shedlock.ErrHeld) || r.Owner != "other:2" {
			s.Fatalf("without force: got %+v and error %v", r, err)
		}
		_, err := executor(p).Unlock(s.Context(), "stuck", true)
		s.ok(err)
		s.mustOldLock("stuck")
	})
}

func TestJobLocksAddARowOnce(t *testing.T) {
	on(t, mysqls, func(s *site) {
		// Without range locks, an insert does not see its rivals.
		isolation := map[bool]string{true: "transaction", false: "tx"}[s.is(servers.MySQL)] + "_isolation=%27READ-COMMITTED%27"
		db := s.pool(isolation)
		for _, indexed := range []bool{false, true} {
			s.table = "t" + unique()
			if s.jobTable(plainTime); indexed {
				s.exec("CREATE INDEX by_name ON TBL (name)")
			}
			var nodes []*shedlock.Executor
			for range 20 {
				p, err := jdbc.NewJobLocks(db, jdbc.WithTable(s.table))
				s.ok(errors.Join(err, p.Ping(s.Context())))
				nodes = append(nodes, executor(p))
			}
			for round := range 5 {
				var wins atomic.Int32
				var wg sync.WaitGroup
				for _, exec := range nodes {
					wg.Go(func() {
						if _, err := exec.Acquire(s.Context(), shedlock.Config{Name: fmt.Sprint(round), AtMostFor: long}); err == nil {
							wins.Add(1)
						} else if !errors.Is(err, shedlock.ErrHeld) {
							s.Error(err)
						}
					})
				}
				wg.Wait()
				if rows := s.text("SELECT COUNT(*) FROM TBL WHERE name = ?", fmt.Sprint(round)); rows != "1" || wins.Load() != 1 {
					s.Fatalf("%s rows and %d winners", rows, wins.Load())
				}
			}
		}
	})
}

func TestJobLocksKnowTheirOwnWrite(t *testing.T) {
	on(t, mysqls, func(s *site) {
		s.jobTable(plainTime, "job")
		link := proxy.New(s.T, s.server.Addr)
		p, rival := s.openURL(link.URL(s.address(jobLayout))), s.open(jobLayout)
		tryBlind := func(c shedlock.Claim, fault func(), meanwhile func()) {
			ctx, cancel := context.WithCancel(s.Context())
			defer cancel()
			sent, failed := make(chan struct{}), make(chan error)
			link.OnRequest("SKIP LOCKED", func() { fault(); close(sent) })
			go func() { _, err := p.Acquire(ctx, c); failed <- err }()
			<-sent
			meanwhile()
			cancel()
			s.fails(<-failed)
			link.Heal()
		}

		c := claim("job", long)
		tryBlind(c, link.DropReplies, func() {
			s.eventually("the claim lands", func() bool { return s.text("SELECT status FROM TBL") == "1" })
		})
		s.held(p, "job")
		s.release(p, s.grant(p, c))

		c = claim("job", long)
		tryBlind(c, link.Silence, func() { s.take(rival, "job") })
		s.expect(p, c, shedlock.Held)
		s.lost(p.Release(s.Context(), shedlock.Release{Name: c.Name, Owner: c.Owner, Abandon: true}))
		s.held(p, "job")
	})
}

func TestJobLocksRoundTrips(t *testing.T) {
	on(t, mysqls, func(s *site) {
		s.jobTable(plainTime, "job")
		link := proxy.New(s.T, s.server.Addr)
		exec, c := executor(s.openURL(link.URL(s.address(jobLayout)))), shedlock.Config{Name: "job", AtMostFor: long}
		var trips []int
		count := func(call func()) {
			before := link.RoundTrips()
			call()
			trips = append(trips, link.RoundTrips()-before)
		}
		// The first round reads the catalog.
		for range 2 {
			trips = nil
			var l *shedlock.Lock
			var err error
			count(func() { l, err = exec.Acquire(s.Context(), c); s.ok(err) })
			count(func() { _, err = exec.Run(s.Context(), c, nothing); s.ok(err) })
			count(func() { s.ok(l.Extend(s.Context(), 2*long)) })
			count(func() { s.ok(l.Release(s.Context())) })
		}
		if fmt.Sprint(trips) != "[2 1 2 2]" {
			s.Fatalf("acquire, skip, extend and release took %v round trips", trips)
		}
	})
}
