package redis_test

import (
	"strings"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

func finds(t *testing.T, p shedlock.Checker, check string, severity shedlock.Severity, detail string) {
	t.Helper()
	findings := p.Check(t.Context())
	for _, f := range findings {
		if f.Check == check && f.Severity == severity && strings.Contains(f.Detail, detail) && (f.Remedy == "") == (severity == shedlock.Healthy) {
			return
		}
	}
	t.Errorf("no %s finding %q that says %q among %+v", check, severity, detail, findings)
}

func TestCheckServer(t *testing.T) {
	s := servers.Private(t, servers.Redis)
	client, p := connect(t, s), open(t, s.URL)
	set := func(name, value string) { ok(t, client.ConfigSet(t.Context(), name, value).Err()) }
	denied := func(commands ...any) shedlock.Checker {
		user := unique()
		ok(t, client.Do(t.Context(), append([]any{"acl", "setuser", user, "on", ">pw", "~*", "+@all"}, commands...)...).Err())
		return open(t, "redis://"+user+":pw@"+s.Addr)
	}
	finds(t, p, "eviction", shedlock.Healthy, "noeviction")
	set("maxmemory-policy", "volatile-ttl")
	finds(t, p, "eviction", shedlock.Warning, "if maxmemory is ever set")
	set("maxmemory", "1gb")
	for _, p := range []shedlock.Checker{p, denied("-config"), denied("-info")} {
		finds(t, p, "eviction", shedlock.Danger, "volatile-ttl")
	}
	blind := denied("-config", "-info")
	for _, check := range []string{"eviction", "replication", "persistence"} {
		finds(t, blind, check, shedlock.Warning, "unknown")
	}

	finds(t, p, "persistence", shedlock.Warning, "appendonly is off")
	set("appendonly", "yes")
	finds(t, p, "persistence", shedlock.Healthy, "appendonly is on")
	finds(t, p, "replication", shedlock.Healthy, "no replica")
	ok(t, s.Kill())
	finds(t, p, "server", shedlock.Danger, s.Addr)
}

func TestCheckReplication(t *testing.T) {
	t.Parallel()
	primary, r := withReplica(t)
	finds(t, open(t, r.URL), "replication", shedlock.Danger, "read-only")
	finds(t, open(t, primary.URL+"?replicas=0"), "replication", shedlock.Danger, "do not wait")
	finds(t, open(t, primary.URL+"?replicas=1"), "replication", shedlock.Healthy, "has 1")
	finds(t, open(t, primary.URL+"?replicas=2"), "replication", shedlock.Danger, "needs 2")
	p := open(t, primary.URL)
	finds(t, p, "replication", shedlock.Warning, "goes on alone")
	ok(t, connect(t, primary).ConfigSet(t.Context(), "min-replicas-to-write", "1").Err())
	finds(t, p, "replication", shedlock.Healthy, "has 1")
}

func testChecksEveryShard(t *testing.T, s *servers.Server) {
	odd := s.Members[1]
	ok(t, connect(t, odd).Do(t.Context(), "config", "set", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru").Err())
	p := open(t, s.URL)
	finds(t, p, "eviction", shedlock.Danger, odd.Addr)
	finds(t, p, "eviction", shedlock.Healthy, s.Members[2].Addr)
}
