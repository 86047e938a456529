package zookeeper

import (
	"errors"
	"net/url"
	"path"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/rules"
)

func FuzzNode(f *testing.F) {
	f.Add(".shedlock:3,60000,0,0,1700000000000,0,host:1:a", int32(3), "2026-01-02T03:04:05.000Z")
	f.Add(".shedlock:3,9223372036854775807,1,1,1,1,x", int32(3), "")
	f.Add(".shedlock:4294967299,0,0,0,0,0,", int32(3), "9999-12-31T23:59:59.999999999Z")
	f.Add("nested", int32(0), "0000-01-01T00:00:00Z")
	f.Fuzz(func(t *testing.T, child string, version int32, data string) {
		const at = 1_800_000_000_000
		n, _, err := parseChildren([]string{child}, &zk.Stat{Version: version, Mzxid: 7, Mtime: at})
		if err == nil && n.foreign {
			err = n.parseData([]byte(data))
		}
		if err != nil {
			return
		}
		if d, ok := parseDetails(child); ok {
			if again, ok := parseDetails(d.String()); !ok || again != d {
				t.Errorf("details %+v are read back as %+v", d, again)
			}
		}
		r := n.entry.Record("job", rules.At(time.UnixMilli(at)))
		if r.Left < 0 || r.Held != n.entry.Until.After(r.Now) || n.foreign && (r.Owner != "" || r.Token != 0) {
			t.Errorf("node %+v shows as %+v", n, r)
		}
	})
}

// A name that can be read back from its path shares it with no other.
func FuzzName(f *testing.F) {
	for _, name := range []string{"report", "a/b", "..", "a//b", "/", "a%2F", ".shedlock=..", "a/.shedlock:1", "😀", "\xff"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		at := (&store{base: "/base"}).pathOf(name)
		relative, inside := strings.CutPrefix(at, "/base/")
		if back, ok := nameOf(relative); !ok || back != name || !inside || path.Clean(at) != at {
			t.Errorf("name %q has path %q, read back as %q", name, at, back)
		}
	})
}

func FuzzURL(f *testing.F) {
	f.Add("a:2181,b", "/shedlock/", "session_timeout=10s&acl=open")
	f.Add("[::1]", "/a/../b", "tls=true")
	f.Fuzz(func(t *testing.T, host, base, query string) {
		if strings.Contains(strings.ToLower((&url.URL{RawQuery: query}).Query().Encode()), "tls_") {
			t.Skip("it would read files")
		}
		got, err := parseURL(&url.URL{Scheme: "zookeeper", Host: host, Path: base, RawQuery: query})
		if err != nil && !errors.Is(err, shedlock.ErrConfig) || err == nil && path.Clean(got.provider.store.base) != got.provider.store.base {
			t.Errorf("got %+v, error %v", got, err)
		}
	})
}

func TestURL(t *testing.T) {
	parse := func(raw string) (*target, error) {
		u, err := url.Parse("zookeeper://" + raw)
		if err != nil {
			t.Fatal(err)
		}
		return parseURL(u)
	}
	for raw, want := range map[string]string{"h": "/shedlock", "h/": "/shedlock", "h/app/locks/": "/app/locks", "h/a?ACL=Open": "/a"} {
		if got, err := parse(raw); err != nil || got.provider.store.base != want || got.link.hosts[0] != "h:2181" {
			t.Errorf("%s: got %+v, error %v", raw, got, err)
		}
	}
	for raw, want := range map[string]string{
		"/shedlock": "names no host", "h//a": "cannot be the path", "h/a/..": "cannot be the path", "user@h": "both a user and a password",
		"h?acl=creator": "needs a user", "h?acl=all": "open or creator", "h?session_timeout=5": "between 1s and 1h", "h?timeout=5s": "session_timeout",
	} {
		if _, err := parse(raw); !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want one with %q", raw, err, want)
		}
	}
}

func TestOnlyALaterReadingCallsALockExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := decode(details{term: 1000, owner: "a"}, &zk.Stat{Mzxid: 10, Mtime: 5000}, nil)
		var c clock
		if c.canJudge(n) {
			t.Error("a clock with no reading judges a lock")
		}
		for _, step := range []struct {
			reading zk.Stat
			want    bool
		}{
			{zk.Stat{Mzxid: 8, Mtime: 5500}, true},
			// The lock may have been written by a new leader whose clock is behind.
			{zk.Stat{Mzxid: 9, Mtime: 9000}, false},
			{zk.Stat{Mzxid: 10, Mtime: 6000}, true},
			// The reply to an earlier write is looked at later, and does not count.
			{zk.Stat{Mzxid: 9, Mtime: 9000}, true},
		} {
			if c.observe(&step.reading, time.Now()); c.canJudge(n) != step.want {
				t.Errorf("after %+v, the clock can judge a lock that ends at 6000: %t", step.reading, !step.want)
			}
		}
	})
}

// The server stamps the write at the earliest time that it may be.
func TestExtensionNeverShortens(t *testing.T) {
	old := decode(details{term: 1000, owner: "a"}, &zk.Stat{Mzxid: 10, Mtime: 5000}, nil)
	now := rules.Now{Earliest: time.UnixMilli(5100), Latest: time.UnixMilli(5400)}
	next, err := rules.Extend(old.entry, now, shedlock.Extension{Owner: "a", For: 700 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	if d, data := encode(old, *next, now); 5100+d.term != 6000 || string(data) != "1970-01-01T00:00:06.300Z" {
		t.Errorf("a lock that ended at 6000 now ends at %d, and for Java at %s", 5100+d.term, data)
	}
}

func TestNewWithoutClient(t *testing.T) {
	if _, err := New(nil); !errors.Is(err, shedlock.ErrConfig) {
		t.Errorf("got %v, want ErrConfig", err)
	}
}
