package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/wallclock"
)

const (
	// defaultGrace leaves time to release within the 30 s that Kubernetes gives.
	defaultGrace = 20 * time.Second
	// stopWait is the least time that cancelled tasks get to return.
	stopWait = 30 * time.Second
)

var errShutdown = fmt.Errorf("schedule: the grace period of the shutdown is over: %w", context.Canceled)

// A Scheduler runs jobs. Its methods are safe for concurrent use, also from
// tasks and observers. A job that waits for its time costs no goroutine.
type Scheduler struct {
	exec      *shedlock.Executor
	log       *slog.Logger
	grace     time.Duration
	badOption error
	// places has an element for each job at work. It is nil if there is no limit.
	places    chan struct{}
	observers atomic.Pointer[[]func(Event)]
	clock     clock
	// changed tells the loop that the queue has a new head.
	changed chan struct{}

	// Run sets these before it starts any work. The end of live stops new tries,
	// and the end of tasks cancels runs.
	live, tasks context.Context
	work        sync.WaitGroup
	started     atomic.Bool

	mu    sync.Mutex
	jobs  map[string]*job
	queue queue
	// lockUsers gives the job that each lock of an overlapping job belongs to.
	lockUsers map[string]string
}

// An Option configures a [Scheduler]. One with a bad value makes Add and Run
// fail with [shedlock.ErrConfig].
type Option func(*Scheduler)

// WithMaxConcurrent limits how many jobs run at once on this node; zero, the
// default, sets no limit. A node at its limit claims nothing, so that another
// can run the tick, and tries when it has room if the tick is still current.
func WithMaxConcurrent(n int) Option {
	return func(s *Scheduler) {
		if s.places = nil; n > 0 {
			s.places = make(chan struct{}, n)
		} else if n < 0 {
			s.badOption = invalid(fmt.Errorf("the limit on jobs that run at once (%d) is negative", n))
		}
	}
}

// WithGrace sets how long a shutdown lets runs go on before it cancels them.
// The default is 20 seconds.
func WithGrace(d time.Duration) Option {
	return func(s *Scheduler) {
		if s.grace = d; d < 0 {
			s.badOption = invalid(fmt.Errorf("the grace period (%v) is negative", d))
		}
	}
}

// WithLogger sets the logger; the default is [slog.Default]. Failed runs are
// errors, missed ticks and a wrong clock are warnings, a tick that is passed
// over is information, and all else is at debug level. The executor logs the
// store's errors.
func WithLogger(l *slog.Logger) Option {
	return func(s *Scheduler) { s.log = l }
}

// New returns a Scheduler that takes its locks through exec, which must not be nil.
func New(exec *shedlock.Executor, options ...Option) *Scheduler {
	if exec == nil {
		panic("schedule: New with a nil Executor")
	}
	s := &Scheduler{
		exec: exec, grace: defaultGrace, changed: make(chan struct{}, 1),
		jobs: make(map[string]*job), lockUsers: make(map[string]string),
	}
	s.observers.Store(new([]func(Event)))
	for _, option := range options {
		option(s)
	}
	return s
}

func (s *Scheduler) logger() *slog.Logger { return cmp.Or(s.log, slog.Default()) }

// Add registers a job, before or while the scheduler runs. It does not touch
// the store. An error wraps [shedlock.ErrConfig].
func (s *Scheduler) Add(spec Job) error {
	j, err := newJob(s.exec, spec)
	if err = cmp.Or(s.badOption, err); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	names := []string{j.Name}
	if j.Overlap > 1 && !j.Local {
		names = j.locks()
	}
	for _, name := range names {
		if user, slot := s.lockUsers[name]; slot || s.jobs[name] != nil {
			return invalid(fmt.Errorf("job %q: the name %q is taken by job %q; choose another", j.Name, name, cmp.Or(user, name)))
		}
	}
	for _, name := range names[1:] {
		s.lockUsers[name] = j.Name
	}
	s.jobs[j.Name] = j
	s.planFirst(j, s.clock.now())
	return nil
}

// Remove drops a job from this node and reports whether it was there. A run
// that is in progress, or whose claim is with the store, goes on to its end.
func (s *Scheduler) Remove(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[name]
	if j == nil {
		return false
	}
	delete(s.jobs, name)
	for _, lock := range j.locks() {
		delete(s.lockUsers, lock)
	}
	s.queue.remove(j)
	close(j.removed)
	return true
}

// A Status is what one node knows of a job.
type Status struct {
	// Name is the job's name.
	Name string
	// Schedule describes when it runs, such as "0 0 6 * * * (UTC)" or "every 10s".
	Schedule string
	// Locks names the locks that it uses, for [shedlock.Executor.Inspect]: none
	// for a local job, and several for one that overlaps.
	Locks []string
	// Next is the next tick or, for a fixed delay, the next try. It is zero while
	// that depends on a run in progress.
	Next time.Time
	// LastRun is when this node last started the job, or zero.
	LastRun time.Time
	// LastErr is the error of the run that last ended on this node.
	LastErr error
	// Running is how many runs are in progress on this node.
	Running int
}

// Jobs lists the jobs in the order of their names.
func (s *Scheduler) Jobs() []Status {
	s.mu.Lock()
	jobs := slices.Collect(maps.Values(s.jobs))
	s.mu.Unlock()
	list := make([]Status, len(jobs))
	for i, j := range jobs {
		list[i] = s.status(j)
	}
	slices.SortFunc(list, func(a, b Status) int { return strings.Compare(a.Name, b.Name) })
	return list
}

func (s *Scheduler) status(j *job) Status {
	st := Status{Name: j.Name, Schedule: j.describe(), Locks: j.locks()}
	s.mu.Lock()
	defer s.mu.Unlock()
	st.LastRun, st.LastErr, st.Running = j.lastRun, j.lastErr, j.running
	if j.index >= 0 {
		st.Next = j.tick
	}
	return st
}

// Run runs the jobs until ctx ends, and then shuts down: it claims no further
// tick, lets runs go on for the grace period, cancels them, and returns nil once
// they have ended and released their locks. Tasks get ctx's values.
//
// If a task has not returned 30 seconds after it was cancelled, or a second
// grace period if that is longer, Run returns an error and leaves it its lock.
// A Scheduler runs once.
func (s *Scheduler) Run(ctx context.Context) error {
	if s.badOption != nil {
		return s.badOption
	}
	if s.started.Swap(true) {
		return errors.New("schedule: Run was called before; make a new Scheduler")
	}
	tasks, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	s.live, s.tasks = ctx, tasks
	s.clock.wall.Store(wallclock.From(ctx))
	s.loop()

	drained := make(chan struct{})
	go func() {
		s.work.Wait()
		close(drained)
	}()
	if wallclock.Wait(drained, s.grace) {
		return nil
	}
	cancel(errShutdown)
	if wallclock.Wait(drained, max(s.grace, stopWait)) {
		return nil
	}
	var stuck []string
	for _, j := range s.Jobs() {
		if j.Running > 0 {
			stuck = append(stuck, j.Name)
		}
	}
	return fmt.Errorf("schedule: cancelled tasks have not returned and keep their locks; make them heed their context: %q", stuck)
}
