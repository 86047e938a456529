package common_test

import (
	"errors"
	"flag"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

var idle = flag.Duration("idle", 3*time.Second, "how long a client is idle before its round trips are counted")

// TestSingleCallTakesTwoRoundTrips counts by delaying each reply, so a client's
// own pings count only if the call waits for them. It opens a hundred clients at
// once, so it does not run beside the tests that count on a lease.
func TestSingleCallTakesTwoRoundTrips(t *testing.T) {
	const delay = 1500 * time.Millisecond
	config := func(s *scene) shedlock.Config {
		return shedlock.Config{Name: s.name, AtMostFor: time.Hour, Tick: time.Now()}
	}
	take := func(s *scene, node *shedlock.Executor) *shedlock.Lock {
		lock, err := node.Acquire(s.Context(), config(s))
		if err != nil {
			s.Fatal(err)
		}
		return lock
	}
	// Each case prepares, and returns the call to count.
	cases := map[string]func(*scene, *shedlock.Executor) func() error{
		"acquire": func(s *scene, a *shedlock.Executor) func() error {
			// The last run was another node's.
			s.runs(s.b, time.Now().Add(-time.Minute))
			return func() error { _, err := a.Acquire(s.Context(), config(s)); return err }
		},
		"skip": func(s *scene, a *shedlock.Executor) func() error {
			take(s, s.b)
			return func() error {
				if ran, err := a.Run(s.Context(), config(s), nothing); !ran {
					return err
				}
				return errors.New("the lock was not held")
			}
		},
		"extend": func(s *scene, a *shedlock.Executor) func() error {
			lock := take(s, a)
			return func() error { return lock.Extend(s.Context(), 2*time.Hour) }
		},
		"release": func(s *scene, a *shedlock.Executor) func() error {
			lock := take(s, a)
			return func() error { return lock.Release(s.Context()) }
		},
	}
	onStores(t, networked, func(t *testing.T, server *servers.Server) {
		together(t, cases, func(t *testing.T, prepare func(*scene, *shedlock.Executor) func() error) {
			var took time.Duration
			// A busy machine can add to the time, and nothing can take from it.
			for range 3 {
				s := newScene(t, server)
				call := prepare(s, newExecutor(s.a, shedlock.WithStoreTimeout(patience)))
				time.Sleep(*idle)
				s.network.Delay(0, delay)
				start := time.Now()
				if err := call(); err != nil {
					t.Fatal(err)
				}
				if took = time.Since(start); took < 3*delay {
					t.Logf("round trips: %d", took/delay)
					return
				}
			}
			t.Errorf("%d round trips after %v of idleness", took/delay, *idle)
		})
	})
}
