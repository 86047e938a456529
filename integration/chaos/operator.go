package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
)

// eachScheduled calls do for all scheduled jobs at once, as an operator's program.
func (t *trial) eachScheduled(ctx context.Context, do func(exec *shedlock.Executor, name string) error) error {
	return t.withExecutor(ctx, func(exec *shedlock.Executor) (err error) {
		var mu sync.Mutex
		var wg sync.WaitGroup
		for name, j := range t.history.jobs {
			if j.period > 0 {
				wg.Go(func() {
					failure := do(exec, name)
					mu.Lock()
					defer mu.Unlock()
					err = errors.Join(err, failure)
				})
			}
		}
		wg.Wait()
		return err
	})
}

// pauseJobs pauses the scheduled jobs, whatever they are doing, for a tick or two.
func (t *trial) pauseJobs(ctx context.Context, rng *rand.Rand) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	length := between(rng, lease/2, lease)
	return t.eachScheduled(ctx, func(exec *shedlock.Executor, name string) error {
		var accepted time.Duration
		if err := exec.PauseWith(ctx, name, shedlock.PauseConfig{Accepted: func() { accepted = now() }}); err != nil {
			return err
		}
		pause(ctx, length)
		t.record(event{Kind: paused, Run: runID{Job: name}, At: accepted, Until: now()})
		_, err := exec.Unlock(ctx, name, false)
		return err
	})
}

// readRecords copies the successes in the store's run records to the history.
func (t *trial) readRecords(ctx context.Context) error {
	return t.eachScheduled(ctx, func(exec *shedlock.Executor, name string) error {
		runs, err := exec.History(ctx, name)
		for _, r := range runs {
			if r.Outcome == shedlock.Succeeded {
				t.record(event{Kind: recorded, Run: runID{Job: name}, Tick: r.Tick, Attempt: r.Attempt})
			}
		}
		return err
	})
}

// accountForTicks leaves the nodes in peace until each tick that was due during
// the faults is accounted for. What is open after a minute is a violation.
func (t *trial) accountForTicks(ctx context.Context) error {
	due := time.Now()
	for limit := now() + time.Minute; pause(ctx, time.Second); {
		if err := errors.Join(t.readRecords(ctx), t.history.catchUp()); err != nil {
			return err
		}
		if open := t.history.openTicks(due); len(open) == 0 || now() > limit || t.broken {
			t.history.violations = append(t.history.violations, open...)
			break
		}
	}
	return ctx.Err()
}
