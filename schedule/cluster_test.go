package schedule_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/wallclock"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
)

const (
	ms     = time.Millisecond
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
	day    = 24 * hour
)

var quiet = slog.New(slog.DiscardHandler)

// A cluster is nodes over one store in a synctest bubble. Its times count from
// the bubble's start, which is a midnight in UTC.
type cluster struct {
	*testing.T
	store  *memory.Provider
	traits shedlock.Traits
	// latency, batchSize and noRuns are those of each new node's link.
	latency   time.Duration
	batchSize int
	noRuns    bool
	epoch     time.Time
	// operator has a link of its own that never fails.
	operator *shedlock.Executor

	mu     sync.Mutex
	runs   []run
	events []schedule.Event
}

type run struct {
	node        *node
	job         string
	tick, start time.Duration
	attempt     int
	token       int64
	// end is when the task returned or its node died, and done that it returned nil.
	end  time.Duration
	done bool
}

func simulate(t *testing.T, test func(*cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		test(&cluster{T: t, store: store, epoch: time.Now(), operator: shedlock.New(store, shedlock.WithLogger(quiet))})
	})
}

func (c *cluster) now() time.Duration { return time.Since(c.epoch) }

// until lets time pass up to and including d.
func (c *cluster) until(d time.Duration) {
	synctest.Sleep(time.Until(c.epoch.Add(d)))
}

// taking returns a task that lasts d unless it is cancelled.
func taking(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// A node is a scheduler with its own clock and its own link to the store.
type node struct {
	*schedule.Scheduler
	c     *cluster
	exec  *shedlock.Executor
	link  link
	clock wallclock.Clock
	// stop shuts the node down and returns what Run did.
	stop func() error
	// life ends when the node is killed.
	life context.Context
}

// node makes a node with the jobs, whose runs are recorded. It has yet to start.
func (c *cluster) node(jobs []schedule.Job, options ...schedule.Option) *node {
	c.Helper()
	n := &node{c: c, link: link{Provider: c.store, traits: c.traits, latency: c.latency, batchSize: c.batchSize}}
	n.link.noRuns.Store(c.noRuns)
	life, end := context.WithCancel(context.Background())
	n.life, n.link.die = life, func() {
		n.link.set(dead)
		end()
	}
	c.Cleanup(end)
	options = append([]schedule.Option{schedule.WithLogger(quiet)}, options...)
	n.exec = shedlock.New(&n.link, shedlock.WithLogger(quiet))
	n.Scheduler = schedule.New(n.exec, options...)
	n.Observe(func(e schedule.Event) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if n.life.Err() == nil {
			c.events = append(c.events, e)
		}
	})
	for _, j := range jobs {
		n.add(j)
	}
	return n
}

func (c *cluster) start(jobs ...schedule.Job) *node { return c.node(jobs).start() }

func (n *node) add(j schedule.Job) {
	n.c.Helper()
	if err := n.Add(n.watched(j)); err != nil {
		n.c.Fatal(err)
	}
}

// watched returns j with a task that notes its runs, and ends if the node dies.
func (n *node) watched(j schedule.Job) schedule.Job {
	c, task := n.c, j.Task
	if task == nil {
		task = taking(5 * ms)
	}
	j.Task = func(ctx context.Context) (err error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		if n.life != nil {
			if err := n.life.Err(); err != nil {
				return err
			}
			defer context.AfterFunc(n.life, cancel)()
		}
		r := run{node: n, job: j.Name, tick: schedule.Tick(ctx).Sub(c.epoch), start: c.now(), attempt: schedule.Attempt(ctx)}
		if l, ok := shedlock.FromContext(ctx); ok {
			r.token = l.Token()
		}
		c.mu.Lock()
		i := len(c.runs)
		c.runs = append(c.runs, r)
		c.mu.Unlock()
		err = task(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.runs[i].end, c.runs[i].done = c.now(), err == nil
		return err
	}
	return j
}

func (n *node) offBy(d time.Duration) *node {
	n.clock.Set(d)
	return n
}

func (n *node) start() *node {
	ctx, cancel := context.WithCancel(wallclock.With(context.Background(), &n.clock))
	done := make(chan error, 1)
	go func() { done <- n.Run(ctx) }()
	n.stop = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	if n.life != nil {
		context.AfterFunc(n.life, cancel)
	}
	n.c.Cleanup(func() { _ = n.stop() })
	synctest.Wait()
	return n
}

// kill is a crash: no further call arrives at the store, and no event is heard.
func (n *node) kill() { n.link.die() }

func (c *cluster) runsOf(job string) []run {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.runs), func(r run) bool { return r.job != job })
}

