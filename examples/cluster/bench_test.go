package main

import (
	"context"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/schedule"
)

// BenchmarkStartDelay measures how long after its tick a lone job starts.
func BenchmarkStartDelay(b *testing.B) {
	url := os.Getenv(urlVariable)
	if url == "" {
		b.Skip("set " + urlVariable + " to the store to measure")
	}
	store, err := providers.Open(b.Context(), url)
	if err != nil {
		b.Fatal(err)
	}
	s, started := schedule.New(shedlock.New(store)), make(chan time.Duration)
	err = s.Add(schedule.Job{Name: "start-delay", FixedRate: 100 * time.Millisecond, Task: func(ctx context.Context) error {
		select {
		case started <- time.Since(schedule.Tick(ctx)):
		case <-b.Context().Done():
		}
		return nil
	}})
	if err != nil {
		b.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		defer store.Close()
		if err := s.Run(b.Context()); err != nil {
			b.Error(err)
		}
	})
	b.Cleanup(running.Wait)

	var delays []time.Duration
	for b.Loop() {
		delays = append(delays, <-started)
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "p99-ms")
}
