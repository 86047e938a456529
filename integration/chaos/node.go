package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"log"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
	_ "github.com/shedlock-go/shedlock/providers/all"
)

const nodeVariable = "SHEDLOCK_CHAOS_NODE"

// nodeSpec is what a node is told at its start. Later it reads clock skews and
// the word "die" from its standard input, and stops when that ends.
type nodeSpec struct {
	URL, History string
	Routes       routes
	Jobs         int
	// Origin is the true time at which [now] was zero.
	Origin time.Time
	Skew   time.Duration
	// Witness is set for the node that is never killed, and reports its usage.
	Witness bool
	// OneShot is set for a process that asks once and exits.
	OneShot bool
	// Impatient sets the store time limit to [impatience].
	Impatient bool
	Broken    bool
}

type node struct {
	nodeSpec
	recorder
	exec   *shedlock.Executor
	claims claimLog
	// doomed has the node kill itself in one of its next runs.
	doomed atomic.Bool
}

func beNodeIfAsked() {
	if spec := os.Getenv(nodeVariable); spec != "" {
		var n node
		if err := errors.Join(json.Unmarshal([]byte(spec), &n.nodeSpec), n.serve()); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
}

func (n *node) serve() (err error) {
	if n.recorder, err = newRecorder(n.History); err != nil {
		return err
	}
	setSkew(n.Skew)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		defer stop()
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if d, err := time.ParseDuration(lines.Text()); err == nil {
				setSkew(d)
			} else {
				n.doomed.Store(true)
			}
		}
	}()
	idle := runtime.NumGoroutine()
	store, err := n.openWhenUp(ctx)
	if err != nil {
		return nil // It was told to stop before the store came up.
	}
	jobs := makeJobs(n.Jobs, store.Traits())
	n.exec = n.newExecutor(store, jobs)
	if n.OneShot {
		n.askOnce(ctx, jobs)
		return nil
	}
	var wg sync.WaitGroup
	wg.Go(func() { err = n.schedule(ctx, jobs) })
	for _, j := range jobs {
		if j.period == 0 {
			wg.Go(func() { n.contend(ctx, j) })
		}
	}
	if n.Witness {
		wg.Go(func() { n.reportUsage(ctx) })
	}
	wg.Wait()
	return errors.Join(err, store.Close(), awaitGoroutines(idle))
}

var quiet = slog.New(slog.DiscardHandler)

func (n *node) newExecutor(p shedlock.Provider, jobs []job) *shedlock.Executor {
	if n.Broken {
		p = broken{p, p.(shedlock.RunStore)}
	}
	options := []shedlock.Option{
		shedlock.WithLogger(quiet), shedlock.WithObserver(n.claims.observer(n.recorder, jobs)), shedlock.WithObserver(n.dieIfDoomed),
	}
	if n.Impatient {
		options = append(options, shedlock.WithStoreTimeout(impatience))
	}
	return shedlock.New(p, options...)
}

// openWhenUp keeps trying, as a supervisor would restart a service.
func (n *node) openWhenUp(ctx context.Context) (providers.Store, error) {
	for {
		attempt, cancel := context.WithTimeout(ctx, 2*time.Second)
		store, err := n.Routes.open(attempt, n.URL)
		cancel()
		if err == nil || !pause(ctx, 100*time.Millisecond) {
			return store, err
		}
	}
}

func awaitGoroutines(idle int) error {
	for start := now(); runtime.NumGoroutine() > idle; time.Sleep(20 * time.Millisecond) {
		if now()-start > 20*time.Second {
			stacks := make([]byte, 1<<16)
			return errors.New("goroutines outlive the store:\n" + string(stacks[:runtime.Stack(stacks, true)]))
		}
	}
	return nil
}

func (n *node) contend(ctx context.Context, j job) {
	for pause(ctx, round-now()%round) {
		// Three rivals on average make as good a race as five, at less cost.
		if rand.N(nodeCount) < 3 {
			n.ask(ctx, j)
		}
	}
}

// ask tries for a job that no scheduler runs.
func (n *node) ask(ctx context.Context, j job) {
	c, sent := j.Config, now()
	if j.sharedTick {
		c.Tick = n.Origin.Add(sent.Truncate(round))
	} else if j.ownTick {
		c.Tick = wallClock().Truncate(round)
	}
	ran, err := n.exec.Run(ctx, c, func(lockCtx context.Context) error {
		n.task(ctx, lockCtx, j, sent)
		return nil
	})
	if err != nil && ctx.Err() == nil {
		log.Print(err)
		if ran {
			n.record(event{Kind: lost})
		}
	}
}

// task writes to the fenced resource without asking first, as a task does that
// is paused between a check and its write.
func (n *node) task(nodeCtx, ctx context.Context, j job, sent time.Duration) {
	l, _ := shedlock.FromContext(ctx)
	id := runID{j.Name, os.Getpid(), sent}
	end := now()
	n.record(event{Kind: started, Run: id, At: end, Token: l.Token(), Tick: l.Tick(), Attempt: l.Attempt(), OneShot: n.OneShot})
	if j.longest > 0 && rand.N(20) == 0 {
		end += rand.N(j.longest)
	} else if j.usual > 0 {
		end += rand.N(j.usual)
	}
	for {
		n.record(event{Kind: wrote, Run: id})
		// The clock is read first, so the lock was in force at least until then.
		at := now()
		if ctx.Err() == nil {
			n.record(event{Kind: alive, Run: id, At: at})
		} else if !j.stubborn {
			return
		}
		if at >= end || !pause(nodeCtx, 50*time.Millisecond) {
			return
		}
	}
}

func (n *node) reportUsage(ctx context.Context) {
	for pause(ctx, time.Second) {
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		n.record(event{Kind: sampled, Heap: int(m.HeapAlloc), Goroutines: runtime.NumGoroutine()})
	}
}

// pause sleeps, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
