// Package common_test checks what must hold on every store alike, knowing no
// more of a store than its URL.
package common_test

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
	_ "github.com/shedlock-go/shedlock/providers/all"
)

// patience bounds what should happen soon, on a machine that may be very busy.
const patience = 30 * time.Second

// together runs subtests all at once, whatever -parallel says: they mostly sleep.
func together[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var wg sync.WaitGroup
	for name, c := range cases {
		wg.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	wg.Wait()
}

// onStores runs test on the shared server of each store that wanted accepts.
func onStores(t *testing.T, wanted func(*servers.Store) bool, test func(*testing.T, *servers.Server)) {
	stores := map[string]*servers.Store{}
	for _, st := range servers.All {
		if wanted(st) {
			stores[st.Name] = st
		}
	}
	together(t, stores, func(t *testing.T, st *servers.Store) { test(t, servers.Shared(t, st)) })
}

// onFewStoresAtATime is onStores for a test that starts several processes. Such a
// test is not parallel either: it would starve those that count on a lease.
func onFewStoresAtATime(t *testing.T, wanted func(*servers.Store) bool, test func(*testing.T, *servers.Server)) {
	slots := make(chan struct{}, 5)
	onStores(t, wanted, func(t *testing.T, server *servers.Server) {
		slots <- struct{}{}
		defer func() { <-slots }()
		test(t, server)
	})
}

func anyStore(*servers.Store) bool     { return true }
func networked(st *servers.Store) bool { return st != servers.SQLite }

func open(t *testing.T, url string) providers.Store {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	store, err := providers.Open(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

func newExecutor(p shedlock.Provider, options ...shedlock.Option) *shedlock.Executor {
	return shedlock.New(p, append(options, shedlock.WithLogger(slog.New(slog.DiscardHandler)))...)
}

// newName returns a lock name that no other test uses and no store escapes.
func newName() string { return "n" + rand.Text() }

func nothing(context.Context) error { return nil }

func isStoreError(err error) bool {
	_, ok := errors.AsType[*shedlock.StoreError](err)
	return ok
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("waited %v, in vain, until %s", patience, what)
		}
	}
}

// A scene is two nodes and a lock. A reaches the store through a network that
// the test breaks, and B directly.
type scene struct {
	*testing.T
	network *proxy.Proxy
	a       providers.Store
	b       *shedlock.Executor
	name    string
}

// newScene sets a scene in which A has run once, so that its connection and the
// lock's record exist.
func newScene(t *testing.T, server *servers.Server) *scene {
	s := &scene{T: t, network: proxy.New(t, server.Addr), name: newName()}
	s.a = open(t, s.network.URL(server.URL))
	s.b = newExecutor(open(t, server.URL), shedlock.WithStoreTimeout(patience))
	t.Cleanup(s.network.Heal)
	if !s.runs(newExecutor(s.a, shedlock.WithStoreTimeout(patience)), time.Time{}) {
		t.Fatal("a new lock was refused")
	}
	return s
}

// onScenes runs test on every store that has a network.
func onScenes(t *testing.T, test func(*scene)) {
	onStores(t, networked, func(t *testing.T, server *servers.Server) { test(newScene(t, server)) })
}

// runs reports whether a node runs an empty task under the lock. An error ends the test.
func (s *scene) runs(node *shedlock.Executor, tick time.Time) bool {
	s.Helper()
	ran, err := node.Run(s.Context(), shedlock.Config{Name: s.name, AtMostFor: time.Hour, Tick: tick}, nothing)
	if err != nil {
		s.Fatal(err)
	}
	return ran
}

// held reports whether B sees the lock as held.
func (s *scene) held() bool {
	s.Helper()
	record, err := s.b.Inspect(s.Context(), s.name)
	if err != nil {
		s.Fatal(err)
	}
	return record.Held
}

// An outcome is what a Run in the background returned, and how often it called its task.
type outcome struct {
	ran   bool
	err   error
	calls int
}

// start begins a Run, and returns the function that waits for it.
func (s *scene) start(node *shedlock.Executor, c shedlock.Config, task func(context.Context) error) (wait func() outcome) {
	done := make(chan outcome, 1)
	go func() {
		var o outcome
		o.ran, o.err = node.Run(s.Context(), c, func(ctx context.Context) error {
			o.calls++
			return task(ctx)
		})
		done <- o
	}()
	return func() (o outcome) {
		s.Helper()
		select {
		case o = <-done:
		case <-time.After(2 * patience):
			s.Fatal("Run does not return")
		}
		return o
	}
}
