package volatile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Extend implements [shedlock.Provider].
func (g *Guard) Extend(ctx context.Context, e shedlock.Extension) error {
	return storeutil.Only(g.ExtendBatch(ctx, []shedlock.Extension{e}))
}

// Release implements [shedlock.Provider].
func (g *Guard) Release(ctx context.Context, r shedlock.Release) error {
	return storeutil.Only(g.ReleaseBatch(ctx, []shedlock.Release{r}))
}

// ExtendBatch implements [shedlock.Batcher].
func (g *Guard) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	changes := make([]change, len(es))
	for i, e := range es {
		changes[i].Grant = e.Grant
	}
	return g.change(ctx, changes,
		func() ([]error, error) { return g.store.ExtendBatch(ctx, es) },
		func(i int, m *memo, now time.Time) { m.extended(es[i], now) })
}

// ReleaseBatch implements [shedlock.Batcher].
func (g *Guard) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	changes := make([]change, len(rs))
	for i, r := range rs {
		changes[i].Grant = r.Grant
	}
	return g.change(ctx, changes,
		func() ([]error, error) { return g.store.ReleaseBatch(ctx, rs) },
		func(i int, m *memo, now time.Time) { m.released(rs[i], now) })
}

// A change is an extension or a release, with what its tries have shown.
type change struct {
	shedlock.Grant
	// done says that a try succeeded. A later release then finds nothing.
	done bool
	// missing says that the latest try did not find a lock that should be live.
	missing bool
	lapsed  bool
}

// change sends extensions or releases. One that arrives after a restart and before
// the next check finds its lock gone, and one that runs beside a restore can be
// undone by it. So the batch is sent again after any restore.
func (g *Guard) change(
	ctx context.Context, changes []change, send func() ([]error, error), apply func(int, *memo, time.Time),
) ([]error, error) {
	for {
		sent := g.now()
		errs, err := send()
		if err != nil {
			return nil, err
		}
		var probeErr error
		if anyMissing := g.rememberChanges(changes, errs, apply); anyMissing {
			probeErr = g.store.Probe(ctx)
		}
		if g.finishChanges(changes, errs, sent, probeErr) {
			return errs, nil
		}
		if err := g.awaitRestore(ctx); err != nil {
			return nil, err
		}
	}
}

func (g *Guard) rememberChanges(changes []change, errs []error, apply func(int, *memo, time.Time)) (anyMissing bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	for i := range changes {
		c := &changes[i]
		m := g.memoOf(c.Grant)
		c.done = c.done || errs[i] == nil
		c.missing = m != nil && !c.done && m.lock.live(now) && errors.Is(errs[i], shedlock.ErrLost)
		anyMissing = anyMissing || c.missing
		if m == nil || errs[i] != nil {
			continue
		}
		m.used, c.lapsed = now, m.lock.lapsed
		apply(i, m, now)
	}
	return anyMissing
}

// finishChanges turns errs into the callers' results, unless the batch must be
// sent again.
func (g *Guard) finishChanges(changes []change, errs []error, sent moment, probeErr error) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if probeErr == nil && g.restoredSince(sent) {
		return false
	}
	for i, c := range changes {
		switch {
		case c.lapsed:
			errs[i] = shedlock.ErrLost
		case c.done && errors.Is(errs[i], shedlock.ErrLost):
			errs[i] = nil
		case c.missing && probeErr != nil:
			errs[i] = shedlock.Transient(fmt.Errorf("the lock is gone; ask whether the server has restarted: %w", probeErr))
		case c.missing:
			if m := g.memoOf(c.Grant); m != nil {
				m.lock.until = time.Time{}
			}
		}
	}
	return true
}
