package shedlock

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
	"github.com/shedlock-go/shedlock/internal/runs"
	"github.com/shedlock-go/shedlock/internal/wallclock"
)

// unsupportedFor is how long runs go unrecorded once the store has said that
// it has no room. Then it is asked again, as a table may have been created.
const unsupportedFor = time.Minute

var errNoRunStore = fmt.Errorf("this provider keeps no run records: %w", errors.ErrUnsupported)

func init() {
	runs.RecorderOf = func(executor any) runs.Recorder { return &executor.(*Executor).recorder }
}

// A recorder applies the rules of package runs to an executor's store.
type recorder struct {
	e *Executor
	// reads and swaps are unset unless the provider is a [RunStore] that shows owners.
	reads operation[string, RunRecord]
	swaps operation[RunRecord, bool]
	// Holders have a limiter of their own, so that they do not wait behind reviews.
	updates, lockUpdates limiter
	// refused is the store's latest refusal to keep run records.
	refused atomic.Pointer[refusedRecords]
	warned  atomic.Bool
	clock   runs.Clock
	claims  claimsInFlight
}

type refusedRecords struct {
	err error
	at  time.Time
}

func (r *recorder) bind(e *Executor) {
	r.e = e
	r.updates.inProgress, r.lockUpdates.inProgress = make(chan struct{}, e.fullLoad()), make(chan struct{}, e.fullLoad())
	if store, ok := e.provider.(RunStore); ok && !e.traits.NoOwner {
		r.reads = e.newListOperation(store.ReadRuns, func(name string) string { return name })
		r.swaps = e.newListOperation(store.SwapRuns, func(record RunRecord) string { return record.Name })
	}
}

func (r *recorder) now() runs.Time { return r.clock.At(time.Now()) }

// Available implements [runs.Recorder].
func (r *recorder) Available() error {
	if r.reads.queue == nil {
		return errNoRunStore
	}
	if refused := r.refused.Load(); refused != nil && time.Since(refused.at) < unsupportedFor {
		return refused.err
	}
	return nil
}

// warnIfUnsupported says once that jobs run without records, if err is why. A
// logger that blocks is not waited for.
func (r *recorder) warnIfUnsupported(ctx context.Context, err error) {
	if !errors.Is(err, errors.ErrUnsupported) || r.warned.Swap(true) {
		return
	}
	logged := make(chan struct{})
	go func() {
		defer close(logged)
		r.e.logger().WarnContext(ctx, "shedlock: runs are not recorded, so there is no history and no retry", "error", err)
	}()
	wallclock.Wait(logged, 250*time.Millisecond)
}

func (r *recorder) failure(ctx context.Context, name string, err error) error {
	if errors.Is(err, errors.ErrUnsupported) {
		r.refused.Store(&refusedRecords{err, time.Now()})
		return err // It concerns the store, and no name.
	}
	return storeError(ctx, "record", name, err)
}

func (r *recorder) read(ctx context.Context, name string) (RunRecord, error) {
	if r.reads.queue == nil {
		return RunRecord{}, errNoRunStore
	}
	reply := r.reads.call(ctx, time.Now(), name)
	reply.Value.Name = name
	return reply.Value, r.failure(ctx, name, reply.Err)
}

func (r *recorder) swap(ctx context.Context, record RunRecord) (bool, error) {
	reply := r.swaps.call(ctx, time.Now(), record)
	return reply.Value, r.failure(ctx, record.Name, reply.Err)
}

// checkRunRecords is a finding of [Executor.Doctor] if runs cannot be recorded.
func (e *Executor) checkRunRecords(ctx context.Context) []Finding {
	if _, err := e.recorder.Handovers(ctx); err != nil && !retry.IsTransient(err) {
		return []Finding{{"run records", Warning, err.Error(), "Jobs run without history or retries. For those, do what the error says or use another store."}}
	}
	return nil
}
