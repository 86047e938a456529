package main

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

func TestEachTickRunsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		store := memory.New()
		for _, late := range []time.Duration{0, 40 * time.Second} {
			c := cron.New(cron.WithChain(func(j cron.Job) cron.Job {
				return cron.FuncJob(func() {
					time.Sleep(late)
					j.Run()
				})
			}))
			err := addLocked(c, shedlock.New(store), "report", "* * * * *", func(context.Context) error {
				runs.Add(1)
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
			c.Start()
			defer c.Stop()
		}
		time.Sleep(10*time.Minute + 50*time.Second)
		if got := runs.Load(); got != 10 {
			t.Errorf("%d runs, want 10", got)
		}
	})
}
