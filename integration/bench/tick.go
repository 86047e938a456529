package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/schedule"
)

const (
	nodeCount = 3
	linkDelay = time.Millisecond
)

// A tickCase is a number of jobs that are due at the same tick on every node.
type tickCase struct {
	jobs, rounds int
	// period is the scheduler's, and leaves the slowest store time to finish.
	period time.Duration
}

func (c tickCase) String() string { return fmt.Sprint("tick/", c.jobs) }

var tickCases = []tickCase{
	{1, 31, 50 * time.Millisecond},
	{10, 31, 100 * time.Millisecond},
	{100, 15, 250 * time.Millisecond},
	{1000, 7, 1500 * time.Millisecond},
	{10_000, 3, 10 * time.Second},
}

// A round is one tick of one contender. Its tasks last until finish is closed,
// as real jobs outlast their claims: a peer has no ticks, and would grant a job
// again if it ended at once.
type round struct {
	tick   time.Time
	starts []atomic.Int32
	byNode [nodeCount]atomic.Int32
	// left counts the jobs that have not started. At zero, lastStart is set and
	// allStarted is closed.
	left       atomic.Int32
	lastStart  time.Duration
	allStarted chan struct{}
	finish     chan struct{}
}

func newRound(tick time.Time, jobs int) *round {
	r := &round{tick: tick, starts: make([]atomic.Int32, jobs), allStarted: make(chan struct{}), finish: make(chan struct{})}
	r.left.Store(int32(jobs))
	return r
}

func (r *round) start(node, job int) {
	r.byNode[node].Add(1)
	if r.starts[job].Add(1) == 1 && r.left.Add(-1) == 0 {
		r.lastStart = time.Since(r.tick)
		close(r.allStarted)
	}
}

func (r *round) check() error {
	for job := range r.starts {
		if n := r.starts[job].Load(); n != 1 {
			return fmt.Errorf("job %d started %d times", job, n)
		}
	}
	return nil
}

// A tickResult is one contender's figures for a case.
type tickResult struct {
	contender string
	// lastStart is the median of the rounds' times from the tick to the last start.
	lastStart time.Duration
	// shares are the parts of all runs that each node got, in rising order.
	shares [nodeCount]float64
}

func summarize(contender string, rounds []*round) tickResult {
	result := tickResult{contender: contender}
	var times []time.Duration
	for _, r := range rounds {
		times = append(times, r.lastStart)
		for node := range r.byNode {
			result.shares[node] += float64(r.byNode[node].Load()) / float64(len(r.starts)*len(rounds))
		}
	}
	slices.Sort(result.shares[:])
	result.lastStart = quantile(times, 0.5)
	return result
}

// measureTick has each contender's nodes meet the case, over a slow link.
func (s *settings) measureTick(ctx context.Context, t *target, c tickCase, url, addr string) (tickRow, error) {
	row := tickRow{store: t.name, tickCase: c}
	if !t.direct && addr != "" {
		link, err := proxy.Listen(addr)
		if err != nil {
			return row, err
		}
		defer link.Close()
		link.Delay(0, linkDelay)
		url = link.URL(url)
	}
	for _, p := range t.tickContenders() {
		if !s.wants(p) {
			continue
		}
		rounds, err := c.run(ctx, p, url)
		if err != nil {
			return row, fmt.Errorf("%s: %w", p.name, err)
		}
		row.results = append(row.results, summarize(p.name, rounds))
	}
	return row, nil
}

func (c tickCase) run(ctx context.Context, p peer, url string) (rounds []*round, err error) {
	var nodes [nodeCount]locker
	for i := range nodes {
		if nodes[i], err = p.open(ctx, url); err != nil {
			return nil, err
		}
		defer nodes[i].Close()
	}
	// One lock waits out the seconds in which a new store grants nothing.
	if _, err := runTask(ctx, nodes[0], shedlock.Config{Name: newNames(1)[0]}, emptyTask); err != nil {
		return nil, err
	}
	names := newNames(c.jobs)
	runtime.GC()
	// A round that does not count connects, and creates the locks' records.
	for range c.rounds + 1 {
		r := newRound(time.Now().Add(20*time.Millisecond).Truncate(time.Millisecond), c.jobs)
		if err := r.ask(ctx, nodes, names); err != nil {
			return nil, err
		}
		if p.name == viaScheduler {
			return c.schedule(ctx, nodes, names)
		}
		rounds = append(rounds, r)
	}
	return rounds[1:], nil
}

// ask has each node wake at the tick and ask for every lock, as a cron library
// would: on a goroutine for each job.
func (r *round) ask(ctx context.Context, nodes [nodeCount]locker, names []string) error {
	var answered, done sync.WaitGroup
	var failure atomic.Pointer[error]
	answered.Add(nodeCount * len(names))
	for node, l := range nodes {
		done.Go(func() {
			time.Sleep(time.Until(r.tick))
			for job, name := range names {
				done.Go(func() {
					ran, err := runTask(ctx, l, shedlock.Config{Name: name, Tick: r.tick}, func(context.Context) error {
						r.start(node, job)
						answered.Done()
						<-r.finish
						return nil
					})
					if err != nil {
						failure.Store(&err)
					}
					if !ran {
						answered.Done()
					}
				})
			}
		})
	}
	answered.Wait()
	close(r.finish)
	done.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return r.check()
}

// schedule runs a scheduler on each node for as many ticks as the case has rounds.
func (c tickCase) schedule(ctx context.Context, nodes [nodeCount]locker, names []string) ([]*round, error) {
	trigger, err := schedule.FixedRate(c.period)
	if err != nil {
		return nil, err
	}
	// The first tick that counts leaves the schedulers time to start.
	first := trigger.Next(time.Now().Add(max(c.period/2, time.Second/2)))
	rounds := make([]*round, c.rounds)
	for i := range rounds {
		rounds[i] = newRound(first.Add(time.Duration(i)*c.period), c.jobs)
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for node, l := range nodes {
		s := schedule.New(l.(*ours).exec, schedule.WithGrace(0), schedule.WithLogger(slog.New(slog.DiscardHandler)))
		for job, name := range names {
			if err := s.Add(schedule.Job{Name: name, FixedRate: c.period, Task: func(task context.Context) error {
				if i := int(schedule.Tick(task).Sub(first) / c.period); i >= 0 && i < len(rounds) {
					rounds[i].start(node, job)
					select {
					case <-rounds[i].allStarted:
					case <-ctx.Done():
					}
				}
				return nil
			}}); err != nil {
				return nil, err
			}
		}
		running.Go(func() { stop(s.Run(ctx)) })
	}
	for _, r := range rounds {
		select {
		case <-r.allStarted:
		case <-time.After(time.Until(r.tick) + 2*c.period + 5*time.Second):
			return nil, r.check()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	// A job that started twice would have done so by now.
	time.Sleep(min(c.period/4, time.Second))
	for _, r := range rounds {
		err = errors.Join(err, r.check())
	}
	return rounds, err
}
