package shedlock

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/shedlock-go/shedlock/internal/runs"
)

// A PruneConfig says which records [Executor.Prune] deletes.
type PruneConfig struct {
	// OlderThan is how long a name must have gone unused; it is required. Make it
	// longer than the period of any job: one whose record is gone has no history,
	// and has missed nothing.
	OlderThan time.Duration
	// Prefix, if set, is how the names start.
	Prefix string
	// DryRun deletes nothing.
	DryRun bool
}

// Prune deletes the lock records and run records of names that are no longer
// used, and yields each lock as it was. It does that while it is iterated over.
//
// It keeps a name that is held or paused, one whose age the store
// cannot tell, and one that another program depends on, such as an SQL row that
// Java may use. An error ends it, and wraps [errors.ErrUnsupported] if the
// provider is not a [Pruner].
func (e *Executor) Prune(ctx context.Context, c PruneConfig) iter.Seq2[Record, error] {
	pruner, ok := e.provider.(Pruner)
	err := checkDuration(Field("OlderThan"), c.OlderThan)
	if c.OlderThan == 0 {
		err = invalid("%s must be above zero", Field("OlderThan"))
	} else if !ok {
		err = fmt.Errorf("shedlock: this provider cannot prune: %w", errors.ErrUnsupported)
	}
	if err != nil {
		return func(yield func(Record, error) bool) { yield(Record{}, err) }
	}
	deletions := e.newListOperation(pruner.Prune, func(r Record) string { return r.Name })
	return func(yield func(Record, error) bool) {
		// This reads the store's clock, which ages go by.
		if _, err := e.inspect(ctx, runs.HandoverRecord); err != nil {
			yield(Record{}, err)
			return
		}
		e.mapPages(ctx, c.Prefix, func(lock Record) (Record, bool, error) {
			if lock.Held || !pruner.Prunable(lock) {
				return lock, false, nil
			}
			deleted, err := e.prune(ctx, c, deletions, lock)
			return lock, deleted, err
		})(yield)
	}
}

// prune deletes a free lock and its run record, if they are old enough.
func (e *Executor) prune(ctx context.Context, c PruneConfig, deletions operation[Record, bool], lock Record) (bool, error) {
	var v *view
	err := e.recorder.Available()
	if err == nil {
		v, err = e.recorder.load(ctx, lock.Name)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		v, err = &view{}, nil
	} else if err != nil {
		return false, err
	}
	if unused := v.Unused(lockOf(lock), e.recorder.now().Add(-c.OlderThan)); !unused || c.DryRun {
		return unused, nil
	}
	reply := deletions.call(ctx, time.Now(), lock)
	if reply.Err != nil || !reply.Value {
		return false, storeError(ctx, "prune", lock.Name, reply.Err)
	}
	if v.stored.Version != 0 {
		// If this is refused, the job has come back to life and keeps its history.
		_, err = e.recorder.swap(ctx, RunRecord{Name: lock.Name, Version: v.stored.Version})
	}
	return true, err
}
