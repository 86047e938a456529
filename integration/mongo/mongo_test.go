// Package mongo_test runs the MongoDB provider on real servers.
package mongo_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/mongo"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

const (
	long     = 10 * time.Minute
	patience = 60 * time.Second
)

func TestConformance(t *testing.T) {
	for _, st := range []*servers.Store{servers.Mongo, servers.MongoReplicaSet} {
		t.Run(st.Name, func(t *testing.T) {
			t.Parallel()
			s := servers.Shared(t, st)
			f := newFixture(t, s.URL)
			suite := providertest.Options{Strict: true, ClaimsCarryDeadline: true}
			suite.Delete = func(ctx context.Context, name string) error {
				_, err := f.locks.DeleteOne(ctx, bson.M{"_id": name})
				return err
			}
			if st == servers.Mongo {
				suite.OpenThroughLink = func(t *testing.T) (shedlock.Provider, providertest.Link) {
					link := proxy.New(t, s.Addr)
					return open(t, link.URL(with(s.URL, "collection="+f.locks.Name()))), link
				}
			}
			providertest.Run(t,
				func(t *testing.T) shedlock.Provider { return open(t, with(s.URL, "collection="+f.locks.Name())) },
				suite)
		})
	}
}

// TestLateClaims has a server of its own, since it stalls all writes.
func TestLateClaims(t *testing.T) {
	t.Parallel()
	s := servers.Private(t, servers.Mongo)
	f := newFixture(t, s.URL)
	f.release(f.take("used"))
	storeURL, admin := with(s.URL, "collection="+f.locks.Name()), f.locks.Database().Client().Database("admin")
	link := proxy.New(t, s.Addr)
	for name, fault := range map[string]func(owner string) (end func()){
		"held in the network": func(owner string) func() {
			link.OnRequest(owner, link.HoldRequests)
			return link.Heal
		},
		"stalled by a backup": func(string) func() {
			must(t, admin.RunCommand(f.ctx, bson.D{{Key: "fsync", Value: 1}, {Key: "lock", Value: true}}).Err())
			return func() { must(t, admin.RunCommand(f.ctx, bson.D{{Key: "fsyncUnlock", Value: 1}}).Err()) }
		},
	} {
		for _, batched := range []bool{false, true} {
			p := open(t, link.URL(storeURL))
			c := withTick(newClaim("used"), time.Now().Truncate(time.Millisecond))
			end := fault(c.Owner)
			ctx, cancel := context.WithTimeout(f.ctx, 500*time.Millisecond)
			var err error
			if batched {
				_, err = p.(shedlock.Batcher).AcquireBatch(ctx, []shedlock.Claim{c})
			} else {
				_, err = p.Acquire(ctx, c)
			}
			time.Sleep(200 * time.Millisecond)
			cancel()
			end()
			time.Sleep(300 * time.Millisecond)
			if r := f.inspect("used"); err == nil || r.Held || r.LastTick.Equal(c.Tick) {
				t.Fatalf("a claim that was %s (batched: %t) returned %v and left %+v", name, batched, err, r)
			}
		}
	}
}

// A fixture is a collection of its own, and a provider on it.
type fixture struct {
	*testing.T
	*mongo.Provider
	ctx   context.Context
	locks *driver.Collection
}

func newFixture(t *testing.T, storeURL string, opts ...*options.ClientOptions) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	db := connect(t, storeURL, opts...)
	locks := db.Collection("locks_" + rand.Text())
	return &fixture{t, mongo.New(db, mongo.WithCollection(locks.Name())), ctx, locks}
}

// standalone is a fixture on the shared single server.
func standalone(t *testing.T, opts ...*options.ClientOptions) *fixture {
	t.Helper()
	return newFixture(t, servers.Shared(t, servers.Mongo).URL, opts...)
}

func connect(t *testing.T, storeURL string, opts ...*options.ClientOptions) *driver.Database {
	t.Helper()
	client, err := driver.Connect(append([]*options.ClientOptions{options.Client().ApplyURI(storeURL)}, opts...)...)
	must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = client.Disconnect(ctx) // The server may be gone.
	})
	_, rest, _ := strings.Cut(storeURL, "://")
	u, err := url.Parse(rest[strings.Index(rest, "/"):])
	must(t, err)
	return client.Database(u.Path[1:])
}

func open(t *testing.T, storeURL string) providers.Store {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	store, err := providers.Open(ctx, storeURL)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// with adds parameters to a URL.
func with(storeURL, params string) string {
	if strings.Contains(storeURL, "?") {
		return storeURL + "&" + params
	}
	return storeURL + "?" + params
}

func executor(p shedlock.Provider) *shedlock.Executor {
	return shedlock.New(p, shedlock.WithStoreTimeout(patience), shedlock.WithLogger(slog.New(slog.DiscardHandler)))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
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

func newClaim(name string) shedlock.Claim {
	return shedlock.Claim{Name: name, Owner: "test:1:" + rand.Text(), For: long}
}

func withTick(c shedlock.Claim, tick time.Time) shedlock.Claim {
	c.Tick = tick
	return c
}

func grantOf(c shedlock.Claim) shedlock.Grant { return shedlock.Grant{Name: c.Name, Owner: c.Owner} }

func (f *fixture) expect(c shedlock.Claim, want shedlock.Verdict) shedlock.Answer {
	f.Helper()
	a, err := f.Acquire(f.ctx, c)
	if err != nil || a.Verdict != want {
		f.Fatalf("claim of %q: got verdict %d and error %v, want verdict %d", c.Name, a.Verdict, err, want)
	}
	return a
}

func (f *fixture) take(name string) shedlock.Grant {
	f.Helper()
	c := newClaim(name)
	f.expect(c, shedlock.Granted)
	return grantOf(c)
}

func (f *fixture) release(g shedlock.Grant) {
	f.Helper()
	must(f.T, f.Release(f.ctx, shedlock.Release{Grant: g}))
}

func (f *fixture) inspect(name string) shedlock.Record {
	f.Helper()
	r, err := f.Inspect(f.ctx, name)
	must(f.T, err)
	return r
}

func (f *fixture) plant(documents ...any) {
	f.Helper()
	_, err := f.locks.InsertMany(f.ctx, documents)
	must(f.T, err)
}

func (f *fixture) stored(name string) bson.Raw {
	f.Helper()
	raw, err := f.locks.FindOne(f.ctx, bson.M{"_id": name}).Raw()
	must(f.T, err)
	return raw
}
