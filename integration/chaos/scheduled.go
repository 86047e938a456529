package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/shedlock-go/shedlock/schedule"
)

// schedule runs the scheduled jobs until ctx ends. A shutdown cuts their runs short.
func (n *node) schedule(ctx context.Context, jobs []job) error {
	s := schedule.New(n.exec, schedule.WithGrace(50*time.Millisecond), schedule.WithLogger(quiet))
	s.Observe(n.recordReport)
	for _, j := range jobs {
		if j.period == 0 {
			continue
		}
		spec := schedule.Job{Name: j.Name, FixedRate: j.period, KeepAlive: j.KeepAlive, Task: n.scheduledTask(j)}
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
		n.task(ctx, ctx, j, n.claims.sent(j.Name))
		return ctx.Err()
	}
}

var reports = map[schedule.EventKind]eventKind{
	schedule.EventMissed:  missed,
	schedule.EventFailure: failed,
}

func (n *node) recordReport(e schedule.Event) {
	if kind, ok := reports[e.Kind]; ok {
		n.record(event{Kind: kind, Run: runID{Job: e.Job, PID: os.Getpid()}, At: now(), Tick: e.Tick, Count: e.Missed})
	}
	if e.Kind == schedule.EventStoreError {
		log.Print(e.Err)
	}
}
