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
)

// A view is a job's run record as it was read and, if asked for, its locks as
// they were just afterwards.
type view struct {
	runs.Record
	stored RunRecord
	// damage says why the stored record was not understood. Record is then empty.
	damage error
	// now is the store's time at moment.
	now    runs.Time
	moment time.Time

	lock  Record
	locks []runs.Lock
	// inspected is when the locks were asked for, and interrupted says that they
	// showed a run to be so.
	inspected   time.Time
	interrupted bool
}

func (r *recorder) load(ctx context.Context, name string) (*view, error) {
	if r.clock.Stale(time.Now()) {
		// This reads the store's clock.
		if _, err := r.e.inspect(ctx, name); err != nil {
			return nil, err
		}
	}
	stored, err := r.read(ctx, name)
	if err != nil {
		return nil, err
	}
	v := &view{stored: stored}
	v.readClock(&r.clock)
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
	v.readClock(&r.clock)
	v.observe(records)
	return v, nil
}

func (v *view) readClock(c *runs.Clock) {
	v.moment = time.Now()
	v.now = c.At(v.moment)
}

// timeOf returns the store's time at t. It counts from v.now, as the clock may have
// been corrected since: a run would then seem to end in the future, and keep its lock.
func (v *view) timeOf(t time.Time) runs.Time { return v.now.Add(t.Sub(v.moment)) }

func (v *view) observe(records []Record) {
	v.lock = records[0]
	for _, record := range records {
		v.locks = append(v.locks, lockOf(record))
	}
	v.interrupted = v.Observe(v.locks, v.now)
}

func lockOf(r Record) runs.Lock {
	return runs.Lock{Held: r.Held, Paused: r.Paused(), Owner: r.Owner, Since: runs.At(r.Since), LastTick: runs.At(r.LastTick), Left: r.Left}
}

// update loads a record, changes it and stores it, again and again until nobody
// else wrote meanwhile. change may meet its own write, if a reply was lost.
func (r *recorder) update(ctx context.Context, name string, change func(*view)) (*view, error) {
	return r.updateBy(ctx, name, &r.updates, r.load, change)
}

// updateWithLocks is update for a change that needs the job's locks.
func (r *recorder) updateWithLocks(ctx context.Context, name string, change func(*view)) (*view, error) {
	return r.updateBy(ctx, name, &r.lockUpdates, r.loadWithLocks, change)
}

func (r *recorder) updateBy(
	ctx context.Context, name string, limit *limiter, load func(context.Context, string) (*view, error), change func(*view),
) (_ *view, err error) {
	if err := limit.acquire(ctx, r.e.timeout); err != nil {
		return nil, storeError(ctx, "record", name, err)
	}
	defer func() { limit.release(err) }()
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

// A limiter bounds the updates in progress. When thousands of runs end together,
// they wait here and not in a store call, whose time limit would fail them all.
type limiter struct {
	inProgress chan struct{}
	answered   atomic.Int64
}

// acquire waits for a turn, as long as the store answers some update within each timeout.
func (l *limiter) acquire(ctx context.Context, timeout time.Duration) error {
	for {
		answered := l.answered.Load()
		select {
		case l.inProgress <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(timeout):
		}
		if l.answered.Load() == answered {
			return Transient(fmt.Errorf("the store has answered no call about a run record in %v", timeout))
		}
	}
}

// release ends the turn of an update that returned err.
func (l *limiter) release(err error) {
	if !retry.IsTransient(err) {
		l.answered.Add(1)
	}
	<-l.inProgress
}
