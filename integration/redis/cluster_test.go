package redis_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/redis"
)

func TestCluster(t *testing.T) {
	t.Parallel()
	s := servers.Private(t, servers.RedisCluster)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *servers.Server)
	}{
		{"ScriptFlush", testScriptFlush}, {"ListsEveryShard", testListsEveryShard}, {"Braces", testBraces},
		{"OneRoundTripANode", testOneRoundTripANode}, {"PlainURL", testPlainURL}, {"SlotMigration", testSlotMigration},
		{"ChecksEveryShard", testChecksEveryShard}, {"LeastRights", testClusterRights},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, s) })
	}
}

func testScriptFlush(t *testing.T, s *servers.Server) {
	p := open(t, s.URL)
	flush := func() {
		for _, m := range s.Members {
			ok(t, connect(t, m).ScriptFlush(t.Context()).Err())
		}
	}
	for _, n := range []int{1, 100} {
		claims := many(unique(), n)
		flush()
		acquireAll(t, p, claims)
		flush()
		ok(t, extend(t, p, claims[0]))
		flush()
		releaseAll(t, p, claims)
	}
}

func testListsEveryShard(t *testing.T, s *servers.Server) {
	p, prefix := open(t, s.URL), unique()
	acquireAll(t, p, many(prefix, 200))
	for _, m := range s.Members {
		if len(connect(t, m).Keys(t.Context(), keyspace+prefix+"*").Val()) == 0 {
			t.Fatalf("%s has none of the locks", m.Addr)
		}
	}
	if got := len(list(t, p, prefix)); got != 200 {
		t.Errorf("listed %d of 200", got)
	}
}

// The server refuses a script whose keys are in different slots.
func testBraces(t *testing.T, s *servers.Server) {
	parts := []string{"a", "{", "}", "{}", "{a}", "}{", "{{a}}"}
	for _, prefix := range parts {
		for _, env := range parts {
			p := must(redis.New(connect(t, s), redis.WithPrefix(prefix), redis.WithEnv(env)))(t)
			var claims []shedlock.Claim
			for _, name := range parts {
				claims = append(claims, ticked(name, 1))
			}
			acquireAll(t, p, claims)
			if got := len(list(t, p, "")); got != len(parts) {
				t.Errorf("prefix %q and env %q: listed %d of %d", prefix, env, got, len(parts))
			}
		}
	}
}

// tripCounter counts the commands and pipelines that start with a claim.
type tripCounter struct{ atomic.Int32 }

func (*tripCounter) DialHook(next goredis.DialHook) goredis.DialHook { return next }

func (c *tripCounter) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook {
	return func(ctx context.Context, cmd goredis.Cmder) error { c.count(cmd); return next(ctx, cmd) }
}

func (c *tripCounter) ProcessPipelineHook(next goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []goredis.Cmder) error { c.count(cmds[0]); return next(ctx, cmds) }
}

func (c *tripCounter) count(cmd goredis.Cmder) {
	if slices.Contains(cmd.Args(), any("acquire")) {
		c.Add(1)
	}
}

func testOneRoundTripANode(t *testing.T, s *servers.Server) {
	var trips tripCounter
	client := connect(t, s).(*goredis.ClusterClient)
	client.OnNewNode(func(node *goredis.Client) { node.AddHook(&trips) })
	p := must(redis.New(client))(t)
	size, _ := p.BatchLimits()
	acquireAll(t, p, many(unique(), size))
	trips.Store(0)
	acquireAll(t, p, many(unique(), size))
	if got := int(trips.Load()); got != len(s.Members) {
		t.Errorf("a batch over %d nodes took %d round trips", len(s.Members), got)
	}
}

func testPlainURL(t *testing.T, s *servers.Server) {
	p := open(t, s.Members[0].URL)
	finds(t, p, "cluster", shedlock.Danger, "Redis Cluster")
	var err error
	for i := 0; err == nil && i < 100; i++ {
		_, err = p.Acquire(t.Context(), claim(unique()))
	}
	says(t, err, "redis+cluster://")
}

func testSlotMigration(t *testing.T, s *servers.Server) {
	ctx, p := t.Context(), open(t, s.URL)
	from, to := connect(t, s.Members[0]), connect(t, s.Members[1])
	fromID, toID := from.Do(ctx, "cluster", "myid").Val(), to.Do(ctx, "cluster", "myid").Val()
	// The tag puts every name here in one slot of the first member.
	const tag = "{b}"
	slot := must(from.ClusterKeySlot(ctx, tag).Result())(t)
	exec := executor(p)
	acquire := func(name string, n int) (*shedlock.Lock, error) {
		c := shedlock.Config{Name: tag + name, AtMostFor: long}
		if n > 0 {
			c.Tick = tick(n)
		}
		return exec.Acquire(ctx, c)
	}
	old := must(acquire("old", 1))(t)

	ok(t, to.Do(ctx, "cluster", "setslot", slot, "importing", fromID).Err())
	ok(t, from.Do(ctx, "cluster", "setslot", slot, "migrating", toID).Err())
	fresh := must(acquire("new", 0))(t)
	for _, key := range must(from.ClusterGetKeysInSlot(ctx, int(slot), 1000).Result())(t) {
		for _, l := range []*shedlock.Lock{old, fresh} {
			ok(t, l.Extend(ctx, long))
			_, err := acquire(l.Name()[len(tag):], 0)
			is(t, err, shedlock.ErrHeld)
		}
		ok(t, from.Do(ctx, "migrate", "127.0.0.1", s.Members[1].Port(), key, 0, patience.Milliseconds(), "auth", servers.Password).Err())
	}
	ok(t, old.Extend(ctx, long))
	for _, node := range []goredis.UniversalClient{to, from} {
		ok(t, node.Do(ctx, "cluster", "setslot", slot, "node", toID).Err())
	}

	ok(t, old.Release(ctx))
	ok(t, fresh.Release(ctx))
	_, err := acquire("old", 1)
	is(t, err, shedlock.ErrTickDone)
}

func testClusterRights(t *testing.T, s *servers.Server) {
	worksWith(t, rights+" +cluster|slots +cluster|shards +command +asking", "redis+cluster://app:pw@"+s.Addr, s.Members...)
}
