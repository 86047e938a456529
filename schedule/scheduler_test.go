package schedule_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
)

func jobName(i int) string { return "job-" + strconv.Itoa(i) }

func nothing(context.Context) error { return nil }

func TestAddRemoveAndList(t *testing.T) {
	simulate(t, func(c *cluster) {
		n := c.start()
		c.until(5 * second)
		failure := errors.New("no luck")
		n.add(schedule.Job{Name: "b", FixedDelay: second, Task: taking(20 * second)})
		n.add(schedule.Job{Name: "a", Cron: "*/6 * * * * *", Overlap: 2, Task: func(context.Context) error { return failure }})
		c.until(13 * second)

		list := n.Jobs()
		a, b := list[0], list[1]
		if a.Schedule != "*/6 * * * * * (UTC)" || a.Next.Sub(c.epoch) != 18*second || a.LastRun.Sub(c.epoch) != 12*second ||
			!errors.Is(a.LastErr, failure) || a.Running != 0 || !slices.Equal(a.Locks, []string{"a", "a#1", "a#2"}) {
			c.Errorf("a = %+v", a)
		}
		if b.Schedule != "1s after each run" || !b.Next.IsZero() || b.Running != 1 {
			c.Errorf("b = %+v", b)
		}

		if !n.Remove("a") || !n.Remove("b") || n.Remove("b") || len(n.Jobs()) != 0 {
			c.Error("Remove did not drop each job once")
		}
		n.add(schedule.Job{Name: "a#1", FixedRate: minute})
		c.until(minute)
		c.wantStarts("a", 6*second, 12*second)
		c.wantStarts("b", 5*second)
		c.wantStarts("a#1", minute)
		if done := c.eventsOf(schedule.EventSuccess); len(done) != 1 || done[0].Elapsed != 20*second {
			c.Errorf("successes = %v, want the removed job's run to end", done)
		}
	})
}

func TestBadJobs(t *testing.T) {
	s := schedule.New(shedlock.New(memory.New()))
	for _, j := range (jobs{{Name: "taken", Overlap: 2}, {Name: "x#2"}}) {
		if j.FixedRate, j.Task = hour, nothing; s.Add(j) != nil {
			t.Fatalf("Add(%q) failed", j.Name)
		}
	}
	for want, bad := range map[string]jobs{
		"exactly one":      {{}, {Cron: "@daily", FixedRate: hour}, {Cron: "@daily", FixedDelay: hour}, {FixedRate: hour, FixedDelay: hour}},
		"never fires":      {{Cron: "0 0 30 2 *"}},
		"milliseconds":     {{FixedRate: -1}, {FixedRate: 10}},
		"between zero":     {{FixedDelay: -1}, {FixedRate: hour, RetryDelay: -1}, {FixedRate: hour, InitialDelay: -1}, {FixedRate: hour, Jitter: 1 << 62}},
		"between 0":        {{FixedRate: hour, CatchUp: 1001}, {FixedRate: hour, Overlap: -1}, {FixedRate: hour, Retries: -1}},
		"choose one":       {{FixedRate: hour, CatchUp: 1, Overlap: 2}, {FixedRate: hour, Retries: 1, Overlap: 2}},
		"use FixedRate":    {{FixedDelay: hour, CatchUp: 1}, {FixedDelay: hour, Overlap: 2}},
		"to retry":         {{FixedDelay: hour, Retries: 1}, {FixedRate: hour, Local: true, Retries: 1}},
		"Cron only":        {{FixedRate: hour, Zone: time.FixedZone("x", 60)}},
		"takes no lock":    {{FixedRate: hour, Local: true, AtMostFor: hour}},
		"next tick":        {{Cron: "0 6,7 * * *", Jitter: hour}, {FixedRate: minute, AtLeastFor: 50 * second, Jitter: 10 * second}},
		"above AtMostFor":  {{FixedRate: hour, AtLeastFor: 2, AtMostFor: 1}},
		"name is empty":    {{Name: " ", FixedRate: hour}},
		"the limit is 102": {{Name: strings.Repeat("n", 1024), FixedRate: hour, Overlap: 2}},
		"is taken by":      {{Name: "taken", FixedRate: hour}, {Name: "taken#2", FixedRate: hour}, {Name: "x", FixedRate: hour, Overlap: 2}},
	} {
		for _, j := range bad {
			if j.Task = nothing; j.Name == "" {
				j.Name = "j"
			}
			if err := s.Add(j); !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), want) {
				t.Errorf("Add(%+v) = %v, want an ErrConfig about %q", j, err, want)
			}
		}
	}
	if err := s.Add(schedule.Job{Name: "j", FixedRate: hour}); !errors.Is(err, shedlock.ErrConfig) {
		t.Errorf("Add without a task = %v", err)
	}
	if n := len(s.Jobs()); n != 2 {
		t.Errorf("%d jobs, want the first 2", n)
	}
}

