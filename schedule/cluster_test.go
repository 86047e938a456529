package schedule_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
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
)

var quiet = slog.New(slog.DiscardHandler)

// A cluster is nodes over one store in a synctest bubble. Its times count from
// the bubble's start, which is a midnight in UTC.
type cluster struct {
	*testing.T
	store  *memory.Provider
	traits shedlock.Traits
	epoch  time.Time

	mu     sync.Mutex
	runs   []run
	events []schedule.Event
}

type run struct {
	node        *node
	job         string
	tick, start time.Duration
}

func simulate(t *testing.T, test func(*cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&cluster{T: t, store: memory.New(), epoch: time.Now()}) })
}

// until lets time pass up to and including d.
func (c *cluster) until(d time.Duration) {
	time.Sleep(time.Until(c.epoch.Add(d)))
	synctest.Wait()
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
	link  link
	clock wallclock.Clock
	// stop shuts the node down and returns what Run did.
	stop func() error
}

// node makes a node with the jobs, whose runs are recorded. It has yet to start.
func (c *cluster) node(jobs []schedule.Job, options ...schedule.Option) *node {
	c.Helper()
	n := &node{c: c, link: link{Provider: c.store, traits: c.traits}}
	options = append([]schedule.Option{schedule.WithLogger(quiet)}, options...)
	n.Scheduler = schedule.New(shedlock.New(&n.link, shedlock.WithLogger(quiet)), options...)
	n.Observe(func(e schedule.Event) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.events = append(c.events, e)
	})
	for _, j := range jobs {
		n.add(j)
	}
	return n
}

func (c *cluster) start(jobs ...schedule.Job) *node { return c.node(jobs).start() }

func (n *node) add(j schedule.Job) {
	c, task := n.c, j.Task
	c.Helper()
	if task == nil {
		task = taking(5 * ms)
	}
	j.Task = func(ctx context.Context) error {
		c.mu.Lock()
		c.runs = append(c.runs, run{n, j.Name, schedule.Tick(ctx).Sub(c.epoch), time.Since(c.epoch)})
		c.mu.Unlock()
		return task(ctx)
	}
	if err := n.Add(j); err != nil {
		c.Fatal(err)
	}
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
	n.c.Cleanup(func() { _ = n.stop() })
	synctest.Wait()
	return n
}

// kill is a crash as the store sees it: no further call arrives.
func (n *node) kill() {
	n.link.set(broken)
	go func() { _ = n.stop() }()
}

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

type fault int32

const (
	healthy fault = iota
	// broken fails each call at once.
	broken
	// silent never answers a call, even after it heals.
	silent
	// dropsReply lets one claim land, loses its reply and is then broken.
	dropsReply
	// slow answers after a second.
	slow
)

// A link is the store with faults, and with what traits say it lacks.
type link struct {
	*memory.Provider
	traits shedlock.Traits
	fault  atomic.Int32
	claims atomic.Int32
}

type linkError struct{}

func (linkError) Error() string { return "the link is down" }

func (l *link) set(f fault) { l.fault.Store(int32(f)) }

func (l *link) pass(ctx context.Context) error {
	switch fault(l.fault.Load()) {
	case broken:
		return shedlock.Transient(linkError{})
	case silent:
		<-ctx.Done()
		return ctx.Err()
	case slow:
		time.Sleep(second)
	}
	return nil
}

// round is what a store that counts whole seconds makes of d.
func (l *link) round(d time.Duration) time.Duration {
	if l.traits.Slack == 0 {
		return d
	}
	return (d + second - 1).Truncate(second)
}

func (l *link) Traits() shedlock.Traits { return l.traits }

func (l *link) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	l.claims.Add(1)
	if err := l.pass(ctx); err != nil {
		return shedlock.Answer{}, err
	}
	a, err := l.Provider.Acquire(ctx, c)
	if l.fault.CompareAndSwap(int32(dropsReply), int32(broken)) {
		return shedlock.Answer{}, shedlock.Transient(linkError{})
	}
	if l.traits.Slack > 0 {
		a.Left = 0
	}
	return a, err
}

func (l *link) Extend(ctx context.Context, e shedlock.Extension) error {
	if err := l.pass(ctx); err != nil {
		return err
	}
	return l.Provider.Extend(ctx, e)
}

func (l *link) Release(ctx context.Context, r shedlock.Release) error {
	if err := l.pass(ctx); err != nil {
		return err
	}
	r.Hold = l.round(r.Hold)
	return l.Provider.Release(ctx, r)
}

func (l *link) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	if err := l.pass(ctx); err != nil {
		return shedlock.Record{}, err
	}
	r, err := l.Provider.Inspect(ctx, name)
	if l.traits.Slack > 0 {
		r.Left = r.Left.Truncate(second)
	}
	if l.traits.NoClock {
		r.Now = time.Time{}
	}
	return r, err
}
