package redis_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers/java"
)

func TestJavaHolds(t *testing.T) {
	s := servers.Shared(t, servers.Redis)
	client, p, ctx := connect(t, s), open(t, s.URL), t.Context()
	since := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for value, owner := range map[string]string{
		"ADDED:2026-01-02T03:04:05.000Z@app-1:7f0c1a52-3c1e-4c55-9d0e-6b1f3a8e2d44": "app-1:7f0c1a52-3c1e-4c55-9d0e-6b1f3a8e2d44",
		"ADDED:2026-01-02T03:04:05.000Z@app-1":                                      "app-1",
		"ADDED:2026-01-02T03:04:05Z@app-1":                                          "app-1",
	} {
		name := unique()
		ok(t, client.Set(ctx, keyspace+name, value, long).Err())
		if a := expect(t, p, ticked(name, 1), shedlock.Held); a.Left < long/2 || a.Left > long {
			t.Errorf("Java's lock has %v left", a.Left)
		}
		if r := list(t, p, name)[name]; !r.Held || r.Owner != owner || !r.Since.Equal(since) {
			t.Errorf("%q is listed as %+v", value, r)
		}
		must(executor(p).Unlock(ctx, name, true))(t)

		must(client.SetNX(ctx, keyspace+name, value, 20*time.Millisecond).Result())(t)
		eventually(t, "Java's lock expired", func() bool { return client.Exists(ctx, keyspace+name).Val() == 0 })
		expect(t, p, ticked(name, 1), shedlock.Granted)
	}
}

func TestJavaTakesTurns(t *testing.T) {
	s := servers.Shared(t, servers.Redis)
	client, p, ctx := connect(t, s), open(t, with(s.URL, "prefix", "locks", "env", "prod")), t.Context()
	c := ticked(unique(), 1)
	key := "locks:prod:" + c.Name
	const javaValue = "ADDED:2026-01-02T03:04:05.000Z@app-1"
	javaAcquires := func() bool { return must(client.SetNX(ctx, key, javaValue, long).Result())(t) }

	first := expect(t, p, c, shedlock.Granted)
	format := regexp.MustCompile(`^ADDED:\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z@` + c.Owner + `$`)
	if value := client.Get(ctx, key).Val(); !format.MatchString(value) {
		t.Errorf("our value is %q", value)
	}
	ok(t, p.Release(ctx, shedlock.Release{Grant: grant(c), Hold: long / 2}))
	if left := client.PTTL(ctx, key).Val(); javaAcquires() || left <= 0 || left > long/2 {
		t.Fatalf("our hold, with %v left, does not keep Java out", left)
	}
	// Java's default unlock deletes the key, whoever has it.
	ok(t, client.Del(ctx, key).Err())
	if !javaAcquires() {
		t.Fatal("Java cannot take a free lock")
	}
	is(t, extend(t, p, c), shedlock.ErrLost)
	is(t, p.Release(ctx, shedlock.Release{Grant: grant(c), Abandon: true}), shedlock.ErrLost)
	if value := client.Get(ctx, key).Val(); value != javaValue {
		t.Fatalf("Java's value became %q", value)
	}
	ok(t, client.Del(ctx, key).Err())
	expect(t, p, ticked(c.Name, 1), shedlock.TickDone)
	if next := expect(t, p, ticked(c.Name, 2), shedlock.Granted); next.Token <= first.Token {
		t.Errorf("token %d follows %d", next.Token, first.Token)
	}
}

// Java's owner can be only a host name, and that host may have come back.
func TestUnlockComparesJavasTime(t *testing.T) {
	s := servers.Shared(t, servers.Redis)
	client, p, ctx, name := connect(t, s), open(t, s.URL), t.Context(), unique()
	ok(t, client.Set(ctx, keyspace+name, "ADDED:2026-01-02T03:04:05Z@app-1", long).Err())
	seen := must(p.Inspect(ctx, name))(t)
	ok(t, client.Set(ctx, keyspace+name, "ADDED:2026-01-02T03:04:05.000001Z@app-1", long).Err())
	is(t, p.Unlock(ctx, seen, false), shedlock.ErrHeld)
	ok(t, p.Unlock(ctx, must(p.Inspect(ctx, name))(t), false))
}

