package redis_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/restarts"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/redis"
)

func TestRestart(t *testing.T) {
	t.Parallel()
	g := group{t: t}
	defer g.wait()
	g.run("Server", func(t *testing.T) {
		s := servers.Private(t, servers.Redis)
		survivesRestart(t, s, must(redis.New(connect(t, s)))(t), s)
	})
	g.run("WithoutInfo", func(t *testing.T) {
		s := servers.Private(t, servers.Redis, append([]string{"--user", "default", "on", "nopass", "+ping"}, strings.Fields(rights)...)...)
		survivesRestart(t, s, open(t, s.URL), s)
	})
	g.run("Sentinel", func(t *testing.T) {
		s := servers.Private(t, servers.RedisSentinel)
		survivesRestart(t, s, open(t, s.URL), s.Members[0])
	})
	g.run("Cluster", func(t *testing.T) {
		s := servers.Private(t, servers.RedisCluster)
		survivesRestart(t, s, open(t, s.URL), s.Members[1])
	})
	g.run("LostTicks", func(t *testing.T) {
		s := servers.Private(t, servers.Redis)
		check := restarts.LoseTicks(t, func() providers.Store { return open(t, s.URL) })
		restart(t, s)
		check()
	})
	g.run("CallsBeforeTheCheck", testCallsBeforeTheCheck)
	g.run("OthersChanges", testOthersChanges)
	g.run("OldSnapshot", testOldSnapshot)
	g.run("CutOffHolder", testCutOffHolder)
	g.run("DurableServer", testDurableServer)
	g.run("NewServer", testNewServer)
}

func restart(t *testing.T, s *servers.Server) {
	t.Helper()
	ok(t, s.Restart(t.Context()))
}

// verdict claims until the store answers, as an executor would.
func verdict(t *testing.T, p shedlock.Provider, c shedlock.Claim, want shedlock.Verdict) (a shedlock.Answer) {
	t.Helper()
	eventually(t, "the store answers", func() bool {
		var err error
		a, err = p.Acquire(t.Context(), c)
		return err == nil
	})
	if a.Verdict != want {
		t.Fatalf("claim of %q: got %+v, want verdict %d", c.Name, a, want)
	}
	return a
}

func record(t *testing.T, p shedlock.RunStore, name, data string) {
	t.Helper()
	records := must(p.ReadRuns(t.Context(), []string{name}))(t)
	records[0].Data = data
	if !must(p.SwapRuns(t.Context(), records))(t)[0] {
		t.Fatalf("the run record of %q changed meanwhile", name)
	}
}

func recorded(t *testing.T, p shedlock.RunStore, name, want string) {
	t.Helper()
	if got := must(p.ReadRuns(t.Context(), []string{name}))(t)[0].Data; got != want {
		t.Errorf("the run record of %q is %q, want %q", name, got, want)
	}
}

// survivesRestart restarts a member of s while holder makes no call. A process
// that knows nothing then comes at once.
func survivesRestart(t *testing.T, s *servers.Server, holder *redis.Provider, member *servers.Server) {
	// There are enough names for every shard to have each kind.
	live, held, done, seen := many("live", 12), many("held", 12), many("done", 12), many("seen", 12)
	var tokens []int64
	for _, c := range live {
		tokens = append(tokens, verdict(t, holder, c, shedlock.Granted).Token)
	}
	gone := open(t, s.URL)
	for i := range done {
		done[i].Tick, seen[i].Tick = tick(1), tick(1)
		expect(t, holder, held[i], shedlock.Granted)
		ok(t, holder.Release(t.Context(), shedlock.Release{Grant: grant(held[i]), Hold: long}))
		expect(t, holder, done[i], shedlock.Granted)
		expect(t, gone, seen[i], shedlock.Granted)
	}
	releaseAll(t, holder, done)
	releaseAll(t, gone, seen)
	for i := range done {
		expect(t, holder, ticked(seen[i].Name, 1), shedlock.TickDone)
		record(t, holder, done[i].Name, "succeeded")
	}
	gone.Close()

	restart(t, member)
	rival := open(t, s.URL)
	for i, c := range live {
		if a := verdict(t, rival, claim(c.Name), shedlock.Held); a.Left < long-patience || a.Left > long+time.Second {
			t.Errorf("%q has %v left", c.Name, a.Left)
		}
		verdict(t, rival, claim(held[i].Name), shedlock.Held)
		verdict(t, rival, ticked(done[i].Name, 1), shedlock.TickDone)
		verdict(t, rival, ticked(seen[i].Name, 1), shedlock.TickDone)
		recorded(t, rival, done[i].Name, "succeeded")
	}
	for i, c := range live {
		eventually(t, "the lock is extended", func() bool { return extend(t, holder, c) == nil })
		ok(t, holder.Release(t.Context(), shedlock.Release{Grant: grant(c), Abandon: true}))
		c.Owner += "x"
		if a := verdict(t, rival, c, shedlock.Granted); a.Token <= tokens[i] {
			t.Errorf("token %d follows %d", a.Token, tokens[i])
		}
	}
}

func testCallsBeforeTheCheck(t *testing.T) {
	s := servers.Private(t, servers.Redis)
	ctx, exec := t.Context(), func() *shedlock.Executor { return executor(open(t, s.URL)) }
	renewed := must(exec().Acquire(ctx, shedlock.Config{Name: "renewed", AtMostFor: long}))(t)
	released := must(exec().Acquire(ctx, shedlock.Config{Name: "released", AtMostFor: long, Tick: tick(1)}))(t)
	// This one exits as soon as it has released.
	oneShot := open(t, s.URL)
	held := must(executor(oneShot).Acquire(ctx, shedlock.Config{Name: "held", AtMostFor: long, AtLeastFor: long}))(t)
	restart(t, s)
	ok(t, renewed.Extend(ctx, long))
	ok(t, released.Release(ctx))
	ok(t, held.Release(ctx))
	oneShot.Close()

	rival := open(t, s.URL)
	expect(t, rival, claim("renewed"), shedlock.Held)
	expect(t, rival, claim("held"), shedlock.Held)
	expect(t, rival, ticked("released", 1), shedlock.TickDone)
	expect(t, rival, ticked("released", 2), shedlock.Granted)
}

