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

// What a node says of a tick.
const (
	ran     = "RAN"
	skipped = "skipped"
	held    = "held"
)

// runNode is what each node of a real service would do. It prints a line for
// each tick, and stops when its standard input ends.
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
		// The task lasts until it is told to finish, so that a kill finds it at work.
		Task: func(task context.Context) error {
			fmt.Println(schedule.Tick(task).Unix(), ran)
			select {
			case <-finish:
			case <-ctx.Done():
			}
			return nil
		},
	}
	if store.Traits().NoTicks {
		job.AtLeastFor = 800 * time.Millisecond
	}

	s := schedule.New(shedlock.New(store), schedule.WithLogger(slog.New(slog.DiscardHandler)))
	s.Observe(func(e schedule.Event) {
		if e.Kind == schedule.EventSkip && errors.Is(e.Err, shedlock.ErrHeld) {
			fmt.Println(e.Tick.Unix(), held)
		} else if e.Kind == schedule.EventSkip {
			fmt.Println(e.Tick.Unix(), skipped)
		}
	})
	if err := s.Add(job); err != nil {
		return err
	}
	return s.Run(ctx)
}
