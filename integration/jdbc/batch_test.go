package jdbc_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

func claims(names ...string) []shedlock.Claim {
	cs := make([]shedlock.Claim, len(names))
	for i, name := range names {
		cs[i] = claim(name, long)
	}
	return cs
}

// winsBatch wants one batch to win every name, and returns their releases.
func (s *site) winsBatch(p shedlock.Provider, names ...string) []shedlock.Release {
	s.Helper()
	cs := claims(names...)
	answers, err := p.(shedlock.Batcher).AcquireBatch(s.Context(), cs)
	s.ok(err)
	releases := make([]shedlock.Release, len(cs))
	for i, a := range answers {
		if s.ok(a.Err); a.Verdict != shedlock.Granted {
			s.Fatalf("%q: got %+v", names[i], a)
		}
		releases[i].Grant = shedlock.Grant{Name: cs[i].Name, Owner: cs[i].Owner, Token: a.Token}
	}
	return releases
}

func (s *site) releaseBatch(p shedlock.Provider, releases []shedlock.Release) {
	s.Helper()
	errs, err := p.(shedlock.Batcher).ReleaseBatch(s.Context(), releases)
	s.ok(errors.Join(append(errs, err)...))
}

// block runs a statement in a transaction that stays open.
func (s *site) block(statement string) {
	s.Helper()
	tx, err := s.admin.Begin()
	s.ok(err)
	s.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.Exec(s.sql(statement))
	s.ok(err)
}

func TestBatchPassesOverALockedRow(t *testing.T) {
	on(t, networked, func(s *site) {
		p := s.open()
		batcher := p.(shedlock.Batcher)
		releases := s.winsBatch(p, "a", "m", "z")
		s.block("UPDATE TBL SET locked_at = locked_at WHERE name = 'm'")
		ctx, cancel := context.WithTimeout(s.Context(), patience)
		defer cancel()

		errs, err := batcher.ReleaseBatch(ctx, releases)
		s.ok(err)
		if s.ok(errors.Join(errs[0], errs[2])); !errors.Is(errs[1], shedlock.ErrSendAlone) {
			s.Fatalf("the locked row's release got %v", errs[1])
		}
		answers, err := batcher.AcquireBatch(ctx, claims("z", "m", "a"))
		if s.ok(err); answers[0].Verdict != shedlock.Granted || answers[1].Verdict != shedlock.Held || answers[2].Verdict != shedlock.Granted {
			s.Fatalf("got %+v", answers)
		}
	})
}

func TestBatchGivesUpOnALockedInsert(t *testing.T) {
	on(t, networked, func(s *site) {
		s.ourTable()
		p := s.open()
		s.block("INSERT INTO TBL VALUES ('m', '2020-01-01', '2020-01-01', '')")
		ctx, cancel := context.WithTimeout(s.Context(), 200*time.Millisecond)
		defer cancel()
		cs := claims("a", "m", "z")
		if answers, err := p.(shedlock.Batcher).AcquireBatch(ctx, cs); err == nil && answers[1].Err == nil {
			s.Fatalf("got %+v", answers)
		}
		// The server's own limit is 50 s on MySQL, and none on PostgreSQL.
		_, err := executor(p).Acquire(s.Context(), shedlock.Config{Name: "a", AtMostFor: long})
		s.ok(err)
	})
}

