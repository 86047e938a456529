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
			providertest.Run(t,
				func(t *testing.T) shedlock.Provider { return open(t, with(s.URL, "collection="+f.locks.Name())) },
				providertest.Options{Delete: func(ctx context.Context, name string) error {
					_, err := f.locks.DeleteOne(ctx, bson.M{"_id": name})
					return err
				}})
		})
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
