package hazelcast_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	_ "github.com/shedlock-go/shedlock/hazelcast"
	"github.com/shedlock-go/shedlock/hazelcast/hazelcasttest"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

// patience bounds what should happen soon, on a machine that may be very busy.
const patience = time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a provider whose cluster is past the wait that follows its start.
func open(t *testing.T, url string) providers.Store {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	store, err := providers.Open(ctx, url)
	must(t, err)
	t.Cleanup(func() { store.Close() })
	_, err = executor(store).Inspect(ctx, "any")
	must(t, err)
	return store
}

func executor(p shedlock.Provider) *shedlock.Executor {
	return shedlock.New(p, shedlock.WithStoreTimeout(patience), shedlock.WithLogger(slog.New(slog.DiscardHandler)))
}

func javaNode(t *testing.T, s *servers.Server, mapName string) *hazelcasttest.JavaNode {
	t.Helper()
	n, err := hazelcasttest.Dial(t.Context(), s.Addr, mapName)
	must(t, err)
	t.Cleanup(func() { n.Close() })
	return n
}

func TestConformance(t *testing.T) {
	s := servers.Shared(t, servers.Hazelcast)
	open(t, s.URL)
	locks, ticks := javaNode(t, s, "shedlock_storage"), javaNode(t, s, "shedlock_storage_ticks")
	providertest.Run(t, func(t *testing.T) shedlock.Provider { return open(t, s.URL) }, providertest.Options{
		Strict: true,
		Delete: func(ctx context.Context, name string) error {
			return errors.Join(locks.Unlock(ctx, name), ticks.Unlock(ctx, name))
		},
		OpenThroughLink: func(t *testing.T) (shedlock.Provider, providertest.Link) {
			link := proxy.New(t, s.Addr)
			return open(t, link.URL(s.URL)), link
		},
	})
}