func TestFoldedNamesHaveOneWinner(t *testing.T) {
	on(t, databases, func(s *site) {
		if s.is(servers.Postgres) {
			s.exec("CREATE COLLATION TBL_blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
		}
		s.exec("CREATE TABLE TBL (name VARCHAR(64) COLLATE " + s.pick("utf8mb4_general_ci", "TBL_blind", "NOCASE") +
			" PRIMARY KEY, lock_until TIMESTAMP(3) NULL, locked_at TIMESTAMP(3) NULL, locked_by VARCHAR(255))")
		p := s.open()
		s.finds(p, "collation", shedlock.Warning, "Report")
		batcher := p.(shedlock.Batcher)
		// The row is new, then spelt as one claim has it, then as neither has.
		for _, names := range [][]string{{"job", "JOB", "job" + s.pick(" ", "", "")}, {"Job", "JOB", "job"}, {"Job", "jOB"}} {
			if !s.isMySQL() {
				names = names[:2]
			}
			cs := claims(names...)
			answers, err := batcher.AcquireBatch(s.Context(), cs)
			s.ok(err)
			var won []shedlock.Release
			for i, a := range answers {
				if errors.Is(a.Err, shedlock.ErrSendAlone) {
					a.Answer, a.Err = p.Acquire(s.Context(), cs[i])
				}
				if s.ok(a.Err); a.Verdict == shedlock.Granted {
					won = append(won, shedlock.Release{Name: cs[i].Name, Owner: cs[i].Owner})
				}
			}
			if len(won) != 1 {
				s.Fatalf("%q had %d winners", names, len(won))
			}
			errs, err := batcher.ReleaseBatch(s.Context(), append(won, shedlock.Release{Grant: s.take(p, unique())}))
			if s.ok(err); errors.Is(errs[0], shedlock.ErrSendAlone) {
				errs[0] = p.Release(s.Context(), won[0])
			}
			s.ok(errors.Join(errs...))
		}
	})
}

func TestLargestBatch(t *testing.T) {
	on(t, databases, func(s *site) {
		s.exec("CREATE TABLE TBL (name " + s.pick("VARCHAR(700)", "TEXT", "TEXT") +
			" PRIMARY KEY, lock_until TIMESTAMP(3) NULL, locked_at TIMESTAMP(3) NULL, locked_by VARCHAR(255))")
		p := s.open()
		size, _ := p.(shedlock.Batcher).BatchLimits()
		names := make([]string, size)
		for i := range names {
			names[i] = fmt.Sprint(strings.Repeat("é", shedlock.MaxNameBytes/2-2), i)
		}
		for range 2 {
			s.releaseBatch(p, s.winsBatch(p, names...))
		}
	})
}

// Batches that overlap, in opposite orders, are served without the executor's retries.
func TestOverlappingBatches(t *testing.T) {
	on(t, databases, func(s *site) {
		const count = 60
		nodes := []shedlock.Provider{s.open(), s.open(), s.open(), s.open()}
		for round := range 6 {
			var winners [count]atomic.Int32
			var wg sync.WaitGroup
			for n, p := range nodes {
				wg.Go(func() {
					order, cs := make([]int, count), make([]shedlock.Claim, count)
					for i := range cs {
						if order[i] = (i + 7*n) % count; n%2 == 1 {
							order[i] = count - 1 - order[i]
						}
						cs[i] = claim(fmt.Sprint(round/3, "-", order[i]), long)
					}
					answers, err := p.(shedlock.Batcher).AcquireBatch(s.Context(), cs)
					for i, a := range answers {
						if errors.Is(a.Err, shedlock.ErrSendAlone) {
							a.Answer, a.Err = p.Acquire(s.Context(), cs[i])
						}
						if err = errors.Join(err, a.Err); a.Verdict == shedlock.Granted {
							winners[order[i]].Add(1)
						}
					}
					if err != nil {
						s.Errorf("node %d: %v", n, err)
					}
				})
			}
			wg.Wait()
			for i := range winners {
				if n := winners[i].Load(); n != 1 {
					s.Fatalf("round %d: name %d has %d winners", round, i, n)
				}
			}
			s.exec("UPDATE TBL SET lock_until = locked_at")
		}
	})
}

func TestSkipWritesNothing(t *testing.T) {
	on(t, []*servers.Store{servers.Postgres}, func(s *site) {
		p := s.open()
		s.winsBatch(p, "a", "b")
		// Even a row lock would leave its mark in xmax.
		const versions = "SELECT string_agg(concat(xmin, '/', xmax), ' ' ORDER BY name) FROM TBL"
		before := s.text(versions)
		s.held(p, "a")
		_, err := p.(shedlock.Batcher).AcquireBatch(s.Context(), claims("a", "b"))
		if s.ok(err); s.text(versions) != before {
			s.Fatalf("the rows went from %s to %s", before, s.text(versions))
		}
	})
}
