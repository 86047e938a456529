package jdbc_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

const childURL = "SHEDLOCK_TEST_CHILD_URL"

func TestTwentyProcessesOnANewFile(t *testing.T) {
	if address := os.Getenv(childURL); address != "" {
		s := &site{T: t}
		ran, err := executor(s.openURL(address)).Run(t.Context(), shedlock.Config{Name: "job", AtMostFor: long, AtLeastFor: long}, nothing)
		s.ok(err)
		fmt.Println("ran:", ran)
		return
	}
	on(t, []*servers.Store{servers.SQLite}, func(s *site) {
		var outputs [20]strings.Builder
		var wg sync.WaitGroup
		for i := range outputs {
			child := exec.CommandContext(s.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), childURL+"="+s.address(), "GORACE=atexit_sleep_ms=0")
			child.Stdout, child.Stderr = &outputs[i], &outputs[i]
			wg.Go(func() {
				if err := child.Run(); err != nil {
					s.Errorf("%v: %s", err, &outputs[i])
				}
			})
		}
		wg.Wait()
		all := ""
		for i := range outputs {
			all += outputs[i].String()
		}
		if strings.Count(all, "ran: true") != 1 || strings.Count(all, "ran: false") != 19 {
			s.Fatalf("the processes printed:\n%s", all)
		}
	})
}

func TestSQLiteFile(t *testing.T) {
	on(t, []*servers.Store{servers.SQLite}, func(s *site) {
		p := s.open()
		s.release(p, s.take(p, "job"))
		s.finds(s.open("mode=ro"), "read-only", shedlock.Danger, "readonly")

		// A node that kept the deleted file would exclude nobody.
		s.ok(os.Remove(s.url.Opaque))
		rival := s.open()
		s.take(p, "job")
		s.held(rival, "job")

		s.block("UPDATE TBL SET locked_at = locked_at")
		ctx, cancel := context.WithTimeout(s.Context(), 100*time.Millisecond)
		defer cancel()
		start := time.Now()
		if _, err := p.Acquire(ctx, claim("other", long)); err == nil || time.Since(start) > patience {
			s.Fatalf("a claim on a locked file gave %v after %v", err, time.Since(start))
		}
	})
}

func TestSQLiteInMemory(t *testing.T) {
	s := &site{T: t, table: "shedlock"}
	db, err := sql.Open("sqlite", ":memory:")
	s.ok(err)
	defer db.Close()
	p := s.over(db)
	s.refuses(p, "job", "in memory")
	db.SetMaxOpenConns(1)
	s.take(p, "job")
}

// SQLite does not wait for others when it changes a file's journal mode.
func TestNodesTurnOnWALTogether(t *testing.T) {
	on(t, []*servers.Store{servers.SQLite}, func(s *site) {
		for range 10 {
			s.url.Opaque += "x"
			var wg sync.WaitGroup
			for range 10 {
				wg.Go(func() {
					store, err := providers.Open(s.Context(), s.address("_journal_mode=WAL"))
					if err == nil {
						err = store.Close()
					}
					if err != nil {
						s.Error(err)
					}
				})
			}
			wg.Wait()
		}
	})
}

func TestSQLitePoolThatNeverWaits(t *testing.T) {
	on(t, []*servers.Store{servers.SQLite}, func(s *site) {
		for range 2 {
			s.race(func() shedlock.Provider { return s.over(s.pool("_texttotime=1&_timezone=Asia/Tokyo&_dqs=0")) })
		}
	})
}
