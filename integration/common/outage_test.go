package common_test

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

const keepAlive = 12 * time.Second

// inOutages runs test with each way in which a store is cut off.
func inOutages(t *testing.T, test func(s *scene, cutOff func())) {
	outages := map[string]func(*proxy.Proxy){"refused": (*proxy.Proxy).Refuse, "silent": (*proxy.Proxy).Silence}
	onStores(t, networked, func(t *testing.T, server *servers.Server) {
		together(t, outages, func(t *testing.T, outage func(*proxy.Proxy)) {
			s := newScene(t, server)
			test(s, func() { outage(s.network) })
		})
	})
}

// keepAlive has A take the lock on a renewed lease.
func (s *scene) keepAlive() *shedlock.Lock {
	s.Helper()
	// The log says why a renewal failed. It may come after the test's end, so t.Log will not do.
	node := shedlock.New(s.a, shedlock.WithLogger(slog.New(slog.NewTextHandler(os.Stderr, nil)).With("test", s.Name())))
	lock, err := node.Acquire(s.Context(), shedlock.Config{Name: s.name, KeepAlive: keepAlive})
	if err != nil {
		s.Fatal(err)
	}
	return lock
}

func TestBriefOutageKeepsTheLock(t *testing.T) {
	t.Parallel()
	inOutages(t, func(s *scene, cutOff func()) {
		start := time.Now()
		lock := s.keepAlive()
		// The outage spans the first renewal, which is due a third into the lease.
		time.Sleep(time.Until(start.Add(keepAlive/3 - 500*time.Millisecond)))
		cutOff()
		time.Sleep(time.Second)
		s.network.Heal()
		for ; time.Since(start) < keepAlive+time.Second; time.Sleep(250 * time.Millisecond) {
			if s.runs(s.b, time.Time{}) {
				s.Fatalf("B entered; A's lock: %v", context.Cause(lock.Context()))
			}
		}
		if err := lock.Release(s.Context()); err != nil {
			s.Fatal(err)
		}
	})
}

func TestLongOutageEndsTheLockBeforeAnotherWins(t *testing.T) {
	t.Parallel()
	inOutages(t, func(s *scene, cutOff func()) {
		lock := s.keepAlive()
		cutOff()
		cut := time.Now()
		var cause error
		o := s.start(s.b, shedlock.Config{Name: s.name, Wait: patience}, func(context.Context) error {
			cause = context.Cause(lock.Context())
			return nil
		})()
		if !o.ran || o.err != nil {
			s.Fatalf("B did not take over: %+v", o)
		}
		if !errors.Is(cause, shedlock.ErrLost) {
			s.Errorf("as B entered, the cause of A's context was %v, want ErrLost", cause)
		}
		if lasted := lock.Deadline().Sub(cut); lasted > keepAlive {
			s.Errorf("A counted on its lock for %v after the cut", lasted)
		}
		s.network.Heal()
		if err := lock.Release(s.Context()); !errors.Is(err, shedlock.ErrLost) {
			s.Errorf("A's release: %v, want ErrLost", err)
		}
	})
}

func TestOutageIsAStoreErrorAndTheNextTickRuns(t *testing.T) {
	t.Parallel()
	const limit = 5 * time.Second
	inOutages(t, func(s *scene, cutOff func()) {
		a := newExecutor(s.a, shedlock.WithStoreTimeout(limit))
		bystander, err := a.Acquire(s.Context(), shedlock.Config{Name: newName(), AtMostFor: time.Hour, Wait: patience})
		if err != nil {
			s.Fatal(err)
		}
		cutOff()
		tick := time.Now()
		// Were these to wait for one another, they would take six times the limit.
		var waits []func() outcome
		for _, name := range []string{s.name, newName(), newName(), newName(), newName(), newName()} {
			waits = append(waits, s.start(a, shedlock.Config{Name: name, AtMostFor: time.Hour, Tick: tick}, nothing))
		}
		for _, wait := range waits {
			if o := wait(); o.calls > 0 || !isStoreError(o.err) {
				s.Errorf("during the outage: %+v, want a store error", o)
			}
		}
		if took := time.Since(tick); took > 3*limit {
			s.Errorf("the errors took %v with a limit of %v", took, limit)
		}
		s.network.Heal()
		// A busy machine can run out the limit too. A skip has no such excuse.
		next := shedlock.Config{Name: s.name, AtMostFor: time.Hour, Tick: tick.Add(time.Second)}
		var o outcome
		eventually(s.T, "the store answered", func() bool {
			o = s.start(a, next, nothing)()
			return o.calls > 0 || !isStoreError(o.err)
		})
		if !o.ran || o.err != nil {
			s.Errorf("the first tick after the outage: %+v", o)
		}
		if err := bystander.Release(s.Context()); err != nil {
			s.Errorf("a lock held across the outage: %v", err)
		}
	})
}

func TestOpenFailsClearlyWithoutAServer(t *testing.T) {
	t.Parallel()
	const limit = 2 * time.Second
	addresses := map[string]func(*testing.T, *servers.Server) string{
		"closed": func(t *testing.T, _ *servers.Server) string {
			addr, err := servers.FreeAddr()
			if err != nil {
				t.Fatal(err)
			}
			return addr
		},
		"silent": func(t *testing.T, server *servers.Server) string {
			network := proxy.New(t, server.Addr)
			network.Silence()
			return network.Addr()
		},
	}
	onStores(t, networked, func(t *testing.T, server *servers.Server) {
		together(t, addresses, func(t *testing.T, address func(*testing.T, *servers.Server) string) {
			if server.Addr == "" {
				t.Skip("the URL has no one address to replace")
			}
			target := strings.ReplaceAll(server.URL, server.Addr, address(t, server))
			u, err := url.Parse(target)
			if err != nil {
				t.Fatal("the URL does not parse")
			}
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			start := time.Now()
			store, err := providers.Open(ctx, target)
			if err == nil {
				store.Close()
				t.Fatal("Open succeeded")
			}
			t.Log(err)
			if took := time.Since(start); took > limit+5*time.Second {
				t.Errorf("the error took %v with a limit of %v", took, limit)
			}
			if store := u.Scheme + "://" + u.Host; !strings.Contains(err.Error(), store) || strings.Contains(err.Error(), servers.Password) {
				t.Errorf("the error must name %s and not the password", store)
			}
		})
	})
}
