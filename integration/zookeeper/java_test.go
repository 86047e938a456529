package zookeeper_test

import (
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
	"github.com/shedlock-go/shedlock/integration/proxy"
)

func iso(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// plant creates a node as Curator does, with empty parents.
func (f *fixture) plant(at, data string) {
	f.Helper()
	_, err := f.conn.Create(at, []byte(data), 0, anyone)
	if errors.Is(err, zk.ErrNoNode) {
		f.plant(path.Dir(at), "")
		_, err = f.conn.Create(at, []byte(data), 0, anyone)
	}
	f.OK(err)
}

// javaUntil reads a lock's node, which must have Java's format.
func (f *fixture) javaUntil(name string) (time.Time, *zk.Stat) {
	f.Helper()
	data, stat, err := f.conn.Get(f.base + "/" + name)
	f.OK(err)
	if !regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$`).Match(data) || stat.EphemeralOwner != 0 {
		f.Fatalf("Java cannot use data %q in node %+v", data, stat)
	}
	until, err := time.Parse(time.RFC3339, string(data))
	f.OK(err)
	return until, stat
}

// javaLock tries to take an existing lock as Java does.
func (f *fixture) javaLock(name string) bool {
	f.Helper()
	until, stat := f.javaUntil(name)
	if until.After(time.Now()) {
		return false
	}
	_, err := f.conn.Set(f.base+"/"+name, []byte(iso(time.Now().Add(long))), stat.Version)
	f.OK(err)
	return true
}

func (f *fixture) javaUnlock(name string) {
	f.Helper()
	_, err := f.conn.Set(f.base+"/"+name, []byte(iso(time.Now())), -1)
	f.OK(err)
}

func TestJavaRecords(t *testing.T) {
	f := setUp(t)
	future, past := time.Now().Add(long).UTC(), time.Now().Add(-time.Second).UTC()
	live := map[string]string{"live": iso(future), "tenant/live": iso(future), "nanos": future.Format(time.RFC3339Nano), "far": "9999-12-31T23:59:59Z"}
	for name, data := range live {
		f.plant(f.base+"/"+name, data)
	}
	f.plant(f.base+"/expired", iso(past))
	f.plant(f.base+"/tenant/expired", past.Format(time.RFC3339))
	p := f.open(f.url)

	found, err := f.list(p, "")
	f.OK(err)
	if len(found) != 6 || found["expired"].Held || !found["tenant/live"].Held || found["live"].Left > long || found["live"].Left < long/2 {
		t.Errorf("listed %+v", found)
	}
	for name := range live {
		f.Refused(p, name)
	}
	for _, name := range []string{"expired", "tenant/expired", "new", "other/deep/new", "报表 a%2Fb"} {
		before := time.Now().Truncate(time.Millisecond)
		g := f.Take(p, name)
		if until, _ := f.javaUntil(name); until.Before(before.Add(long)) || time.Until(until) > long+30*time.Second || f.javaLock(name) {
			t.Errorf("%s: a lock of %v, taken at %v, lasts for Java until %v", name, long, before, until)
		}
		if f.Release(p, g); !f.javaLock(name) {
			t.Errorf("Java cannot take %s after its release", name)
		}
		f.Refused(p, name)
	}
	if !f.javaLock("other") {
		t.Error("Java cannot take the name of a parent that we made")
	}
}

func TestJavaTakesTurns(t *testing.T) {
	f := setUp(t)
	p, ctx := f.open(f.url), t.Context()
	c := calls.Claim("job", 50*time.Millisecond)
	c.Tick = time.Now().Truncate(time.Second)
	stale := f.Expect(p, c, shedlock.Granted)
	f.eventually("Java has the lock", func() bool { return f.javaLock("job") })

	f.Is(p.Extend(ctx, shedlock.Extension{Grant: stale, For: long}), shedlock.ErrLost)
	f.Is(p.Release(ctx, shedlock.Release{Grant: stale}), shedlock.ErrLost)
	f.Is(p.Release(ctx, shedlock.Release{Grant: stale, Abandon: true}), shedlock.ErrLost)
	r, err := p.Inspect(ctx, "job")
	f.OK(err)
	if !r.Held || r.Owner != "" || r.Token != 0 || !r.LastTick.Equal(c.Tick) {
		t.Fatalf("Java's lock shows as %+v", r)
	}

	f.javaUnlock("job")
	f.Expect(p, c, shedlock.TickDone)
	next := f.Take(p, "job")
	if next.Token <= stale.Token {
		t.Errorf("token %d follows %d", next.Token, stale.Token)
	}
	if children, _, err := f.conn.Children(f.base + "/job"); err != nil || len(children) != 1 {
		t.Errorf("the node has children %q, error %v; want one", children, err)
	}
	// A stale Java holder unlocks whoever holds the lock.
	f.javaUnlock("job")
	f.Is(p.Extend(ctx, shedlock.Extension{Grant: next, For: long}), shedlock.ErrLost)
}

func TestUnlockJava(t *testing.T) {
	f := setUp(t)
	p, ctx := f.open(f.url), t.Context()
	f.plant(f.base+"/job", iso(time.Now().Add(long)))
	seen, err := p.Inspect(ctx, "job")
	f.OK(err)
	time.Sleep(2 * time.Millisecond)
	f.javaUnlock("job")
	f.javaLock("job")
	f.Is(p.Unlock(ctx, seen, false), shedlock.ErrHeld)
	_, err = shedlock.New(p).Unlock(ctx, "job", true)
	if f.OK(err); !f.javaLock("job") {
		t.Error("Java cannot take the lock after a forced unlock")
	}
}

func TestNodeMadeAnewWithTheSameVersion(t *testing.T) {
	f := setUp(t)
	p, ctx := f.open(f.url), t.Context()
	remake := func(name string, version int32) {
		f.OK(deleteAll(f.conn, f.base+"/"+name))
		f.plant(f.base+"/"+name, iso(time.Now().Add(long)))
		for range version {
			_, err := f.conn.Set(f.base+"/"+name, []byte(iso(time.Now().Add(long))), -1)
			f.OK(err)
		}
	}
	for name, call := range map[string]func(shedlock.Grant) error{
		"extend":  func(g shedlock.Grant) error { return p.Extend(ctx, shedlock.Extension{Grant: g, For: long}) },
		"release": func(g shedlock.Grant) error { return p.Release(ctx, shedlock.Release{Grant: g}) },
	} {
		g := f.Take(p, name)
		_, stat := f.javaUntil(name)
		remake(name, stat.Version)
		f.Is(call(g), shedlock.ErrLost)
	}

	f.Release(p, f.Take(p, "acquire"))
	_, stat := f.javaUntil("acquire")
	remake("acquire", stat.Version)
	f.Refused(p, "acquire")

	// Now it happens between the read and the write, to a node that only Java used.
	link := proxy.New(t, f.server.Addr)
	slow := f.open(link.URL(f.url))
	f.plant(f.base+"/between", iso(time.Now().Add(-time.Hour)))
	link.OnRequest("between/.shedlock:", func() { remake("between", 0) })
	f.Refused(slow, "between")
}

func TestForeignNodes(t *testing.T) {
	f := setUp(t)
	p := f.open(f.url)
	f.plant(f.base+"/empty", "")
	f.plant(f.base+"/garbage", "10.0.0.1")
	f.plant(f.base+"/marked", iso(time.Now().Add(-time.Hour)))
	f.plant(f.base+"/marked/.shedlock:1,x", "")
	_, err := f.conn.Create(f.base+"/private", []byte(iso(time.Now().Add(-time.Hour))), 0, zk.WorldACL(zk.PermRead))
	f.OK(err)

	bad := []string{"empty", "garbage", "marked", "private"}
	claims := []shedlock.Claim{calls.Claim("first", long)}
	for _, name := range bad {
		claims = append(claims, calls.Claim(name, long), calls.Claim(name+"-neighbour", long))
	}
	answers, err := p.AcquireBatch(t.Context(), claims)
	f.OK(err)
	for i, a := range answers {
		if name := claims[i].Name; slices.Contains(bad, name) {
			f.Mentions(a.Err, f.base+"/"+name)
		} else if a.Err != nil || a.Verdict != shedlock.Granted {
			t.Errorf("%s: got %+v", name, a)
		}
	}
	found, err := f.list(p, "")
	if f.Mentions(err, f.base+"/empty"); len(found) != 6 {
		t.Errorf("before its error, the listing has %v", slices.Sorted(maps.Keys(found)))
	}
}

func TestNamesThatAreNoPaths(t *testing.T) {
	f := setUp(t)
	p := f.open(f.url)
	names := []string{
		"..", ".", "/", "a", "a/b", "a//b", "a/../b", "a/", "/a", "a%2F", "😀", "\uE000", "a/😀", "b",
		".shedlock", "a/.shedlock:1,0,0,0,0,0,x", ".shedlock=..", ".shedlock=a%2F", strings.Repeat("d/", 200) + "d",
	}
	for _, name := range names {
		f.Take(p, name)
	}
	found, err := f.list(p, "")
	f.OK(err)
	if got := slices.Sorted(maps.Keys(found)); !slices.Equal(got, slices.Sorted(slices.Values(names))) {
		t.Errorf("listed %q", got)
	}
}
