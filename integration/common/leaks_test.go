package common_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// TestNothingLeaks counts the whole process's goroutines, so it runs alone and
// takes the stores in turn.
func TestNothingLeaks(t *testing.T) {
	for _, st := range servers.All {
		t.Run(st.Name, func(t *testing.T) { checkLeaks(t, servers.Shared(t, st)) })
	}
}

func checkLeaks(t *testing.T, server *servers.Server) {
	// A pool may grow, but by far less than one for each cancelled attempt.
	// Each of its connections has four goroutines in the proxy, and up to three in the client.
	const spareConnections, spareGoroutines, perConnection = 32, 40, 7

	url, connections := server.URL, func() int { return 0 }
	cancelMidway := func(_ string, cancel func()) { time.AfterFunc(100*time.Microsecond, cancel) }
	if server.Addr != "" {
		network := proxy.New(t, server.Addr)
		url, connections, cancelMidway = network.URL(url), network.Open, network.OnRequest
	}
	before := goleak.IgnoreCurrent()
	store := open(t, url)
	exec := newExecutor(store, shedlock.WithStoreTimeout(patience))
	taken := shedlock.Config{Name: newName(), AtMostFor: time.Hour}
	if _, err := exec.Acquire(t.Context(), taken); err != nil {
		t.Fatal(err)
	}
	winAndSkip := func(name string) {
		if ran, err := exec.Run(t.Context(), shedlock.Config{Name: name}, nothing); !ran || err != nil {
			t.Errorf("a free lock: ran %t, error %v", ran, err)
		}
		if ran, err := exec.Run(t.Context(), taken, nothing); ran || err != nil {
			t.Errorf("a held lock: ran %t, error %v", ran, err)
		}
	}
	repeat(t, 40, winAndSkip)
	hadConnections, hadGoroutines := connections(), runtime.NumGoroutine()

	repeat(t, 200, winAndSkip)
	repeat(t, 100, func(string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		name := newName()
		cancelMidway(name, cancel)
		if _, err := exec.Run(ctx, shedlock.Config{Name: name, AtMostFor: time.Hour}, nothing); err != nil && !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled attempt: %v", err)
		}
		for end := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
			if record, err := exec.Inspect(t.Context(), name); err == nil && !record.Held {
				break
			} else if time.Now().After(end) {
				t.Errorf("a cancelled attempt left %+v, error %v", record, err)
				return
			}
		}
		// This waits for the rest of the attempt's clean-up. Were those to pile up,
		// a pool would rightly grow by a connection for each.
		if ran, err := exec.Run(t.Context(), shedlock.Config{Name: name, Wait: patience}, nothing); !ran || err != nil {
			t.Errorf("after a cancelled attempt: ran %t, error %v", ran, err)
		}
	})
	eventually(t, "connections were back", func() bool { return connections() <= hadConnections+spareConnections })
	eventually(t, "goroutines were back", func() bool {
		return runtime.NumGoroutine() <= hadGoroutines+spareGoroutines+perConnection*max(0, connections()-hadConnections)
	})

	if err := store.Close(); err != nil {
		t.Errorf("Close: %v", err)
	}
	// A release in the background can come this late. It may fail or not.
	late, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, _ = store.Inspect(late, taken.Name)
	eventually(t, "Close ended every connection", func() bool { return connections() == 0 })
	defer goleak.VerifyNone(t, before) // names the goroutines if the wait fails
	eventually(t, "Close ended every goroutine", func() bool { return goleak.Find(before) == nil })
}

// repeat calls f n times in all from four workers, each with a lock name of its
// own, and stops early if the test fails.
func repeat(t *testing.T, n int, f func(name string)) {
	const workers = 4
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for i, name := 0, newName(); i < n/workers && !t.Failed(); i++ {
				f(name)
			}
		})
	}
	wg.Wait()
}
