package main

import (
	"context"
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

// schedule runs the scheduled jobs until ctx ends. A shutdown cuts their runs short.
func (n *node) schedule(ctx context.Context, jobs []job) error {
	s := schedule.New(n.exec, schedule.WithGrace(50*time.Millisecond), schedule.WithLogger(quiet))
	s.Observe(n.recordReport)
	for _, j := range jobs {
		if j.period == 0 || j.noScheduler {
			continue
		}
		spec := schedule.Job{Name: j.Name, FixedRate: j.period, KeepAlive: j.KeepAlive, Task: n.scheduledTask(j)}
		if j.retries > 0 {
			spec.Retries, spec.RetryDelay = j.retries, 20*time.Millisecond
		}
		if j.mustSucceed {
			spec.CatchUp = 1000
		}
		if j.oneShots {
			spec.Jitter = j.period / 4 // so that they can win
		}
		if err := s.Add(spec); err != nil {
			return err
		}
	}
	return s.Run(ctx)
}

func (n *node) scheduledTask(j job) func(context.Context) error {
	return func(ctx context.Context) error {
		sent := n.claims.sent(j.Name)
		if n.task(ctx, ctx, j, sent); ctx.Err() != nil {
			return ctx.Err()
		}
		if j.retries > 0 && rand.N(3) == 0 {
			return errors.New("the task failed on purpose")
		}
		n.record(event{Kind: finished, Run: runID{j.Name, os.Getpid(), sent}})
		return nil
	}
}

// dieIfDoomed aims a kill at the few milliseconds around a run's start and end,
// which a kill at a random time would seldom hit.
func (n *node) dieIfDoomed(ctx context.Context, e shedlock.Event) context.Context {
	edge := e.Kind == shedlock.EventAcquire || e.Kind == shedlock.EventStart || e.Kind == shedlock.EventFinish || e.Kind == shedlock.EventRelease
	if edge && n.doomed.Load() && strings.HasPrefix(e.Name, "retry") && rand.N(3) == 0 {
		time.AfterFunc(rand.N(2*time.Millisecond), func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) })
	}
	return ctx
}

var reports = map[schedule.EventKind]eventKind{
	schedule.EventMissed:  missed,
	schedule.EventSuccess: succeeded,
	schedule.EventGivenUp: gaveUp,
}

func (n *node) recordReport(e schedule.Event) {
	if kind, ok := reports[e.Kind]; ok {
		n.record(event{Kind: kind, Run: runID{Job: e.Job, PID: os.Getpid()}, At: now(), Tick: e.Tick, Count: e.Missed})
	}
	if e.Kind == schedule.EventStoreError {
		// If the scheduler's own time limit ended a claim, the executor said nothing.
		n.claims.storeError(n.recorder, e.Job, e.Tick)
		log.Print(e.Err)
	}
}
