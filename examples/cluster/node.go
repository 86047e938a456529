package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/schedule"
)

// lease is how long a dead node keeps the lock.
const lease = 3 * time.Second

// runNode is what each node of a real service would do. It stops when its
// standard input ends.
func runNode(url, name string) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	store, err := providers.Open(ctx, url)
	if err != nil {
		return err
	}
	defer store.Close()

	finish := make(chan struct{}, 1)
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			finish <- struct{}{}
		}
		stop()
	}()
	job := schedule.Job{
		Name: name, Cron: "* * * * * *", KeepAlive: lease, Jitter: 100 * time.Millisecond,
		// Retries finish a dead node's tick, and CatchUp runs those that passed meanwhile.
		Retries: 3, RetryDelay: 100 * time.Millisecond, CatchUp: 60,
		// The task lasts until it is told to finish, so that a kill finds it at work.
		Task: func(context.Context) error {
			select {
			case <-finish:
			case <-ctx.Done():
			}
			return nil
		},
	}
	if err := serve(ctx, store, job); !errors.Is(err, shedlock.ErrConfig) {
		return err
	}
	// The store keeps no run records, so a tick runs at most once.
	job.Retries, job.RetryDelay, job.CatchUp = 0, 0, 0
	if store.Traits().NoTicks {
		job.AtLeastFor = 800 * time.Millisecond
	}
	return serve(ctx, store, job)
}

// serve schedules the job, and prints a [report] when a run starts or succeeds.
func serve(ctx context.Context, store shedlock.Provider, job schedule.Job) error {
	s := schedule.New(shedlock.New(store), schedule.WithLogger(slog.New(slog.DiscardHandler)))
	s.Observe(func(e schedule.Event) {
		if e.Kind == schedule.EventStart || e.Kind == schedule.EventSuccess {
			fmt.Println(e.Kind, e.Tick.Unix(), e.Attempt, job.Retries > 0)
		}
	})
	if err := s.Add(job); err != nil {
		return err
	}
	return s.Run(ctx)
}
