//go:build unix

package command

import (
	"database/sql"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// gatedJob runs until the file "finish" exists.
const gatedJob = "#!/bin/sh\necho $SHEDLOCK_TOKEN >>runs\nuntil [ -e finish ]; do sleep 0.05; done\n"

// crowd starts the same command many times, and returns the one process that is
// left when the others have skipped in silence.
func (n *node) crowd(size int, args ...string) *process {
	n.Helper()
	n.write("job", gatedJob)
	var running []*process
	for range size {
		running = append(running, n.start(args...))
	}
	n.eventually("all but one to skip", func() bool {
		running = slices.DeleteFunc(running, func(p *process) bool {
			done := p.done()
			if done && p.exits(0) != "" {
				n.Errorf("a skip printed %s", p.exits(0))
			}
			return done
		})
		return len(running) <= 1 && len(n.lines("runs")) > 0
	})
	if runs := len(n.lines("runs")); runs != 1 || len(running) != 1 {
		n.Fatalf("%d runs in %d processes, want 1", runs, len(running))
	}
	return running[0]
}

func TestTwentyProcessesOnMySQL(t *testing.T) {
	t.Parallel()
	s := servers.Shared(t, servers.MySQL)
	n := newNode(t, s.URL)
	u, err := url.Parse(s.URL)
	n.check(err)
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName, config.User = "tcp", u.Host, u.Path[1:], u.User.Username()
	config.Passwd, _ = u.User.Password()
	db, err := sql.Open("mysql", config.FormatDSN())
	n.check(err)
	defer db.Close()
	span := func() time.Duration {
		var micros time.Duration
		n.check(db.QueryRow("SELECT TIMESTAMPDIFF(MICROSECOND, locked_at, lock_until) FROM shedlock WHERE name = ?", n.name).Scan(&micros))
		return micros * time.Microsecond
	}

	args := []string{"run", "--url", s.URL, "--name", n.name, "--at-least-for", "PT30S", "--at-most-for", "PT20M", "--", "./job"}
	winner := n.crowd(20, args...)
	during := span()
	n.write("finish", "")
	winner.exits(0)
	after := span()
	t.Logf("lock_until is %v after locked_at during the run, and %v afterwards", during, after)
	// The hold counts from the grant's arrival, and the release takes time too.
	if during != 20*time.Minute || after < 30*time.Second || after > 40*time.Second {
		t.Error("want 20m0s and 30s")
	}
}

func TestEveryCommandOnEveryStore(t *testing.T) {
	t.Parallel()
	servers.Each(t, func(t *testing.T, s *servers.Server) {
		n := newNode(t, s.URL)
		run := func(args ...string) []string { return append([]string{"run", "--name", n.name}, args...) }
		oncePer := run("--once-per", "18000d", "--keep-alive", "4s", "--", "./job")

		holder := n.crowd(5, oncePer...)
		lock := n.listed()
		if !lock.Held || lock.Paused {
			t.Errorf("a running job is listed as %+v", lock)
		}
		n.expect(0, n.name+"  held", "list", "--prefix", n.name)
		n.expect(1, "--force", "unlock", n.name)
		n.expect(0, "held by", "unlock", n.name, "--force")
		if out := holder.exits(75); !strings.Contains(out, "lock was lost") {
			t.Errorf("the holder printed %q", out)
		}
		n.expect(0, "", oncePer...)
		n.expect(7, "", run("--", "sh", "-c", "exit 7")...)

		n.expect(0, "Paused", "pause", n.name, "--for", "2h")
		if lock := n.listed(); !lock.Held || !lock.Paused {
			t.Errorf("a paused job is listed as %+v", lock)
		}
		n.expect(3, "", run("--skip-exit-code", "3", "--", "echo", "ran")...)
		n.expect(0, "Ended the pause", "unlock", n.name)
		n.expect(0, "ran", run("--", "echo", "ran")...)

		n.expect(0, "a lock was taken", "doctor")
	})
}

func TestCommandEndsBeforeLockWhenStoreIsCutOff(t *testing.T) {
	t.Parallel()
	for _, store := range []*servers.Store{servers.MySQL, servers.Redis} {
		t.Run(store.Name, func(t *testing.T) {
			t.Parallel()
			s := servers.Shared(t, store)
			n, link := newNode(t, s.URL), proxy.New(t, s.Addr)
			holder := n.start("run", "--url", link.URL(s.URL), "--name", n.name, "--keep-alive", "3s", "--", "sh", "-c",
				`(trap "" TERM; while :; do echo holder >>log; sleep 0.02; done) & trap "echo warned >>log" TERM; wait`)
			n.eventually("the command", func() bool { return len(n.lines("log")) > 0 })
			link.Refuse()
			link.Cut()
			n.expect(0, "", "run", "--name", n.name, "--wait", "1m", "--", "sh", "-c", "echo rival >>log; sleep 0.2")
			for line := range strings.Lines(holder.exits(75)) {
				if !strings.HasPrefix(line, "shedlock: ") && !strings.HasPrefix(line, "time=") {
					t.Errorf("the holder printed %q", line)
				}
			}
			if log := n.lines("log"); !slices.Contains(log, "warned") || log[len(log)-1] != "rival" {
				t.Errorf("the command got no TERM, or ran beside the rival: %v", slices.Compact(log))
			}
		})
	}
}

var networkURLs = []string{"mysql://%s/db", "postgres://%s/db", "redis://%s/0", "mongodb://%s/db", "etcd://%s/", "nats://%s", "zookeeper://%s/shedlock"}

func TestUnreachableStore(t *testing.T) {
	t.Parallel()
	n := newNode(t, "")
	addr, err := servers.FreeAddr()
	n.check(err)
	account := servers.User + ":" + servers.Password + "@" + addr
	// Some clients try for the whole time limit, so all start together.
	var runs, doctors []*process
	for _, format := range networkURLs {
		u := fmt.Sprintf(format, account)
		runs = append(runs, n.start("run", "--url", u, "--name", n.name, "--", "echo", "ran"))
		doctors = append(doctors, n.start("doctor", "--url", u))
	}
	for i, p := range runs {
		if out := p.exits(69); p.stdout.Len() > 0 || !strings.HasPrefix(out, "shedlock: open ") {
			t.Errorf("run printed %q", out)
		}
		if out := doctors[i].exits(69); doctors[i].stderr.Len() > 0 || !strings.HasPrefix(out, "danger  connection") {
			t.Errorf("doctor printed %q", out)
		}
	}
}

func TestDoctorFailsWhenExclusionIsAtRisk(t *testing.T) {
	t.Parallel()
	s := servers.Private(t, servers.Redis, "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru")
	newNode(t, s.URL).expect(1, "noeviction", "doctor")
}

func TestCheckNeedsNoStoreButFindsBadURL(t *testing.T) {
	t.Parallel()
	n := newNode(t, "")
	addr, err := servers.FreeAddr()
	n.check(err)
	n.write("jobs.yaml", "url: ${SHEDLOCK_URL}\njobs: [{name: a, fixed_rate: 1s, command: b}]")
	for _, format := range networkURLs {
		n.url = fmt.Sprintf(format, addr)
		n.expect(0, "every 1 second", "schedule", "--check", "jobs.yaml")
		n.url += "?tabel=x"
		n.expect(64, "jobs.yaml:1: url: ", "schedule", "--check", "jobs.yaml")
	}
}
