package redis_test

import (
	"context"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// waited returns how long a new client's first claim was held back.
func waited(t *testing.T, s *servers.Server) time.Duration {
	p := open(t, s.URL)
	defer p.Close()
	start := time.Now()
	return expect(t, p, claim(unique()), shedlock.Granted).Sent.Sub(start)
}

func testDurableServer(t *testing.T) {
	s := servers.Private(t, servers.Redis, "--appendonly", "yes", "--appendfsync", "always")
	waited(t, s)
	restart(t, s)
	if d := waited(t, s); d > 2*time.Second {
		t.Errorf("a server that forgets nothing held a claim back for %v", d)
	}
}

func testNewServer(t *testing.T) {
	s := servers.Private(t, servers.Redis)
	exec := executor(open(t, s.URL))
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := exec.Acquire(brief, shedlock.Config{Name: "job"})
	is(t, err, context.DeadlineExceeded)
	// The wait is longer than the lock, and is not taken off it.
	must(exec.Acquire(t.Context(), shedlock.Config{Name: "job", AtMostFor: 2 * time.Second}))(t)

	// An empty script cache is no restart.
	p, c, admin := open(t, s.URL), claim("deleted"), connect(t, s)
	expect(t, p, c, shedlock.Granted)
	ok(t, admin.Del(t.Context(), keyspace+c.Name).Err())
	ok(t, admin.ScriptFlush(t.Context()).Err())
	is(t, extend(t, p, c), shedlock.ErrLost)
	if d := waited(t, s); d > 2*time.Second {
		t.Errorf("a server that has been up for a while held a claim back for %v", d)
	}
}
