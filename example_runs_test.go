package shedlock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

func ExampleExecutor_RunTick() {
	ctx, exec := context.Background(), shedlock.New(memory.New())
	today := time.Now().Truncate(24 * time.Hour)
	billing := shedlock.TickConfig{Name: "billing", Tick: today, Retries: 2}

	// Three starts for one tick, as by something that restarts a program which fails.
	for _, result := range []error{errors.New("the gateway is down"), nil, nil} {
		ran, _ := exec.RunTick(ctx, billing, func(context.Context) error { return result })
		fmt.Println("ran:", ran)
	}
	history, err := exec.History(ctx, "billing")
	if err != nil {
		log.Fatal(err)
	}
	for _, run := range history {
		fmt.Printf("%d %s %q\n", run.Attempt, run.Outcome, run.Error)
	}
	// Output:
	// ran: true
	// ran: true
	// ran: false
	// 2 succeeded ""
	// 1 failed "the gateway is down"
}
