package redis_test

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/redis"
)

// A replica follows its primary over a link that can fail.
type replica struct {
	*servers.Server
	link *proxy.Proxy
}

func withReplica(t *testing.T) (*servers.Server, replica) {
	primary := servers.Private(t, servers.Redis, "--repl-diskless-sync-delay", "0")
	return primary, addReplica(t, primary)
}

func addReplica(t *testing.T, primary *servers.Server) replica {
	client, link := connect(t, primary), proxy.New(t, primary.Addr)
	host, port, _ := net.SplitHostPort(link.Addr())
	r := servers.Private(t, servers.Redis, "--replicaof", host, port)
	eventually(t, "the replica is online", func() bool {
		return strings.Contains(client.Info(t.Context(), "replication").Val(), "port="+r.Port()+",state=online")
	})
	// Writes flow only after its first report.
	copied, key := connect(t, r), unique()
	ok(t, client.Set(t.Context(), key, 1, 0).Err())
	eventually(t, "the replica follows", func() bool { return copied.Exists(t.Context(), key).Val() == 1 })
	return replica{r, link}
}

func (r replica) promote(t *testing.T) {
	ok(t, connect(t, r.Server).Do(t.Context(), "replicaof", "no", "one").Err())
}

func TestFailover(t *testing.T) {
	t.Parallel()
	g := group{t: t}
	defer g.wait()
	g.run("Unconfirmed/default", func(t *testing.T) { testUnconfirmed(t, "") })
	g.run("Unconfirmed/replicas=1", func(t *testing.T) { testUnconfirmed(t, "?replicas=1") })
	g.run("WithoutWaiting", testWithoutWaiting)
	g.run("WithoutInfo", testWithoutInfo)
	g.run("WithoutWait", testWithoutWait)
	g.run("DemotedBehindOneAddress", testDemotedBehindOneAddress)
	g.run("ReplicasComeAndGo", testReplicasComeAndGo)
	g.run("Sentinel", testSentinelFailover)
	g.run("Cluster", testClusterFailover)
}

const unconfirmed = "replicas confirmed the write"

func testUnconfirmed(t *testing.T, query string) {
	primary, r := withReplica(t)
	p, early, late := open(t, primary.URL+query), ticked("early", 1), claim("late")
	expect(t, p, early, shedlock.Granted)
	r.link.Silence()

	// A second provider has a connection that has written nothing yet.
	for _, p := range []shedlock.Provider{p, open(t, primary.URL+query)} {
		_, err := p.Acquire(t.Context(), late)
		says(t, err, unconfirmed)
	}
	says(t, open(t, primary.URL+query).Extend(t.Context(), shedlock.Extension{Grant: grant(early), For: time.Second}), unconfirmed)
	says(t, p.Release(t.Context(), shedlock.Release{Grant: grant(early), Hold: 2 * long}), unconfirmed)
	expect(t, p, claim(early.Name), shedlock.Held)
	ok(t, p.Release(t.Context(), shedlock.Release{Grant: grant(late)}))

	r.promote(t)
	promoted := open(t, r.URL)
	expect(t, promoted, ticked(early.Name, 1), shedlock.TickDone)
	ok(t, extend(t, promoted, early))
}

// This is the loss that waiting prevents.
func testWithoutWaiting(t *testing.T) {
	primary, r := withReplica(t)
	p, c := open(t, with(primary.URL, "replicas", "0")), claim("job")
	r.link.Silence()
	expect(t, p, c, shedlock.Granted)

	_, err := open(t, r.URL).Acquire(t.Context(), claim("other"))
	says(t, err, "READONLY")
	r.promote(t)
	is(t, extend(t, open(t, r.URL), c), shedlock.ErrLost)
}

func testWithoutInfo(t *testing.T) {
	primary, r := withReplica(t)
	ok(t, connect(t, primary).Do(t.Context(), "acl", "setuser", "app", "on", ">pw", "~*", "+@all", "-@dangerous").Err())
	p := open(t, "redis://app:pw@"+primary.Addr)
	expect(t, p, claim("early"), shedlock.Granted)
	r.link.Silence()
	_, err := p.Acquire(t.Context(), claim("late"))
	says(t, err, unconfirmed)
}

