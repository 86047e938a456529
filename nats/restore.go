package nats

import (
	"context"
	"errors"
	"strconv"

	natsgo "github.com/nats-io/nats.go"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/volatile"
)

// restore is the Write of a [volatile.Restart]. Other processes restore the same
// names meanwhile, so each write that conflicts is decided again.
func (e *epoch) restore(ctx context.Context, entries []volatile.Entry) (lacked []bool, err error) {
	lacked = make([]bool, len(entries))
	var runs []shedlock.RunRecord
	for _, entry := range entries {
		if entry.Run.Version != 0 {
			runs = append(runs, entry.Run)
		}
	}
	for again := true; again && err == nil; {
		again, err = e.restoreLocks(ctx, entries, lacked)
	}
	for again := true; again && err == nil; {
		again, err = e.restoreRuns(ctx, runs)
	}
	return lacked, err
}

func (e *epoch) restoreLocks(ctx context.Context, entries []volatile.Entry, lacked []bool) (conflict bool, err error) {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name
	}
	stored, err := e.getLocks(ctx, names)
	if err != nil {
		return false, err
	}
	now, _ := e.bucket.clock.Now()
	var items []item
	for i, r := range stored {
		lacked[i] = lacked[i] || entries[i].Left > 0 && !r.Entry.HeldBy(entries[i].Owner, now)
		// A damaged key is its own name's error, and must not hold up the others.
		if next := entries[i].Merge(r.Entry, now); r.Err == nil && next != r.Entry {
			items = append(items, item{Name: r.Name, Entry: next, Version: r.Version})
		}
	}
	results, err := e.putLocks(ctx, items)
	errs := make([]error, len(results))
	for i, r := range results {
		errs[i] = r.Err
	}
	return anyConflict(append(errs, err))
}

// restoreRuns writes each record over none, or over an older one that was restored.
func (e *epoch) restoreRuns(ctx context.Context, runs []shedlock.RunRecord) (conflict bool, err error) {
	names := make([]string, len(runs))
	for i, r := range runs {
		names[i] = r.Name
	}
	stored, err := e.getRuns(ctx, names)
	if err != nil {
		return false, err
	}
	var writes []write
	for i, r := range runs {
		m := stored[i]
		if restored, err := strconv.ParseInt(m.header.Get(restoredHeader), 10, 64); m.revision == 0 || err == nil && restored < r.Version {
			header := natsgo.Header{restoredHeader: {strconv.FormatInt(r.Version, 10)}}
			writes = append(writes, write{encodedKey(runPrefix, r.Name), m.revision, header, []byte(r.Data)})
		}
	}
	acks, err := e.bucket.put(ctx, writes...)
	errs := make([]error, len(acks))
	for i, a := range acks {
		errs[i] = a.err
	}
	return anyConflict(append(errs, err))
}

// anyConflict reports whether a write met a conflict, or returns the first other error.
func anyConflict(errs []error) (conflict bool, err error) {
	for _, err := range errs {
		if errors.Is(err, cas.ErrConflict) {
			conflict = true
		} else if err != nil {
			return false, err
		}
	}
	return conflict, nil
}
