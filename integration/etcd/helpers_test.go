package etcd_test

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/etcd"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

const (
	long     = 20 * time.Minute
	patience = 30 * time.Second
)

var versions = []*servers.Store{servers.Etcd34, servers.Etcd}

type serverTest func(*testing.T, *servers.Server)

// runAll runs each test with the shared server of each store. The tests mostly
// sleep, so they are not held to the limit of t.Parallel.
func runAll(t *testing.T, stores []*servers.Store, tests map[string]serverTest) {
	var wg sync.WaitGroup
	for _, st := range stores {
		for name, test := range tests {
			wg.Go(func() {
				t.Run(st.Name+"/"+name, func(t *testing.T) { test(t, servers.Shared(t, st)) })
			})
		}
	}
	wg.Wait()
}

func together(n int, do func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { do(i) })
	}
	wg.Wait()
}

func lockKey(name string) string { return "shedlock:default:" + name }
func tickKey(name string) string { return "shedlock-tick:default:" + name }

func unique() string { return rand.Text()[:12] }

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func mentions(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func open(t *testing.T, url string) *etcd.Provider {
	t.Helper()
	store, err := providers.Open(t.Context(), url)
	ok(t, err)
	t.Cleanup(func() { ok(t, store.Close()) })
	return store.(*etcd.Provider)
}

func executor(p shedlock.Provider) *shedlock.Executor {
	return shedlock.New(p, shedlock.WithStoreTimeout(patience), shedlock.WithLogger(slog.New(slog.DiscardHandler)))
}

// dial returns a plain client of the server at a store's URL.
func dial(t *testing.T, storeURL string, change ...func(*clientv3.Config)) *clientv3.Client {
	t.Helper()
	authority, _, _ := strings.Cut(strings.TrimPrefix(storeURL, "etcd://"), "?")
	hosts := authority[strings.LastIndex(authority, "@")+1:]
	u, err := url.Parse("etcd://" + strings.TrimSuffix(authority, hosts) + "host")
	ok(t, err)
	config := clientv3.Config{Endpoints: strings.Split(hosts, ","), Username: u.User.Username(), Logger: zap.NewNop()}
	config.Password, _ = u.User.Password()
	for _, f := range change {
		f(&config)
	}
	client, err := clientv3.New(config)
	ok(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func claim(name string, d time.Duration) shedlock.Claim {
	return shedlock.Claim{Name: name, Owner: "test:1:" + unique(), For: d}
}

func ticked(name string, second int64) shedlock.Claim {
	c := claim(name, long)
	c.Tick = time.Unix(1_700_000_000+second, 0)
	return c
}

func expect(t *testing.T, p shedlock.Provider, c shedlock.Claim, want shedlock.Verdict) shedlock.Answer {
	t.Helper()
	a, err := p.Acquire(t.Context(), c)
	if err != nil || a.Verdict != want {
		t.Fatalf("claim of %q: got verdict %d and error %v, want verdict %d", c.Name, a.Verdict, err, want)
	}
	return a
}

func take(t *testing.T, p shedlock.Provider, c shedlock.Claim) shedlock.Grant {
	t.Helper()
	a := expect(t, p, c, shedlock.Granted)
	return shedlock.Grant{Name: c.Name, Owner: c.Owner, Token: a.Token, State: a.State}
}

func release(t *testing.T, p shedlock.Provider, g shedlock.Grant) {
	t.Helper()
	ok(t, p.Release(t.Context(), shedlock.Release{Grant: g}))
}

func inspect(t *testing.T, p shedlock.Provider, name string) shedlock.Record {
	t.Helper()
	r, err := p.Inspect(t.Context(), name)
	ok(t, err)
	return r
}