func TestHoldMustEndBeforeNextTick(t *testing.T) {
	for expr, gap := range map[string]time.Duration{
		"* * * * * *": second, "0,58 * * * * *": 2 * second, "0,58 0 * * * *": 58 * second, "*/25 * * * *": 10 * minute,
		"5 1,23 * * *": 2 * hour, "@daily": 24 * hour, "@weekly": 7 * 24 * hour,
	} {
		s := schedule.New(shedlock.New(memory.New()))
		if err := s.Add(schedule.Job{Name: "equal", Cron: expr, AtLeastFor: gap, Task: nothing}); !errors.Is(err, shedlock.ErrConfig) {
			t.Errorf("%q with a hold of %v: %v, want an ErrConfig", expr, gap, err)
		}
		if err := s.Add(schedule.Job{Name: "less", Cron: expr, AtLeastFor: gap - ms, Task: nothing}); err != nil {
			t.Errorf("%q with a hold below %v: %v", expr, gap, err)
		}
	}
}

func TestBadUse(t *testing.T) {
	exec := shedlock.New(memory.New())
	for _, option := range []schedule.Option{schedule.WithGrace(-1), schedule.WithMaxConcurrent(-1)} {
		s := schedule.New(exec, option)
		if add, run := s.Add(schedule.Job{Name: "j", FixedRate: hour, Task: nothing}), s.Run(t.Context()); !errors.Is(add, shedlock.ErrConfig) || !errors.Is(run, shedlock.ErrConfig) {
			t.Errorf("Add = %v and Run = %v, want ErrConfig", add, run)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s := schedule.New(exec)
	if first, again := s.Run(ctx), s.Run(ctx); first != nil || again == nil {
		t.Errorf("Run = %v and then %v, want nil and then an error", first, again)
	}
}

func heapBytes() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc + m.StackInuse)
}

// idleScheduler has n cron jobs that are about half a year away.
func idleScheduler(tb testing.TB, n int) *schedule.Scheduler {
	s := schedule.New(shedlock.New(memory.New()))
	month := strconv.Itoa(int(time.Now().Month()+5)%12 + 1)
	for i := range n {
		if err := s.Add(schedule.Job{Name: jobName(i), Cron: strconv.Itoa(i%60) + " 6 1 " + month + " *", Task: nothing}); err != nil {
			tb.Fatal(err)
		}
	}
	return s
}

func TestIdleJobsAreSmall(t *testing.T) {
	simulate(t, func(c *cluster) {
		const count = 2000
		bytes, goroutines := heapBytes(), runtime.NumGoroutine()
		n := (&node{c: c, Scheduler: idleScheduler(c.T, count)}).start()
		c.until(minute)
		if each, more := (heapBytes()-bytes)/count, runtime.NumGoroutine()-goroutines; each > 2000 || more > 10 {
			c.Errorf("%d bytes a job and %d goroutines in all", each, more)
		}
		runtime.KeepAlive(n)
	})
}