func (c *cluster) eventsOf(kind schedule.EventKind) []schedule.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.events), func(e schedule.Event) bool { return e.Kind != kind })
}

func (c *cluster) wantTicks(job string, want ...time.Duration) {
	c.Helper()
	c.wantTimes("ticks", job, want, func(r run) time.Duration { return r.tick })
}

func (c *cluster) wantStarts(job string, want ...time.Duration) {
	c.Helper()
	c.wantTimes("starts", job, want, func(r run) time.Duration { return r.start })
}

func (c *cluster) wantTimes(what, job string, want []time.Duration, of func(run) time.Duration) {
	c.Helper()
	var got []time.Duration
	for _, r := range c.runsOf(job) {
		got = append(got, of(r))
	}
	if !slices.Equal(got, want) {
		c.Errorf("%s of %s = %v, want %v", what, job, got, want)
	}
}

// missed returns the ticks that were reported as missed, given their period.
func (c *cluster) missed(period time.Duration) (ticks []time.Duration) {
	for _, e := range c.eventsOf(schedule.EventMissed) {
		ticks = append(ticks, series(e.Tick.Sub(c.epoch), period, e.Missed)...)
	}
	return ticks
}

func (c *cluster) wantMissed(period time.Duration, want ...time.Duration) {
	c.Helper()
	if got := c.missed(period); !slices.Equal(got, want) {
		c.Errorf("missed ticks = %v, want %v", got, want)
	}
}

// wantAccounted checks that each tick from the first run to the last either ran
// once or was reported once.
func (c *cluster) wantAccounted(job string, period time.Duration) {
	c.Helper()
	ticks := c.missed(period)
	for _, r := range c.runsOf(job) {
		ticks = append(ticks, r.tick)
	}
	slices.Sort(ticks)
	if len(ticks) == 0 || !slices.Equal(ticks, series(ticks[0], period, len(ticks))) {
		c.Errorf("ticks that ran or were reported = %v, want each once", ticks)
	}
}

func series(first, step time.Duration, n int) []time.Duration {
	s := make([]time.Duration, n)
	for i := range s {
		s[i] = first + time.Duration(i)*step
	}
	return s
}

// last returns the latest run of a job.
func (c *cluster) last(job string) run {
	c.Helper()
	runs := c.runsOf(job)
	if len(runs) == 0 {
		c.Fatalf("%s has not run by %v", job, c.now())
	}
	return runs[len(runs)-1]
}

// wantHistory checks a job's recorded runs, oldest first, each as "tick #attempt outcome".
func (c *cluster) wantHistory(job string, want ...string) {
	c.Helper()
	var got []string
	for _, r := range slices.Backward(must(c.operator.History(c.Context(), job))) {
		line := fmt.Sprintf("%v #%d %s", r.Tick.Sub(c.epoch), r.Attempt, r.Outcome)
		if r.Manual {
			line += ", manual"
		}
		if r.GivenUp {
			line += ", given up"
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		c.Errorf("at %v the history of %s is %q, want %q", c.now(), job, got, want)
	}
}

// ticksWith returns the ticks of the events of a kind.
func (c *cluster) ticksWith(kind schedule.EventKind) (ticks []time.Duration) {
	for _, e := range c.eventsOf(kind) {
		ticks = append(ticks, e.Tick.Sub(c.epoch))
	}
	return ticks
}

// wantEvents checks the ticks of the events of a kind.
func (c *cluster) wantEvents(kind schedule.EventKind, want ...time.Duration) {
	c.Helper()
	if got := c.ticksWith(kind); !slices.Equal(got, want) {
		c.Errorf("at %v the ticks of %q events are %v, want %v", c.now(), kind, got, want)
	}
}

func (c *cluster) ok(err error) {
	c.Helper()
	if err != nil {
		c.Fatalf("at %v: %v", c.now(), err)
	}
}
