package hazelcast

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/hazelcast/internal/protocol"
	"github.com/shedlock-go/shedlock/providers/java"
	"github.com/shedlock-go/shedlock/providers/volatile"
)

// A cluster does not tell its age. So the first client to reach it stores under
// startKey when the grace will end, and the first to go on after that stores
// granting. A restart loses that entry with the rest.
var startKey = protocol.Colocated("start")

const granting = "granting"

// readStart finds out whether the cluster grants claims, or when it may.
func (s *session) readStart(ctx context.Context) error {
	if _, err := s.call(ctx); err != nil {
		return err
	}
	now, _ := s.Now()
	replies, err := s.call(ctx, s.clusterMap.Swap(startKey, nil, protocol.String(java.Time(now.Latest.Add(volatile.Grace)))))
	if err != nil {
		return err
	}
	found, _ := replies[0].Value().Text()
	s.granting.Store(found == granting)
	wait := volatile.Grace
	if end, err := java.ParseTime(found); err == nil {
		wait = min(wait, end.Sub(now.Earliest))
	}
	s.graceEnds = time.Now().Add(wait)
	return nil
}

func (s *session) awaitGrace(ctx context.Context) error {
	if s.granting.Load() {
		return nil
	}
	select {
	case <-time.After(time.Until(s.graceEnds)):
	case <-ctx.Done():
		return fmt.Errorf("the cluster has just started, and holders have %v to put their locks back: %w", volatile.Grace, ctx.Err())
	}
	if _, err := s.call(ctx, s.clusterMap.Set(startKey, protocol.String(granting), 0)); err != nil {
		return err
	}
	s.granting.Store(true)
	return nil
}

// restore is the Write of a [volatile.Restart].
func (s *session) restore(ctx context.Context, entries []volatile.Entry) (lacked []bool, err error) {
	lacked = make([]bool, len(entries))
	var open []int
	var runs []shedlock.RunRecord
	for i, e := range entries {
		if e.Left > 0 || !e.LastTick.IsZero() {
			open = append(open, i)
		}
		if e.Run.Version > damaged {
			runs = append(runs, e.Run)
		}
	}
	for len(open) > 0 {
		if open, err = s.restoreLocks(ctx, entries, open, lacked); err != nil {
			return nil, err
		}
	}
	return lacked, s.restoreRuns(ctx, runs)
}

// restoreLocks writes the entries at some indexes, and returns those that met a conflict.
func (s *session) restoreLocks(ctx context.Context, entries []volatile.Entry, indexes []int, lacked []bool) (conflicts []int, err error) {
	names := make([]string, len(indexes))
	for j, i := range indexes {
		names[j] = entries[i].Name
	}
	stored, err := s.GetBatch(ctx, names)
	if err != nil {
		return nil, err
	}
	now, _ := s.Now()
	var items []item
	var written []int
	for j, i := range indexes {
		r, e := stored[j], entries[i]
		lacked[i] = e.Left > 0 && !r.Entry.HeldBy(e.Owner, now)
		// Java does not wait after a restart, and a lock that it has taken stands.
		if r.Err != nil || r.Entry.Live(now) && r.Version.java {
			continue
		}
		if next := e.Merge(r.Entry, now); next != r.Entry {
			items, written = append(items, item{Name: e.Name, Entry: next, Version: r.Version}), append(written, i)
		}
	}
	results, err := s.SwapBatch(ctx, items, now)
	for j, r := range results {
		if r.Err != nil {
			conflicts = append(conflicts, written[j])
		}
	}
	return conflicts, err
}

// restoreRuns writes until no stored run record is older than the one in runs.
func (s *session) restoreRuns(ctx context.Context, runs []shedlock.RunRecord) error {
	for len(runs) > 0 {
		older := map[string]bool{}
		versions, err := s.swapRuns(ctx, runs, func(r shedlock.RunRecord, stored int64) int64 {
			if stored >= r.Version {
				return 0
			}
			older[r.Name] = true
			return r.Version
		})
		if err != nil {
			return err
		}
		for i, r := range runs {
			older[r.Name] = older[r.Name] && versions[i] == 0
		}
		runs = slices.DeleteFunc(runs, func(r shedlock.RunRecord) bool { return !older[r.Name] })
	}
	return nil
}
