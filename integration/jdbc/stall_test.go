package jdbc_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// dump returns the statements that keep writers, but not readers, from the
// site's table, as mysqldump does.
func (s *site) dump() []string {
	if s.is(servers.SQLite) {
		return []string{"BEGIN IMMEDIATE"}
	}
	return []string{"BEGIN", s.pick("LOCK TABLES TBL READ", "LOCK TABLE TBL IN SHARE MODE", "")}
}

// stall runs statements on a connection, which keeps its locks until resume is called.
func (s *site) stall(statements ...string) (resume func()) {
	s.Helper()
	conn, err := s.admin.Conn(s.Context())
	s.ok(err)
	resume = sync.OnceFunc(func() {
		for _, statement := range []string{"ROLLBACK", s.pick("UNLOCK TABLES", "SELECT 1", "SELECT 1")} {
			if _, err := conn.ExecContext(context.Background(), statement); err != nil {
				s.Error(err)
			}
		}
		conn.Close()
	})
	s.Cleanup(resume)
	for _, statement := range statements {
		_, err := conn.ExecContext(s.Context(), s.sql(statement))
		s.ok(err)
	}
	return resume
}

// waiting counts the other sessions that are running a statement on the site's table.
func (s *site) waiting() int {
	s.Helper()
	n, err := strconv.Atoi(s.text(s.pick(
		"SELECT count(*) FROM information_schema.processlist WHERE info LIKE '%TBL%' AND id <> CONNECTION_ID()",
		"SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%TBL%' AND state = 'active' AND pid <> pg_backend_pid()", "")))
	s.ok(err)
	return n
}

// giveUp sends claims that cannot be served in time, and wants none granted.
func (s *site) giveUp(p shedlock.Provider, names ...string) {
	var wg sync.WaitGroup
	for _, name := range names {
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(s.Context(), 300*time.Millisecond)
			defer cancel()
			if a, err := p.Acquire(ctx, claim(name, long)); err == nil {
				s.Errorf("a stalled claim of %q got %+v", name, a)
			}
		})
	}
	wg.Wait()
}

func TestStalledClaims(t *testing.T) {
	for _, layout := range []string{"shedlock", "job_locks"} {
		t.Run(layout, func(t *testing.T) {
			stores := map[string][]*servers.Store{"shedlock": networked, "job_locks": mysqls}[layout]
			on(t, stores, func(s *site) { s.testStalledClaims("layout=" + layout) })
		})
	}
}

// A claim that waits behind a lock on the table or its rows is ended by the
// server, and never lands once its sender has gone.
func (s *site) testStalledClaims(layout string) {
	p := s.open(layout)
	s.release(p, s.take(p, "old"))
	for i, statements := range [][]string{
		s.dump(),
		{"BEGIN", s.pick("LOCK TABLES TBL WRITE", "LOCK TABLE TBL", "")},
		{"BEGIN", "SELECT * FROM TBL FOR UPDATE"},
	} {
		names := []string{"old", fmt.Sprint("new", i)}
		if i == 2 && !s.isMySQL() {
			// Only MySQL locks the gaps between rows.
			names = names[:1]
		}
		resume := s.stall(statements...)
		s.giveUp(p, names...)
		s.eventually("the server ended the waits", func() bool { return s.waiting() == 0 })
		// These claims are still waiting when the way is free.
		s.giveUp(p, names...)
		resume()
		s.eventually("the claims ended", func() bool { return s.waiting() == 0 })
		for _, name := range names {
			s.release(p, s.take(p, name))
		}
	}
}

// MySQL adds a row in a transaction, whose commit may be the request that is late.
func TestLateCommitAddsNoRow(t *testing.T) {
	on(t, mysqls, func(s *site) {
		s.ourTable()
		link := proxy.New(s.T, s.server.Addr)
		p := s.openURL(link.URL(s.address()))
		link.OnRequest("autocommit = IF", link.HoldRequests)
		s.giveUp(p, "job")
		link.Heal()
		s.take(s.open(), "job")
	})
}

func TestPoolWithNoFreeConnection(t *testing.T) {
	on(t, databases, func(s *site) {
		db := s.pool("")
		db.SetMaxOpenConns(1)
		p := s.over(db)
		g := s.take(p, "job")
		conn, err := db.Conn(s.Context())
		s.ok(err)
		defer conn.Close()
		ctx, cancel := context.WithTimeout(s.Context(), 20*time.Millisecond)
		defer cancel()
		err = p.Extend(ctx, shedlock.Extension{Grant: g, For: 2 * long})
		if s.fails(err, "pool had no free connection"); !errors.Is(err, context.DeadlineExceeded) {
			s.Fatalf("%v does not wrap the context's error", err)
		}
	})
}

func TestNoIdleConnections(t *testing.T) {
	on(t, networked, func(s *site) {
		link := proxy.New(s.T, s.server.Addr)
		p := s.openURL(link.URL(s.address()))
		g := s.take(p, "job")
		p.(interface{ SetMaxIdleConns(int) }).SetMaxIdleConns(0)
		s.ok(p.Extend(s.Context(), shedlock.Extension{Grant: g, For: 2 * long}))
		s.eventually("all connections were closed", func() bool { return link.Open() == 0 })
	})
}

func TestConnectionLimit(t *testing.T) {
	on(t, networked, func(s *site) {
		link := proxy.New(s.T, s.server.Addr)
		p := s.openURL(link.URL(s.address("connection_limit=2")))
		var wg sync.WaitGroup
		for i := range 10 {
			wg.Go(func() { s.take(p, fmt.Sprint(i)) })
		}
		if wg.Wait(); link.Open() > 2 {
			s.Fatalf("%d connections are open", link.Open())
		}
	})
}
