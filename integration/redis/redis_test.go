// Package redis_test tries the Redis provider on real servers.
package redis_test

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/providertest"
	"github.com/shedlock-go/shedlock/redis"
)

const (
	keyspace = "job-lock:default:"
	long     = 10 * time.Minute
	patience = time.Minute
)

var topologies = []*servers.Store{servers.Redis, servers.RedisSentinel, servers.RedisCluster}

func init() { logging.Disable() }

func TestConformance(t *testing.T) {
	t.Parallel()
	g := group{t: t}
	defer g.wait()
	for _, store := range topologies {
		g.run(store.Name, func(t *testing.T) {
			get, opened := servers.Shared, 0
			if store == servers.Redis {
				// Its writes are stalled.
				get = func(t testing.TB, store *servers.Store) *servers.Server { return servers.Private(t, store) }
			}
			s := get(t, store)
			client := connect(t, s)
			options := providertest.Options{Strict: true, Delete: func(ctx context.Context, name string) error {
				return client.Del(ctx, keyspace+name).Err()
			}}
			if store == servers.Redis {
				options.ClaimsCarryDeadline = true
				options.OpenThroughLink = func(t *testing.T) (shedlock.Provider, providertest.Link) {
					link := proxy.New(t, s.Addr)
					return open(t, link.URL(s.URL)), link
				}
				options.StallWrites = func(ctx context.Context, _ string) (resume func(), err error) {
					resume = func() { ok(t, client.Do(t.Context(), "client", "unpause").Err()) }
					return resume, client.Do(ctx, "client", "pause", patience.Milliseconds(), "write").Err()
				}
			}
			providertest.Run(t, func(t *testing.T) shedlock.Provider {
				// The second node brings a client of its own, with go-redis's defaults.
				if opened++; opened == 2 {
					return must(redis.New(client))(t)
				}
				return open(t, s.URL)
			}, options)
		})
	}
}

// A new server holds its first claim back for three seconds, so these run together.
func TestServersOfTheirOwn(t *testing.T) {
	g := group{t: t}
	defer g.wait()
	g.run("ServerClosedAnIdleConnection", testServerClosedAnIdleConnection)
	g.run("ForbiddenNameFailsAlone", testForbiddenNameFailsAlone)
	g.run("LeastRights", testLeastRights)
	g.run("ListPages", testListPages)
	g.run("Eviction", testEviction)
	g.run("FullMemory", testFullMemory)
}

// A group runs subtests that mostly sleep at once, beyond the limit of t.Parallel.
type group struct {
	t  *testing.T
	wg sync.WaitGroup
}

func (g *group) run(name string, test func(*testing.T)) { g.wg.Go(func() { g.t.Run(name, test) }) }
func (g *group) wait()                                  { g.wg.Wait() }

func open(t *testing.T, url string) *redis.Provider {
	t.Helper()
	store := must(providers.Open(t.Context(), url))(t)
	t.Cleanup(func() { store.Close() })
	return store.(*redis.Provider)
}

// connect returns a client with go-redis's defaults.
func connect(t *testing.T, s *servers.Server) (client goredis.UniversalClient) {
	t.Helper()
	var addrs []string
	for _, m := range s.Members {
		addrs = append(addrs, m.Addr)
	}
	switch {
	case len(addrs) == 0:
		client = goredis.NewClient(must(goredis.ParseURL(s.URL))(t))
	case s.Store == servers.RedisSentinel:
		client = goredis.NewFailoverClient(&goredis.FailoverOptions{
			MasterName: servers.Database, SentinelAddrs: addrs[3:], Password: servers.Password, SentinelPassword: servers.Password,
		})
	default:
		// Reads from replicas are allowed, and must not be used.
		client = goredis.NewClusterClient(&goredis.ClusterOptions{Addrs: addrs, Password: servers.Password, ReadOnly: true})
	}
	t.Cleanup(func() { client.Close() })
	return client
}

// with adds parameters to a URL, as pairs of name and value.
func with(rawURL string, pairs ...string) string {
	for ; len(pairs) > 0; pairs = pairs[2:] {
		separator := "?"
		if strings.Contains(rawURL, "?") {
			separator = "&"
		}
		rawURL += separator + pairs[0] + "=" + url.QueryEscape(pairs[1])
	}
	return rawURL
}

func executor(p shedlock.Provider) *shedlock.Executor {
	return shedlock.New(p, shedlock.WithStoreTimeout(patience), shedlock.WithLogger(slog.New(slog.DiscardHandler)))
}

func unique() string { return strings.ToLower(rand.Text()[:12]) }

func claim(name string) shedlock.Claim {
	return shedlock.Claim{Name: name, Owner: "test:1:" + unique(), For: long}
}

func ticked(name string, n int) shedlock.Claim {
	c := claim(name)
	c.Tick = tick(n)
	return c
}

func tick(n int) time.Time { return time.Date(2026, 1, 1, 0, n, 0, 0, time.UTC) }

func grant(c shedlock.Claim) shedlock.Grant { return shedlock.Grant{Name: c.Name, Owner: c.Owner} }

func expect(t *testing.T, p shedlock.Provider, c shedlock.Claim, want shedlock.Verdict) shedlock.Answer {
	t.Helper()
	a := must(p.Acquire(t.Context(), c))(t)
	if a.Verdict != want {
		t.Fatalf("claim of %q: got %+v, want verdict %d", c.Name, a, want)
	}
	return a
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func says(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one that says %q", err, text)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func list(t *testing.T, p shedlock.Provider, prefix string) map[string]shedlock.Record {
	t.Helper()
	records := make(map[string]shedlock.Record)
	for r, err := range executor(p).List(t.Context(), prefix) {
		ok(t, err)
		if _, twice := records[r.Name]; twice {
			t.Fatalf("%q is listed twice", r.Name)
		}
		records[r.Name] = r
	}
	return records
}

// many returns n claims whose names start with prefix, every other one with a tick.
func many(prefix string, n int) []shedlock.Claim {
	claims := make([]shedlock.Claim, n)
	for i := range claims {
		if claims[i] = claim(prefix + strconv.Itoa(i)); i%2 == 1 {
			claims[i].Tick = tick(1)
		}
	}
	return claims
}

func acquireAll(t *testing.T, p *redis.Provider, claims []shedlock.Claim) {
	t.Helper()
	for i, a := range must(p.AcquireBatch(t.Context(), claims))(t) {
		if a.Err != nil || a.Verdict != shedlock.Granted {
			t.Fatalf("claim of %q: got %+v", claims[i].Name, a)
		}
	}
}

func releaseAll(t *testing.T, p *redis.Provider, claims []shedlock.Claim) {
	t.Helper()
	var releases []shedlock.Release
	for _, c := range claims {
		releases = append(releases, shedlock.Release{Grant: grant(c)})
	}
	ok(t, errors.Join(must(p.ReleaseBatch(t.Context(), releases))(t)...))
}

func extend(t *testing.T, p shedlock.Provider, c shedlock.Claim) error {
	return p.Extend(t.Context(), shedlock.Extension{Grant: grant(c), For: long})
}
