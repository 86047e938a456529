package volatile

import (
	"context"
	"time"

	"github.com/shedlock-go/shedlock"
)

// Inspect implements [shedlock.Provider].
func (g *Guard) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	records, err := g.InspectBatch(ctx, []string{name})
	if err != nil {
		return shedlock.Record{}, err
	}
	return records[0], nil
}

// InspectBatch implements [shedlock.BatchInspector].
func (g *Guard) InspectBatch(ctx context.Context, names []string) ([]shedlock.Record, error) {
	sent := time.Now()
	records, err := g.store.InspectBatch(ctx, names)
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	for _, r := range records {
		if isPause(r) || !r.LastTick.IsZero() {
			g.update(r.Name, now, func(m *memo) { m.inspected(r, sent, now) })
		}
	}
	return records, nil
}

// Prune is that of [shedlock.Pruner].
func (g *Guard) Prune(ctx context.Context, seen []shedlock.Record) ([]bool, error) {
	deleted, err := g.store.Prune(ctx, seen)
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, r := range seen {
		if m := g.memos[r.Name]; m != nil && deleted[i] && !m.lastTick.After(r.LastTick) {
			m.lastTick = time.Time{}
		}
	}
	return deleted, nil
}

// ReadRuns implements [shedlock.RunStore].
func (g *Guard) ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error) {
	records, err := g.store.ReadRuns(ctx, names)
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range records {
		// A name without a memo is only being listed.
		if m := g.memos[r.Name]; m != nil && r.Version > m.run.Version {
			m.run, m.used = r, time.Now()
		}
	}
	return records, nil
}

// SwapRuns implements [shedlock.RunStore].
func (g *Guard) SwapRuns(ctx context.Context, records []shedlock.RunRecord) ([]bool, error) {
	sent := g.now()
	versions, err := g.store.WriteRuns(ctx, records)
	if err != nil {
		return nil, err
	}
	swapped := make([]bool, len(records))
	for i, version := range versions {
		swapped[i] = version != 0
	}
	if g.rememberRuns(records, versions, sent) {
		return swapped, nil
	}
	names := make([]string, len(records))
	for i, r := range records {
		names[i] = r.Name
	}
	stored, err := g.store.ReadRuns(ctx, names)
	if err != nil {
		return nil, err
	}
	for i, r := range records {
		swapped[i] = swapped[i] && (stored[i].Version >= versions[i] || r.Data == "" && stored[i].Version == 0)
	}
	return swapped, nil
}

// rememberRuns reports whether the writes stand. One that was on its way during a
// restore may be from before the restart, and was not put back.
func (g *Guard) rememberRuns(records []shedlock.RunRecord, versions []int64, sent moment) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	for i, r := range records {
		g.update(r.Name, now, func(m *memo) {
			switch {
			case versions[i] <= m.run.Version:
			case r.Data == "":
				m.run = shedlock.RunRecord{}
			default:
				m.run = shedlock.RunRecord{Name: r.Name, Data: r.Data, Version: versions[i]}
			}
		})
	}
	return !g.restoredSince(sent)
}
