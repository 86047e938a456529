package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// A result is one contender's figures for a case.
type result struct {
	contender string
	// rate is the median of the rounds' operations a second.
	rate        float64
	median, p99 time.Duration
}

// A runner is a contender, set up for a case.
type runner struct {
	benchCase
	contender string
	locker    locker
	callers   []caller
	cleanUp   []func()

	rates     []float64
	latencies []time.Duration
}

type caller struct {
	name string
	// done counts operations over all rounds, to make names and ticks new.
	done      int
	latencies []time.Duration
}

var (
	nameSpaces atomic.Int64
	firstTick  = time.Now().Add(-24 * time.Hour)
)

// loneTurns splits a lone caller's rounds. Its contenders are within a tenth of
// each other, and the machine's speed drifts by more than that within a second.
const loneTurns = 10

// measure runs the contenders in turn, starting each round with another.
func (s *settings) measure(ctx context.Context, t *target, c benchCase, url string) (row, error) {
	var runners []*runner
	for _, p := range t.contenders() {
		if s.only != "" && s.only != p.name {
			continue
		}
		r := &runner{benchCase: c, contender: p.name}
		defer r.close()
		if err := r.prepare(ctx, p, url); err != nil {
			return row{}, fmt.Errorf("%s: %w", p.name, err)
		}
		runners = append(runners, r)
	}
	if len(runners) == 0 {
		return row{}, fmt.Errorf("there is no contender %q", s.only)
	}
	rounds, length := s.rounds, s.round
	if c.callers == 1 {
		rounds, length = rounds*loneTurns, length/loneTurns
		if t.goal(c) > 0 {
			rounds *= 2
		}
	}
	for round := range rounds {
		for i := range runners {
			r := runners[(round+i)%len(runners)]
			if c.callers > 1 {
				runtime.GC()
			}
			if err := r.round(ctx, length); err != nil {
				return row{}, fmt.Errorf("%s: %w", r.contender, err)
			}
		}
	}
	out := row{store: t.name, benchCase: c, goal: t.goal(c)}
	for _, r := range runners {
		out.results = append(out.results, result{r.contender, quantile(r.rates, 0.5), quantile(r.latencies, 0.5), quantile(r.latencies, 0.99)})
	}
	return out, nil
}

// prepare connects, has another node take the names for a skip, and warms up.
func (r *runner) prepare(ctx context.Context, p peer, url string) (err error) {
	open := func() (locker, error) {
		l, err := p.open(ctx, url)
		if err == nil {
			r.cleanUp = append(r.cleanUp, func() { _ = l.Close() })
		}
		return l, err
	}
	if r.locker, err = open(); err != nil {
		return err
	}
	space := nameSpaces.Add(1)
	r.callers = make([]caller, r.benchCase.callers)
	for i := range r.callers {
		r.callers[i].name = fmt.Sprintf("job-%d-%d", space, i)
	}
	if r.workload == skip {
		holder, err := open()
		if err != nil {
			return err
		}
		unlocks := make([]func(context.Context) error, len(r.callers))
		r.cleanUp = append(r.cleanUp, func() {
			_ = spread(len(unlocks), 256, func(i int) error {
				if unlocks[i] == nil {
					return nil
				}
				return unlocks[i](ctx)
			})
		})
		if err := spread(len(unlocks), 256, func(i int) (err error) {
			unlocks[i], err = holder.tryLock(ctx, r.callers[i].name)
			return err
		}); err != nil {
			return err
		}
	}
	err = r.round(ctx, 50*time.Millisecond)
	r.rates, r.latencies = nil, nil
	return err
}

func (r *runner) close() {
	for _, f := range slices.Backward(r.cleanUp) {
		f()
	}
}

// round has every caller work for d, and at least once. It checks each outcome.
func (r *runner) round(ctx context.Context, d time.Duration) error {
	start := time.Now()
	err := spread(len(r.callers), len(r.callers), func(i int) error {
		c := &r.callers[i]
		c.latencies = c.latencies[:0]
		for before := time.Since(start); len(c.latencies) == 0 || before < d; {
			c.done++
			name, tick := c.name, time.Time{}
			switch r.workload {
			case fresh:
				name += "-" + strconv.Itoa(c.done)
			case ticked:
				tick = firstTick.Add(time.Duration(c.done) * time.Millisecond)
			}
			if ran, err := runOnce(ctx, r.locker, name, tick); err != nil {
				return err
			} else if ran == (r.workload == skip) {
				return fmt.Errorf("%s: ran is %t", name, ran)
			}
			after := time.Since(start)
			c.latencies, before = append(c.latencies, after-before), after
		}
		return nil
	})
	elapsed, earlier := time.Since(start), len(r.latencies)
	for _, c := range r.callers {
		r.latencies = append(r.latencies, c.latencies...)
	}
	r.rates = append(r.rates, float64(len(r.latencies)-earlier)/elapsed.Seconds())
	return err
}

// spread calls do for 0 to n-1 on that many goroutines, until one fails.
func spread(n, goroutines int, do func(i int) error) error {
	var failure atomic.Pointer[error]
	var wg sync.WaitGroup
	for g := range min(n, goroutines) {
		wg.Go(func() {
			for i := g; i < n && failure.Load() == nil; i += goroutines {
				if err := do(i); err != nil {
					failure.Store(&err)
				}
			}
		})
	}
	wg.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

// quantile sorts values, which must not be empty.
func quantile[T cmp.Ordered](values []T, q float64) T {
	slices.Sort(values)
	return values[int(q*float64(len(values)))]
}
