package schedule_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
)

func Example() {
	// A program would use signal.NotifyContext, and a store that its nodes share.
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	s := schedule.New(shedlock.New(memory.New()))

	err := s.Add(schedule.Job{Name: "report", Cron: "* * * * * *", Task: func(ctx context.Context) error {
		fmt.Println("locked:", shedlock.AssertLocked(ctx) == nil)
		stop()
		return nil
	}})
	if err != nil {
		log.Fatal(err)
	}
	if err := s.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: locked: true
}

func ExampleCron() {
	lastFriday, err := schedule.Cron("0 30 17 ? * FRIL", time.UTC)
	if err != nil {
		log.Fatal(err)
	}
	now := time.Date(2027, time.March, 1, 0, 0, 0, 0, time.UTC)
	fmt.Println(lastFriday.Latest(now))
	fmt.Println(lastFriday.Next(now))
	// Output:
	// 2027-02-26 17:30:00 +0000 UTC
	// 2027-03-26 17:30:00 +0000 UTC
}

func ExampleJob_retries() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	s := schedule.New(shedlock.New(memory.New()), schedule.WithLogger(slog.New(slog.DiscardHandler)))

	err := s.Add(schedule.Job{Name: "billing", FixedRate: time.Second, CatchUp: 1, Retries: 3, RetryDelay: time.Millisecond, Task: func(ctx context.Context) error {
		fmt.Println("attempt", schedule.Attempt(ctx))
		if schedule.Attempt(ctx) == 1 {
			return errors.New("the gateway is down")
		}
		stop()
		return nil
	}})
	if err != nil {
		log.Fatal(err)
	}
	if err := s.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// attempt 1
	// attempt 2
}