// Some managed servers list a replica and have no WAIT.
func testWithoutWait(t *testing.T) {
	primary := servers.Private(t, servers.Redis, "--repl-diskless-sync-delay", "0", "--rename-command", "WAIT", "")
	addReplica(t, primary)
	p := open(t, primary.URL)
	_, err := p.Acquire(t.Context(), claim("job"))
	says(t, err, "set replicas to 0")
	for _, f := range executor(open(t, with(primary.URL, "replicas", "0"))).Doctor(t.Context()) {
		if f.Severity == shedlock.Danger {
			t.Errorf("got %+v", f)
		}
	}
	finds(t, p, "replication", shedlock.Danger, "WAIT")
}

// The name of a managed server moves to the new primary, while connections to
// the old one stay open.
func testDemotedBehindOneAddress(t *testing.T) {
	old, r := withReplica(t)
	for _, s := range []*servers.Server{old, r.Server} {
		ok(t, connect(t, s).Do(t.Context(), "acl", "setuser", "app", "on", ">pw", "~*", "+@all", "-info").Err())
	}
	var addr atomic.Value
	addr.Store(old.Addr)
	client := goredis.NewClient(&goredis.Options{
		Addr: old.Addr, Username: "app", Password: "pw",
		Dialer: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, addr.Load().(string))
		},
	})
	defer client.Close()
	exec := executor(must(redis.New(client))(t))
	must(exec.Acquire(t.Context(), shedlock.Config{Name: "before", AtMostFor: long}))(t)

	r.promote(t)
	ok(t, connect(t, old).Do(t.Context(), "replicaof", "127.0.0.1", r.Port()).Err())
	addr.Store(r.Addr)
	must(exec.Acquire(t.Context(), shedlock.Config{Name: "after", AtMostFor: long}))(t)
}

func testReplicasComeAndGo(t *testing.T) {
	primary := servers.Private(t, servers.Redis, "--repl-diskless-sync-delay", "0")
	p := open(t, primary.URL)
	acquire := func() error {
		_, err := p.Acquire(t.Context(), claim(unique()))
		return err
	}
	ok(t, acquire())
	first, second := addReplica(t, primary), addReplica(t, primary)
	// A primary without replicas is asked for them once a second.
	time.Sleep(time.Second)
	eventually(t, "both are counted", func() bool { return acquire() == nil })

	first.link.Silence()
	says(t, acquire(), unconfirmed)
	eventually(t, "the majority goes on", func() bool { return acquire() == nil })

	first.link.Refuse()
	left := time.Now()
	second.promote(t)
	eventually(t, "the primary goes on alone", func() bool { return acquire() == nil })
	if took := time.Since(left); took < 3*time.Second {
		t.Errorf("a primary granted a lock %v after its replica was promoted", took)
	}
}

// survives takes locks, calls kill, and checks that none was lost.
func survives(t *testing.T, s *servers.Server, kill func()) {
	ctx, exec, rival := t.Context(), executor(open(t, s.URL)), executor(open(t, s.URL))
	var locks []*shedlock.Lock
	for _, c := range many("job", 20) {
		locks = append(locks, must(exec.Acquire(ctx, shedlock.Config{Name: c.Name, AtMostFor: long, Tick: tick(1)}))(t))
	}
	kill()
	for _, l := range locks {
		config := shedlock.Config{Name: l.Name(), AtMostFor: long, Tick: tick(2)}
		_, err := rival.Acquire(ctx, config)
		is(t, err, shedlock.ErrHeld)
		ok(t, l.Extend(ctx, long))
		ok(t, l.Release(ctx))
		if next := must(rival.Acquire(ctx, config))(t); next.Token() <= l.Token() || !next.PreviousTick().Equal(tick(1)) {
			t.Errorf("token %d and previous tick %v follow token %d", next.Token(), next.PreviousTick(), l.Token())
		}
	}
	if got := len(list(t, open(t, s.URL), "")); got != len(locks) {
		t.Errorf("listed %d of %d", got, len(locks))
	}
}

func testSentinelFailover(t *testing.T) {
	s := servers.Private(t, servers.RedisSentinel)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	survives(t, s, func() { ok(t, must(servers.RedisPrimary(ctx, s))(t).Kill()) })
}

func testClusterFailover(t *testing.T) {
	s := servers.Private(t, servers.RedisReplicatedCluster)
	survives(t, s, func() { ok(t, s.Members[0].Kill()) })
}