func TestScriptWritesTimesAsJavaDoes(t *testing.T) {
	script := string(must(os.ReadFile("../../redis/lua/added.lua"))(t)) + "for i, t in ipairs(ARGV) do ARGV[i] = added(t) end return ARGV"
	var micros []any
	// The step is just short of a day, so that every day and most times come up.
	for at := time.UnixMilli(0); at.Year() < 2100; at = at.Add(24*time.Hour - 61_001_001*time.Microsecond) {
		micros = append(micros, at.UnixMicro())
	}
	for i, got := range must(connect(t, servers.Shared(t, servers.Redis)).Eval(t.Context(), script, nil, micros...).StringSlice())(t) {
		if want := java.Added(time.UnixMicro(micros[i].(int64)), ""); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestDamagedRunRecord(t *testing.T) {
	s := servers.Shared(t, servers.Redis)
	client, p, ctx := connect(t, s), open(t, s.URL), t.Context()
	for _, write := range [][]any{{"set", "nonsense"}, {"rpush", "5 text"}} {
		name := unique()
		ok(t, client.Do(ctx, write[0], "job-lock:\truns:default:"+name, write[1]).Err())
		if r := must(p.ReadRuns(ctx, []string{name}))(t)[0]; r.Version == 0 || !strings.HasPrefix(r.Data, "damaged") {
			t.Errorf("after %v: got %+v", write, r)
		}
		if got := list(t, p, name); len(got) != 0 {
			t.Errorf("listed %+v", got)
		}
		record(t, p, name, "mended")
		recorded(t, p, name, "mended")
	}
}

func TestForeignKeys(t *testing.T) {
	s := servers.Shared(t, servers.Redis)
	client, p, ctx := connect(t, s), open(t, s.URL), t.Context()
	for name, c := range map[string]struct {
		tick bool
		// write is a command without its key.
		write []any
	}{
		"text":           {false, []any{"set", "hello"}},
		"empty":          {false, []any{"set", ""}},
		"no time":        {false, []any{"set", "ADDED:soon@host"}},
		"hash":           {false, []any{"hset", "a", "b"}},
		"text for tick":  {true, []any{"set", "yesterday"}},
		"huge tick":      {true, []any{"set", strings.Repeat("9", 400) + " 0 x"}},
		"huge last tick": {true, []any{"set", "1 " + strings.Repeat("9", 400) + " x"}},
		"list for tick":  {true, []any{"rpush", "1 0 x"}},
	} {
		t.Run(name, func(t *testing.T) {
			prefix := unique()
			bad, good := ticked(prefix+"bad", 1), ticked(prefix+"good", 1)
			acquireAll(t, p, []shedlock.Claim{bad})
			releaseAll(t, p, []shedlock.Claim{bad})
			key := keyspace + bad.Name
			if c.tick {
				key = must(client.Keys(ctx, key+"*").Result())(t)[0]
			}
			ok(t, client.Del(ctx, key).Err())
			ok(t, client.Do(ctx, append([]any{c.write[0], key}, c.write[1:]...)...).Err())
			defer client.Del(ctx, key)
			before := client.Dump(ctx, key).Val()

			answers := must(p.AcquireBatch(ctx, []shedlock.Claim{ticked(bad.Name, 2), good}))(t)
			says(t, answers[0].Err, keyspace+bad.Name)
			if answers[1].Err != nil || answers[1].Verdict != shedlock.Granted {
				t.Errorf("its neighbour got %+v", answers[1])
			}
			is(t, extend(t, p, bad), shedlock.ErrLost)
			_, err := p.Inspect(ctx, bad.Name)
			says(t, err, keyspace+bad.Name)
			var listed []shedlock.Record
			says(t, p.List(ctx, prefix, func(page []shedlock.Record) error { listed = append(listed, page...); return nil }), keyspace+bad.Name)
			if len(listed) != 1 || listed[0].Name != good.Name {
				t.Errorf("listed %+v", listed)
			}
			if client.Dump(ctx, key).Val() != before {
				t.Error("the key was changed")
			}
		})
	}
}

func TestNoKeyIsLeftWithoutATick(t *testing.T) {
	s := servers.Shared(t, servers.Redis)
	env := unique()
	client, p, ctx := connect(t, s), open(t, with(s.URL, "env", env)), t.Context()
	released, held, abandoned, expired := claim("a"), claim("b"), ticked("c", 1), claim("d")
	expired.For = 50 * time.Millisecond
	acquireAll(t, p, []shedlock.Claim{released, held, abandoned, expired})
	keys := func() []string { return must(client.Keys(ctx, "*"+env+"*").Result())(t) }
	if got := keys(); len(got) < 4 {
		t.Fatalf("found only %q", got)
	}
	for _, r := range []shedlock.Release{{Grant: grant(released)}, {Grant: grant(held), Hold: time.Millisecond}, {Grant: grant(abandoned), Abandon: true}} {
		ok(t, p.Release(ctx, r))
	}
	eventually(t, "no key is left", func() bool { return len(keys()) == 0 })
}

func testListPages(t *testing.T) {
	s := servers.Private(t, servers.Redis)
	// The env is a pattern that would match its neighbour.
	p, neighbour := open(t, with(s.URL, "env", `[a]*\?`)), open(t, with(s.URL, "env", "ab?"))
	expect(t, neighbour, claim("other"), shedlock.Granted)
	const n = 2000
	size, _ := p.BatchLimits()
	for claims := range slices.Chunk(many("job-", n), size) {
		acquireAll(t, p, claims)
	}
	if got := len(list(t, p, "")); got != n {
		t.Errorf("listed %d of %d", got, n)
	}
	ok(t, p.List(t.Context(), "", func(page []shedlock.Record) error {
		if len(page) > n/2 {
			t.Errorf("a page has %d records", len(page))
		}
		return nil
	}))
}

func testEviction(t *testing.T) {
	s := servers.Private(t, servers.Redis, "--maxmemory-policy", "volatile-lru")
	client, p, c := connect(t, s), open(t, s.URL), claim("job")
	expect(t, p, c, shedlock.Granted)
	ok(t, client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	eventually(t, "the key was evicted", func() bool { return client.DBSize(t.Context()).Val() == 0 })
	is(t, extend(t, p, c), shedlock.ErrLost)
}

func testFullMemory(t *testing.T) {
	s := servers.Private(t, servers.Redis)
	p, c := open(t, s.URL), claim("job")
	expect(t, p, c, shedlock.Granted)
	ok(t, connect(t, s).ConfigSet(t.Context(), "maxmemory", "1").Err())
	_, err := p.Acquire(t.Context(), claim("other"))
	says(t, err, "OOM")
	ok(t, extend(t, p, c))
	releaseAll(t, p, []shedlock.Claim{c})
}
