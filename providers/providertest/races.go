package providertest

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
)

// together runs n functions, from one starting signal, spread over the nodes.
func (f *fixture) together(n int, do func(i int, p shedlock.Provider)) {
	start := make(chan struct{})
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			<-start
			do(i, []shedlock.Provider{f.a, f.b, f.c}[i%3])
		})
	}
	close(start)
	wg.Wait()
	if f.Failed() {
		f.FailNow()
	}
}

// checkRace gives each racer its own executor, so that the store decides.
func checkRace(f *fixture) {
	for round := range 12 {
		// Each name is raced for as new, as existing, and with a tick.
		c := shedlock.Config{Name: fmt.Sprint(f.name, round/3), AtMostFor: long}
		if round%3 == 2 && !f.traits.NoTicks {
			c.Tick = tick(round)
		}
		winners := make(chan *shedlock.Lock, 20)
		f.together(cap(winners), func(_ int, p shedlock.Provider) {
			l, err := f.executor(p).Acquire(f.ctx, c)
			if _, refused := err.(*shedlock.Refusal); err != nil && !refused { //nolint:errorlint // Acquire does not wrap it.
				f.Errorf("a racer failed: %v", err)
			} else if err == nil {
				winners <- l
			}
		})
		if len(winners) != 1 {
			f.Fatalf("round %d had %d winners", round, len(winners))
		}
		f.ok((<-winners).Release(f.ctx))
	}
}

// checkCounters is Java's fuzz test: unguarded increments under two locks lose
// nothing. On a store with whole seconds it has no hold, which would take hours.
func checkCounters(f *fixture) {
	var counters, tokens [2]atomic.Int64
	c := shedlock.Config{AtMostFor: long, Wait: long}
	if f.traits.Slack == 0 {
		c.AtLeastFor = 5 * time.Millisecond
	}
	// A slow store may take its time, as long as one increment follows another.
	ctx, cancel := context.WithCancelCause(f.Context())
	defer cancel(nil)
	stuck := time.AfterFunc(2*patience, func() { cancel(fmt.Errorf("no task started for %v", 2*patience)) })
	defer stuck.Stop()
	increments := [8]int64{10, 100, 100, 100, 100, 100, 100, 100}
	f.together(len(increments), func(i int, p shedlock.Provider) {
		exec, counter, c := f.executor(p), &counters[i%2], c
		c.Name = fmt.Sprint(f.name, i%2)
		for range increments[i] {
			ran, err := exec.Run(ctx, c, func(ctx context.Context) error {
				stuck.Reset(2 * patience)
				n := counter.Load()
				l, _ := shedlock.FromContext(ctx)
				if last := tokens[i%2].Swap(l.Token()); last >= l.Token() {
					return fmt.Errorf("token %d follows %d", l.Token(), last)
				}
				time.Sleep(200 * time.Microsecond)
				counter.Store(n + 1)
				return nil
			})
			if !ran || err != nil {
				f.Errorf("at count %d: ran: %t, error: %v", counter.Load(), ran, cmp.Or(context.Cause(ctx), err))
				return
			}
		}
	})
	if a, b := counters[0].Load(), counters[1].Load(); a != 310 || b != 400 {
		f.Fatalf("the counters reached %d and %d, want 310 and 400", a, b)
	}
}
