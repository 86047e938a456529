package schedule

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/runs"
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
	recorder  runs.Recorder
	log       logQueue
	grace     time.Duration
	badOption error
	// capacity has an element for each job at work. It is nil if there is no limit.
	capacity  chan struct{}
	observers atomic.Pointer[[]func(Event)]
	clock     clock
	// changed tells the loop that the queue has a new head.
	changed chan struct{}

	// Run sets these before it starts any work. The end of live stops new tries,
	// and the end of tasks cancels runs.
	live, tasks context.Context
	work        sync.WaitGroup
	started     atomic.Bool

	mu      sync.Mutex
	jobs    map[string]*job
	queue   queue
	names   nameOwners
	groups  map[runs.Time]*group
	listing listing
	// running is set from when the jobs are planned until the shutdown begins.
	running   bool
	reviews   reviewQueue
	handovers handovers
}

// An Option configures a [Scheduler]. One with a bad value makes Add and Run
// fail with [shedlock.ErrConfig].
type Option func(*Scheduler)

// WithMaxConcurrent limits how many jobs run at once on this node; zero, the
// default, sets no limit. A node at its limit claims nothing, so that another
// can run the tick, and tries when it has room if the tick is still current.
func WithMaxConcurrent(n int) Option {
	return func(s *Scheduler) {
		if s.capacity = nil; n > 0 {
			s.capacity = make(chan struct{}, n)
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

// WithLogger sets the logger; the default is [slog.Default]. Failed runs and
// ticks that are given up are errors. Interrupted runs, missed ticks and a wrong
// clock are warnings. A retry and a tick that is skipped are information, and
// all else is at debug level. The executor logs the store's errors.
//
// The scheduler logs from a goroutine of its own, so a logger that blocks delays
// no job and no shutdown.
func WithLogger(l *slog.Logger) Option {
	return func(s *Scheduler) { s.log.logger = l }
}

// New returns a Scheduler that takes its locks through exec, which must not be nil.
func New(exec *shedlock.Executor, options ...Option) *Scheduler {
	if exec == nil {
		panic("schedule: New with a nil Executor")
	}
	s := &Scheduler{
		exec: exec, recorder: runs.RecorderOf(exec), grace: defaultGrace, changed: make(chan struct{}, 1),
		jobs: make(map[string]*job), names: make(nameOwners),
		groups: make(map[runs.Time]*group), listing: listing{node: runs.Node{ID: rand.Uint32()}},
		handovers: handovers{awaited: make(map[*job]struct{}), announcing: make(chan struct{}, 1)},
	}
	s.observers.Store(new([]func(Event)))
	for _, option := range options {
		option(s)
	}
	return s
}

// Run runs the jobs until ctx ends, and then shuts down: it claims no further
// tick, lets runs go on for the grace period, cancels them, and returns nil once
// they have ended and released their locks. Tasks get ctx's values.
//
// A run that was cancelled counts as interrupted, whatever its task returned.
// If a task has not returned 30 seconds after it was cancelled, or a second
// grace period if that is longer, Run returns an error and leaves it its lock.
// It also returns an error, which wraps [shedlock.ErrConfig], if it finds at its
// start that a job has Retries and the store keeps no run records.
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
	defer s.log.flush()
	live, stop := context.WithCancel(ctx)
	defer stop()
	s.live, s.tasks = live, tasks
	s.clock.wall.Store(wallclock.From(ctx))

	probed := make(chan struct{})
	var unfit error
	s.work.Go(func() {
		defer close(probed)
		if unfit = s.probe(); unfit != nil {
			stop()
		}
	})
	s.loop(probed)
	s.stopWatching()
	if err := s.drain(cancel); err != nil {
		return err
	}
	return unfit
}

// probe finds out whether the store keeps run records, and returns an error if
// it does not and a job needs them. A store that is down shows nothing.
func (s *Scheduler) probe() error {
	var locks bool
	var retrying string
	s.mu.Lock()
	for name, j := range s.jobs {
		if locks = locks || !j.settings.Local; j.settings.Retries > 0 {
			retrying = name
		}
	}
	s.mu.Unlock()
	if !locks {
		return nil
	}
	if err := s.recorder.Probe(s.live); errors.Is(err, errors.ErrUnsupported) && retrying != "" {
		return badJob(retrying, needsRecords(err))
	}
	return nil
}

// drain waits for the work in progress, and cancels it after the grace period.
func (s *Scheduler) drain(cancel context.CancelCauseFunc) error {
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
