//go:build unix

package schedule_test

import (
	"context"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func atEachScale(b *testing.B, f func(b *testing.B, n int)) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) { f(b, n) })
	}
}

func background(b *testing.B, s *schedule.Scheduler) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := s.Run(b.Context()); err != nil {
			b.Error(err)
		}
	})
	b.Cleanup(running.Wait)
}

func BenchmarkAdd(b *testing.B) {
	atEachScale(b, func(b *testing.B, n int) {
		for b.Loop() {
			idleScheduler(b, n)
		}
	})
}

// BenchmarkIdle watches a scheduler whose jobs are not due, a second a round.
func BenchmarkIdle(b *testing.B) {
	atEachScale(b, func(b *testing.B, n int) {
		before := heapBytes()
		s := idleScheduler(b, n)
		// This job's run shows that the scheduler has started.
		started := make(chan struct{})
		if err := s.Add(schedule.Job{Name: "first", FixedDelay: hour, Task: func(context.Context) error { close(started); return nil }}); err != nil {
			b.Fatal(err)
		}
		background(b, s)
		<-started
		bytes, cpu := heapBytes()-before, cpuTime(b)
		for b.Loop() {
			time.Sleep(second)
		}
		b.ReportMetric(100*float64(cpuTime(b)-cpu)/float64(b.Elapsed()), "%core")
		b.ReportMetric(float64(bytes)/float64(n), "B/job")
	})
}

// BenchmarkDueTogether runs jobs that share their ticks on the memory store.
func BenchmarkDueTogether(b *testing.B) {
	atEachScale(b, func(b *testing.B, n int) {
		s := schedule.New(shedlock.New(memory.New()))
		ticks := make(chan time.Time, n)
		for i := range n {
			err := s.Add(schedule.Job{Name: jobName(i), Cron: "*/2 * * * * *", Task: func(ctx context.Context) error {
				select {
				case ticks <- schedule.Tick(ctx):
				case <-b.Context().Done():
				}
				return nil
			}})
			if err != nil {
				b.Fatal(err)
			}
		}
		background(b, s)
		var lastStart time.Duration
		for b.Loop() {
			for range n - 1 {
				<-ticks
			}
			lastStart += time.Since(<-ticks)
		}
		b.ReportMetric(float64(lastStart)/float64(ms)/float64(b.N), "ms-to-last-start")
	})
}

// BenchmarkReplace reloads the jobs of a running scheduler with another schedule for each.
func BenchmarkReplace(b *testing.B) {
	atEachScale(b, func(b *testing.B, n int) {
		s := idleScheduler(b, n)
		background(b, s)
		list := make([]schedule.Job, n)
		for round := 0; b.Loop(); round++ {
			for i := range list {
				list[i] = schedule.Job{Name: jobName(i), Cron: strconv.Itoa((i+round)%60) + " 6 29 2 *", Task: nothing}
			}
			if err := s.Replace(list); err != nil {
				b.Fatal(err)
			}
		}
	})
}
