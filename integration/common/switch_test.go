package common_test

import (
	"context"
	"log/slog"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/schedule"
)

// TestSwitchingStores follows docs/switching-stores.md from each store to the
// next, with the old node running to the end.
func TestSwitchingStores(t *testing.T) {
	program := build(t, "examples/switchstore")
	onFewStoresAtATime(t, anyStore, func(t *testing.T, oldServer *servers.Server) {
		newServer := servers.Shared(t, servers.All[(slices.Index(servers.All, oldServer.Store)+1)%len(servers.All)])
		const period = 500 * time.Millisecond
		name := newName()
		var mu sync.Mutex
		var ticks []time.Time
		var nodes []string
		startNode := func(node, url string) {
			s := schedule.New(newExecutor(open(t, url), shedlock.WithStoreTimeout(patience)), schedule.WithLogger(slog.New(slog.DiscardHandler)))
			if err := s.Add(schedule.Job{Name: name, FixedRate: period, CatchUp: 1000, Retries: 1, Task: func(ctx context.Context) error {
				time.Sleep(period / 2)
				mu.Lock()
				defer mu.Unlock()
				ticks, nodes = append(ticks, schedule.Tick(ctx)), append(nodes, node)
				return nil
			}}); err != nil {
				t.Fatal(err)
			}
			stopped := make(chan error)
			go func() { stopped <- s.Run(t.Context()) }()
			t.Cleanup(func() {
				if err := <-stopped; err != nil {
					t.Error(err)
				}
			})
		}
		awaitRuns := func(node string) {
			eventually(t, "the "+node+" node ran three ticks", func() bool {
				mu.Lock()
				defer mu.Unlock()
				first := slices.Index(nodes, node)
				return first >= 0 && len(nodes) >= first+3
			})
		}

		startNode("old", oldServer.URL)
		awaitRuns("old")
		ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
		defer cancel()
		cmd := exec.CommandContext(ctx, program, name)
		cmd.Env = append(cmd.Environ(), "OLD_URL="+oldServer.URL, "NEW_URL="+newServer.URL)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		time.Sleep(3 * period) // Ticks pass that no node can run yet.
		startNode("new", newServer.URL)
		awaitRuns("new")

		mu.Lock()
		defer mu.Unlock()
		for i := range len(ticks) - 1 {
			if ticks[i+1].Sub(ticks[i]) != period || nodes[i] == "new" && nodes[i+1] == "old" {
				t.Fatalf("a tick was lost or repeated, or the old node ran after the new one:\n%v\n%v", ticks, nodes)
			}
		}
	})
}
