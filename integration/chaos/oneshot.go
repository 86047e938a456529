package main

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
)

// runOneShots starts one-shot processes, each when the last has exited, until
// stop is called. stop waits for the last, and may be called again.
func (t *trial) runOneShots(ctx context.Context) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	p := t.processes[nodeCount]
	var err error
	var wg sync.WaitGroup
	wg.Go(func() {
		for err == nil && ctx.Err() == nil {
			if err = p.start(); err == nil {
				stdin := p.stdin
				dismiss := context.AfterFunc(ctx, func() { _ = stdin.Close() })
				err = p.wait()
				dismiss()
			}
		}
	})
	return func() error {
		cancel()
		wg.Wait()
		return err
	}
}

// askOnce is all that a one-shot process does, as under "shedlock run" in a
// crontab: at the next full second it asks for some jobs, once. It then exits
// without a goodbye, so whatever the library left for later is never done.
func (n *node) askOnce(ctx context.Context, jobs []job) {
	tick := n.Origin.Add(now()).Truncate(time.Second).Add(time.Second)
	if !pause(ctx, tick.Sub(n.Origin.Add(now()))) {
		return
	}
	ctx = context.WithoutCancel(ctx)
	var wg sync.WaitGroup
	for i, j := range jobs {
		j.longest = 0 // The next process waits for this one.
		if j.oneShots {
			wg.Go(func() { n.askForTick(ctx, j, tick) })
		} else if i < len(kinds) {
			wg.Go(func() { n.ask(ctx, j) })
		}
	}
	wg.Wait()
}

func (n *node) askForTick(ctx context.Context, j job, at time.Time) {
	c := j.Config
	c.Tick = time.UnixMilli(at.UnixMilli() - at.UnixMilli()%j.period.Milliseconds())
	_, err := n.exec.RunTick(ctx, shedlock.TickConfig{Config: c, Retries: j.retries}, n.scheduledTask(j))
	if _, ok := errors.AsType[*shedlock.StoreError](err); ok {
		log.Print(err)
	}
}
