package shedlock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/memory"
)

func Example() {
	ctx := context.Background()
	provider, err := providers.Open(ctx, "memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer provider.Close()
	exec := shedlock.New(provider)

	report := shedlock.Config{Name: "report", AtMostFor: 20 * time.Minute, AtLeastFor: 30 * time.Second}
	for range 2 {
		ran, err := exec.Run(ctx, report, func(context.Context) error {
			fmt.Println("reporting")
			return nil
		})
		fmt.Println(ran, err)
	}
	// Output:
	// reporting
	// true <nil>
	// false <nil>
}

func ExampleExecutor_Acquire() {
	ctx, exec := context.Background(), shedlock.New(memory.New())
	lock, err := exec.Acquire(ctx, shedlock.Config{Name: "import", AtMostFor: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	_, err = exec.Acquire(ctx, shedlock.Config{Name: "import"})
	fmt.Println(errors.Is(err, shedlock.ErrHeld))
	fmt.Println(lock.Extend(ctx, time.Hour), lock.Release(ctx))
	// Output:
	// true
	// <nil> <nil>
}

func ExampleConfig_tick() {
	exec := shedlock.New(memory.New())
	billing := shedlock.Config{Name: "billing", Tick: time.Now().Truncate(time.Hour)}
	for _, node := range []string{"punctual", "late"} {
		_, err := exec.Try(context.Background(), billing, func(context.Context) error { return nil })
		fmt.Println(node, err)
	}
	// Output:
	// punctual <nil>
	// late shedlock: tick is done: "billing"
}

func ExampleAssertLocked() {
	fmt.Println(shedlock.AssertLocked(context.Background()))
	fmt.Println(shedlock.New(memory.New()).Run(context.Background(), shedlock.Config{Name: "billing"}, shedlock.AssertLocked))
	// Output:
	// shedlock: not under a lock
	// true <nil>
}

func ExampleWithObserver() {
	exec := shedlock.New(memory.New(), shedlock.WithObserver(func(ctx context.Context, e shedlock.Event) context.Context {
		fmt.Println(e.Name, e.Kind)
		return ctx
	}))
	if _, err := exec.Run(context.Background(), shedlock.Config{Name: "report"}, shedlock.AssertLocked); err != nil {
		log.Fatal(err)
	}
	// Output:
	// report attempt
	// report acquire
	// report start
	// report finish
	// report release
}

func ExampleParseDuration() {
	fmt.Println(shedlock.ParseDuration("PT20M"))
	fmt.Println(shedlock.ParseDuration("1d"))
	fmt.Println(shedlock.ParseDuration("P1M"))
	// Output:
	// 20m0s <nil>
	// 24h0m0s <nil>
	// 0s shedlock: bad duration "P1M": that is months, which have no fixed length; for minutes write PT1M
}
