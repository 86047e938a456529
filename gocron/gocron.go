// Package gocron lets gocron v2 lock its jobs in any ShedLock store.
//
// gocron tells a locker only the job's name, and cannot stop a job whose lock is
// lost. So a hold after each run, and not a tick, keeps a second node from
// repeating a short job. Package schedule has neither limit.
package gocron

import (
	"context"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/shedlock-go/shedlock"
)

const (
	// maxHold leaves room for any schedule that counts in minutes.
	maxHold = 30 * time.Second
	// cronStep is the least time between the ticks of a cron expression.
	cronStep = time.Second
)

// NewLocker returns a locker for gocron.WithDistributedLocker or
// gocron.WithDistributedJobLocker. It takes each job's lock on the terms given,
// under terms.Name followed by the job's name; terms.Tick is ignored. Name the
// jobs with gocron.WithName: the default is the name of the task's function.
//
// Without terms.AtLeastFor, a lock is kept for nine tenths of the time between
// the job's recent starts on this node, up to 30 seconds. That covers nodes whose
// clocks differ by less. Nodes start a gocron.DurationJob at unrelated times, so
// for a longer one align them with gocron.WithStartAt, or set AtLeastFor just
// below its period.
//
// gocron's AfterLockError listener gets [shedlock.ErrHeld] for a skip and a
// [*shedlock.StoreError] for a failure. An error here wraps [shedlock.ErrConfig].
func NewLocker(exec *shedlock.Executor, terms shedlock.Config) (gocron.Locker, error) {
	terms.Tick = time.Time{}
	l := &locker{exec: exec, terms: terms, made: time.Now(), paces: make(map[string]pace)}
	terms.Name += "job"
	if err := exec.Validate(terms); err != nil {
		return nil, err
	}
	return l, nil
}

type locker struct {
	exec  *shedlock.Executor
	terms shedlock.Config
	made  time.Time

	mu    sync.Mutex
	paces map[string]pace
	// sweepAt is the number of paces at which old ones are dropped.
	sweepAt int
}

// A pace is when this node last asked for a job, and how long after the time before.
type pace struct {
	asked time.Time
	gap   time.Duration
}

func (l *locker) Lock(ctx context.Context, job string) (gocron.Lock, error) {
	c, holdUntil := l.terms, time.Now()
	c.Name += job
	if c.AtLeastFor == 0 {
		holdUntil = holdUntil.Add(l.hold(job, holdUntil))
	}
	held, err := l.exec.Acquire(ctx, c)
	if err != nil {
		return nil, err
	}
	return lock{held, holdUntil}, nil
}

// hold notes that job is due now, and returns how long to keep its lock.
func (l *locker) hold(job string, now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.paces) >= l.sweepAt {
		maps.DeleteFunc(l.paces, func(_ string, p pace) bool { return now.Sub(p.asked) > 2*maxHold })
		l.sweepAt = 2*len(l.paces) + 1000
	}
	// Until a job comes round again, all that is known is how long it has not.
	shortest, current := max(now.Sub(l.made), cronStep), pace{now, math.MaxInt64}
	if last, ok := l.paces[job]; ok {
		current.gap = now.Sub(last.asked)
		shortest = min(current.gap, last.gap)
	}
	l.paces[job] = current
	return min(shortest/10*9, maxHold)
}

type lock struct {
	held      *shedlock.Lock
	holdUntil time.Time
}

func (l lock) Unlock(ctx context.Context) error {
	l.held.HoldAfterRelease(time.Until(l.holdUntil))
	return l.held.Release(ctx)
}