// What others did before a restart stands after it, and Java's keys are left alone.
func testOthersChanges(t *testing.T) {
	s := servers.Private(t, servers.Redis)
	link := proxy.New(t, s.Addr)
	ctx, node, operator, admin := t.Context(), open(t, link.URL(s.URL)), open(t, s.URL), connect(t, s)
	forced, taken, finished := claim("forced"), claim("taken"), ticked("finished", 1)
	acquireAll(t, node, []shedlock.Claim{forced, taken, finished})
	releaseAll(t, node, []shedlock.Claim{finished})
	// sees waits until the node has read a name twice, so that it has taken in the first.
	sees := func(name string) {
		for range 2 {
			read := make(chan struct{})
			link.OnRequest(name, func() { close(read) })
			select {
			case <-read:
			case <-time.After(10 * time.Second):
				t.Fatalf("the node does not read %q", name)
			}
		}
	}
	for _, name := range []string{"paused", "resumed"} {
		ok(t, executor(operator).Pause(ctx, name, long))
		expect(t, node, ticked(name, 1), shedlock.Held)
	}
	sees("resumed")
	for _, name := range []string{"forced", "resumed"} {
		must(executor(operator).Unlock(ctx, name, true))(t)
	}
	operator.Close()
	sees("paused")

	link.Refuse()
	restart(t, s)
	const java = "ADDED:2020-01-02T03:04:05.000Z@app-1:7f0c1a52-3c1e-4c55-9d0e-6b1f3a8e2d44"
	ok(t, admin.Set(ctx, keyspace+"taken", java, long).Err())
	link.Heal()

	rival := open(t, s.URL)
	if r := must(rival.Inspect(ctx, "paused"))(t); !r.Paused() {
		t.Errorf("the pause became %+v", r)
	}
	// An owner would mark the tick as a run that has no record of its end.
	if r := must(rival.Inspect(ctx, "finished"))(t); r.Held || r.Owner != "" || !r.LastTick.Equal(tick(1)) {
		t.Errorf("the finished tick became %+v", r)
	}
	expect(t, rival, claim("resumed"), shedlock.Granted)
	expect(t, rival, claim("forced"), shedlock.Granted)
	is(t, extend(t, node, taken), shedlock.ErrLost)
	if got := admin.Get(ctx, keyspace+"taken").Val(); got != java {
		t.Errorf("Java's key became %q", got)
	}
}

func testOldSnapshot(t *testing.T) {
	s := servers.Private(t, servers.Redis)
	ctx, node, gone := t.Context(), open(t, s.URL), open(t, s.URL)
	ended, passedOn, ticking := claim("ended"), claim("passed-on"), ticked("ticking", 1)
	expect(t, node, ended, shedlock.Granted)
	acquireAll(t, gone, []shedlock.Claim{passedOn, ticking})
	record(t, gone, "ticking", "running")
	ok(t, connect(t, s).Save(ctx).Err())

	// Only a lock that lasted is remembered after its release.
	time.Sleep(time.Second)
	releaseAll(t, node, []shedlock.Claim{ended})
	releaseAll(t, gone, []shedlock.Claim{passedOn, ticking})
	gone.Close()
	passedOn, ticking = claim("passed-on"), ticked("ticking", 2)
	acquireAll(t, node, []shedlock.Claim{passedOn, ticking})
	record(t, node, "ticking", "succeeded twice")
	releaseAll(t, node, []shedlock.Claim{ticking})

	restart(t, s)
	rival := open(t, s.URL)
	expect(t, rival, claim("ended"), shedlock.Granted)
	expect(t, rival, ticked("ticking", 2), shedlock.TickDone)
	expect(t, rival, ticked("ticking", 3), shedlock.Granted)
	recorded(t, rival, "ticking", "succeeded twice")
	ok(t, extend(t, node, passedOn))
}

func testCutOffHolder(t *testing.T) {
	s := servers.Private(t, servers.Redis)
	link := proxy.New(t, s.Addr)
	holder, between, stays := open(t, link.URL(s.URL)), claim("between"), claim("stays")
	acquireAll(t, holder, []shedlock.Claim{between, stays})
	ok(t, executor(holder).Pause(t.Context(), "resumed", long))
	link.Refuse()
	must(executor(open(t, s.URL)).Unlock(t.Context(), "resumed", false))(t)
	restart(t, s)
	rival, others := open(t, s.URL), []shedlock.Claim{claim("between"), claim("stays")}
	acquireAll(t, rival, others)
	releaseAll(t, rival, others[:1])
	link.Heal()

	for _, c := range []shedlock.Claim{between, stays} {
		var err error
		eventually(t, "the store answers", func() bool {
			err = extend(t, holder, c)
			return err == nil || errors.Is(err, shedlock.ErrLost)
		})
		is(t, err, shedlock.ErrLost)
	}
	ok(t, extend(t, rival, others[1]))
	expect(t, rival, claim("resumed"), shedlock.Granted)
	// The task may still run, so its lock is back until it releases that.
	expect(t, rival, claim("between"), shedlock.Held)
	is(t, holder.Release(t.Context(), shedlock.Release{Grant: grant(between)}), shedlock.ErrLost)
	expect(t, rival, claim("between"), shedlock.Granted)
}
