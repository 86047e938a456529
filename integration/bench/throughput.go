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

	"github.com/shedlock-go/shedlock"
)

const callers = 256

// A workload is what each caller does in a loop, with a name of its own.
type workload string

const (
	// lock takes and releases a name that was used before.
	lock workload = "lock"
	// skip asks for a name that another node holds.
	skip workload = "skip"
	// fresh takes and releases a name that was never used.
	fresh workload = "new"
)

var workloads = []workload{lock, skip, fresh}

func (w workload) String() string { return fmt.Sprint(string(w), "/", callers) }

// A result is one contender's figures for a case.
type result struct {
	contender string
	// rate is the median of the rounds' operations a second.
	rate float64
}

// A runner is a contender, set up for a case.
type runner struct {
	workload  workload
	contender string
	locker    locker
	names     []string
	cleanUp   []func()
	// done counts the operations of all rounds.
	done  atomic.Int64
	rates []float64
}

// measureThroughput runs the contenders in turn, starting each round with another.
func (s *settings) measureThroughput(ctx context.Context, t *target, w workload, url string) (row, error) {
	var runners []*runner
	for _, p := range t.contenders() {
		if !s.wants(p) {
			continue
		}
		r := &runner{workload: w, contender: p.name}
		defer r.close()
		if err := r.prepare(ctx, p, url); err != nil {
			return row{}, fmt.Errorf("%s: %w", p.name, err)
		}
		runners = append(runners, r)
	}
	if len(runners) == 0 {
		return row{}, fmt.Errorf("there is no contender %q", s.only)
	}
	for round := range s.rounds {
		for i := range runners {
			r := runners[(round+i)%len(runners)]
			runtime.GC()
			if err := r.round(ctx, s.round); err != nil {
				return row{}, fmt.Errorf("%s: %w", r.contender, err)
			}
		}
	}
	out := row{store: t.name, workload: w, floor: t.floor}
	for _, r := range runners {
		out.results = append(out.results, result{r.contender, quantile(r.rates, 0.5)})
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
	r.names = newNames(callers)
	if r.workload == skip {
		holder, err := open()
		if err != nil {
			return err
		}
		unlocks := make([]func(context.Context) error, callers)
		r.cleanUp = append(r.cleanUp, func() {
			_ = spread(len(unlocks), 256, func(i int) error {
				if unlocks[i] == nil {
					return nil
				}
				return unlocks[i](ctx)
			})
		})
		if err := spread(len(unlocks), 256, func(i int) (err error) {
			unlocks[i], err = holder.tryLock(ctx, r.names[i])
			return err
		}); err != nil {
			return err
		}
	}
	err = r.round(ctx, 50*time.Millisecond)
	r.rates = nil
	return err
}

func (r *runner) close() {
	for _, f := range slices.Backward(r.cleanUp) {
		f()
	}
}

// round has every caller work for d, and at least once. It checks each outcome.
func (r *runner) round(ctx context.Context, d time.Duration) error {
	start, earlier := time.Now(), r.done.Load()
	err := spread(callers, callers, func(i int) error {
		for first := true; first || time.Since(start) < d; first = false {
			c, n := shedlock.Config{Name: r.names[i], AtMostFor: lockTime}, r.done.Add(1)
			if r.workload == fresh {
				c.Name += "-" + strconv.FormatInt(n, 10)
			}
			if ran, err := runTask(ctx, r.locker, c, emptyTask); err != nil {
				return err
			} else if ran == (r.workload == skip) {
				return fmt.Errorf("%s: ran is %t", c.Name, ran)
			}
		}
		return nil
	})
	r.rates = append(r.rates, float64(r.done.Load()-earlier)/time.Since(start).Seconds())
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
