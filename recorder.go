package shedlock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
	"github.com/shedlock-go/shedlock/internal/runs"
	"github.com/shedlock-go/shedlock/internal/wallclock"
)

const (
	// handoverRecord is a run record that belongs to no lock. Nodes that wait on
	// any number of running jobs need read only this one to hear of a shutdown.
	handoverRecord = "shedlock-handover"
	// unsupportedFor is how long runs go unrecorded once the store has said that
	// it has no room. Then it is asked again, as a table may have been created.
	unsupportedFor = time.Minute
	// clockTolerance is how far the store's clock may be off and count as the node's.
	clockTolerance = 250 * time.Millisecond
)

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
	// refused is the store's latest refusal to keep run records.
	refused atomic.Pointer[refusedRecords]
	warned  atomic.Bool
	// skew is how far the store's clock is ahead of this node's.
	skew   atomic.Int64
	claims claimsInFlight
}

type refusedRecords struct {
	err error
	at  time.Time
}

func (r *recorder) bind(e *Executor) {
	r.e = e
	if store, ok := e.provider.(RunStore); ok && !e.traits.NoOwner {
		r.reads = newListOperation(e, store.ReadRuns, func(name string) string { return name })
		r.swaps = newListOperation(e, store.SwapRuns, func(record RunRecord) string { return record.Name })
	}
}

// observeClock notes the store's time, from the reply to a call that began at sent.
func (r *recorder) observeClock(storeTime, sent time.Time) {
	if storeTime.IsZero() {
		return
	}
	uncertainty := time.Since(sent) / 2
	skew := storeTime.Round(0).Add(uncertainty).Sub(time.Now())
	if (skew - time.Duration(r.skew.Load())).Abs() > clockTolerance+uncertainty {
		r.skew.Store(int64(skew))
	}
}

// now returns the time that records go by: the store's, so that nodes agree.
func (r *recorder) now() runs.Time { return r.ago(0) }

func (r *recorder) ago(d time.Duration) runs.Time {
	return runs.At(time.Now().Add(time.Duration(r.skew.Load()) - d))
}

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

// A view is a job's run record as it was read and, if asked for, its locks as
// they were just afterwards.
type view struct {
	runs.Record
	stored RunRecord
	// damage says why the stored record was not understood. Record is then empty.
	damage error
	now    runs.Time

	lock  Record
	locks []runs.Lock
	// inspected is when the locks were asked for, and interrupted says that they
	// showed a run to be so.
	inspected   time.Time
	interrupted bool
}

func (r *recorder) load(ctx context.Context, name string) (*view, error) {
	stored, err := r.read(ctx, name)
	if err != nil {
		return nil, err
	}
	v := &view{stored: stored, now: r.now()}
	if v.Record, err = runs.Decode(stored.Data); err != nil {
		v.damage = &StoreError{Op: "record", Name: name, Err: fmt.Errorf("the run record is damaged, and the next run starts a new one: %w", err)}
	}
	return v, nil
}

// loadWithLocks reads the locks after the record, and brings that up to date.
func (r *recorder) loadWithLocks(ctx context.Context, name string) (*view, error) {
	v, err := r.load(ctx, name)
	if err != nil {
		return nil, err
	}
	records, errs := make([]Record, v.Locks()), make([]error, v.Locks())
	v.inspected = time.Now()
	r.e.forEach(len(records), func(slot int) { records[slot], errs[slot] = r.e.inspect(ctx, runs.LockName(name, slot)) })
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	v.observe(records, r.now())
	return v, nil
}

func (v *view) observe(records []Record, now runs.Time) {
	v.lock, v.now = records[0], now
	for _, record := range records {
		v.locks = append(v.locks, lockOf(record))
	}
	v.interrupted = v.Observe(v.locks, now)
}

func lockOf(r Record) runs.Lock {
	return runs.Lock{Held: r.Held, Paused: r.Paused(), Owner: r.Owner, Since: runs.At(r.Since), LastTick: runs.At(r.LastTick), Left: r.Left}
}

// update loads a record, changes it and stores it, again and again until nobody
// else wrote meanwhile. change may meet its own write, if a reply was lost.
func (r *recorder) update(ctx context.Context, name string, load func(context.Context, string) (*view, error), change func(*view)) (*view, error) {
	backoff := retry.Backoff{First: time.Millisecond, Max: 100 * time.Millisecond}
	for began, try := time.Now(), 1; ; try++ {
		v, err := load(ctx, name)
		if err != nil {
			return nil, err
		}
		if change(v); !v.Exists() {
			return v, nil
		}
		next := RunRecord{Name: name, Data: v.Encode(), Version: v.stored.Version}
		if next.Data == v.stored.Data {
			return v, nil
		}
		switch swapped, err := r.swap(ctx, next); {
		case err != nil:
			return nil, err
		case swapped:
			if v.damage != nil {
				r.e.emit(ctx, Event{Kind: EventStoreError, Name: name, Err: v.damage})
			}
			return v, nil
		case try > 1 && time.Since(began) > r.e.timeout:
			return nil, storeError(ctx, "record", name, Transient(errors.New("other nodes kept changing the run record")))
		case try > 1:
			_ = retry.Sleep(ctx, backoff.Next()) // The next read fails if ctx has ended.
		}
	}
}

// Probe implements [runs.Recorder]. Only a write shows that a table can be had.
func (r *recorder) Probe(ctx context.Context) error {
	version, err := r.Handovers(ctx)
	if err == nil && version == 0 {
		err = r.AnnounceHandover(ctx)
	}
	r.warnIfUnsupported(ctx, err)
	return err
}

// Handovers implements [runs.Recorder].
func (r *recorder) Handovers(ctx context.Context) (int64, error) {
	record, err := r.read(ctx, handoverRecord)
	return record.Version, err
}

// AnnounceHandover implements [runs.Recorder]. If the swap is refused, another
// node has announced one since the read, which serves as well.
func (r *recorder) AnnounceHandover(ctx context.Context) error {
	record, err := r.read(ctx, handoverRecord)
	if err == nil {
		record.Data = fmt.Sprintf(`{"v":1,"by":%q}`, newOwner())
		_, err = r.swap(ctx, record)
	}
	return err
}

// checkRunRecords is a finding of [Executor.Doctor] if runs cannot be recorded.
func (e *Executor) checkRunRecords(ctx context.Context) []Finding {
	if _, err := e.recorder.Handovers(ctx); err != nil && !retry.IsTransient(err) {
		return []Finding{{"run records", Warning, err.Error(), "Jobs run without history or retries. For those, do what the error says or use another store."}}
	}
	return nil
}
