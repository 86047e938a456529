// Robfig locks a job of robfig/cron. It passes on the scheduled time as the
// tick, so a node that fires late does not repeat a short run. That needs a cron
// expression: nodes do not agree on the times of "@every".
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

// addLocked is cron.AddFunc for a task that runs on one node. Call it before c starts.
func addLocked(c *cron.Cron, exec *shedlock.Executor, name, expr string, task func(context.Context) error) (err error) {
	var id cron.EntryID
	id, err = c.AddFunc(expr, func() {
		config := shedlock.Config{Name: name, Tick: c.Entry(id).Prev}
		if _, err := exec.Run(context.Background(), config, task); err != nil {
			log.Printf("%s: %v", name, err)
		}
	})
	return err
}

func main() {
	// Two nodes, here in one process.
	store := memory.New()
	for range 2 {
		c := cron.New(cron.WithSeconds(), cron.WithLocation(time.UTC))
		err := addLocked(c, shedlock.New(store), "report", "* * * * * *", func(ctx context.Context) error {
			lock, _ := shedlock.FromContext(ctx)
			fmt.Println("the report for", lock.Tick().Format(time.TimeOnly))
			return nil
		})
		if err != nil {
			log.Fatal(err)
		}
		c.Start()
		defer func() { <-c.Stop().Done() }()
	}
	time.Sleep(3500 * time.Millisecond)
}
