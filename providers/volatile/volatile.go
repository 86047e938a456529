// Package volatile keeps locks in force through the restart of a store that
// forgets, such as Redis without a durable log.
//
// The holders are alive and know what was lost, so the work is shared:
//
//   - A [Guard] remembers what its process has learned from the store: its live
//     locks and holds, and the pauses, last ticks and run records of the names
//     that it uses. While it remembers anything, it calls [Store.Probe] every second.
//   - The [Store] notices a restart, and writes what [Guard.Restore] gives it.
//   - The Store makes claims and reads wait until the server has been up for
//     [Grace], so that every process has had its turn.
//
// What remains lost is what only a dead process knew, and what a process knew
// that was cut off for those seconds.
package volatile

import (
	"context"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
)

// Grace is how long a server that may have forgotten must hold back claims and
// reads. Extensions and releases do not wait.
const Grace = 3 * time.Second

// A Store is the part of a provider that talks to the server.
type Store interface {
	shedlock.Batcher
	shedlock.BatchInspector
	shedlock.Unlocker

	// Prune is that of [shedlock.Pruner].
	Prune(ctx context.Context, seen []shedlock.Record) (deleted []bool, err error)
	// ReadRuns is that of [shedlock.RunStore].
	ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error)
	// WriteRuns is SwapRuns of [shedlock.RunStore], but returns each new version,
	// or zero where it stored nothing. Versions rise, also across a restart.
	WriteRuns(ctx context.Context, records []shedlock.RunRecord) (versions []int64, err error)

	// Probe asks each server whether it has restarted. It returns nil once
	// [Guard.Restore] has succeeded for every one that has.
	Probe(ctx context.Context) error
}

// A Guard passes a provider's calls on to a [Store], and remembers their
// outcomes. It never answers from memory. It is safe for concurrent use.
//
// It has a timer but no goroutine of its own, and stops when it is closed or
// collected as garbage.
type Guard struct {
	store Store

	mu    sync.Mutex
	memos map[string]*memo
	// restoring, if not nil, is closed when the restore in progress ends. restores
	// counts those that have ended, the latest at restored.
	restoring chan struct{}
	restores  int
	restored  time.Time
	// timer is nil unless a check is running or due.
	timer  *time.Timer
	closed bool
}

// New returns a Guard for store. It makes no call.
func New(store Store) *Guard { return &Guard{store: store} }

// Close ends the checks. It does not close the Store.
func (g *Guard) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed, g.memos = true, nil
	if g.timer != nil {
		g.timer.Stop()
	}
}
