// Package runner turns the jobs of a jobs file into the scheduler's tasks: it
// runs their commands, labels their output and runs their hooks.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/jobsfile"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/schedule"
)

var errAborted = fmt.Errorf("%w by a signal", shedlock.ErrInterrupted)

// A Config says where a [Runner] sends what it has to say.
type Config struct {
	// Log hears of hooks and of processes that had to be ended. Its handler also
	// gets the lines of "output: log", whatever its level.
	Log *slog.Logger
	// Output is for the jobs that do not choose one.
	Output jobsfile.Output
	// Stdout and Stderr get the raw output that a hook needs a copy of. They must
	// be safe for concurrent use, and not block for long.
	Stdout, Stderr io.Writer
	// Mask removes passwords from an error's text.
	Mask func(string) string
}

// A Runner runs commands and hooks. It is safe for concurrent use.
type Runner struct {
	config Config
	// aborted ends all commands, and hooksStopped all hooks.
	aborted, hooksStopped context.Context
	abort, stopHooks      context.CancelCauseFunc
	hooks                 sync.WaitGroup

	mu sync.Mutex
	// jobs are those of the latest call to Schedule.
	jobs map[string]*jobsfile.Job
	// endings has each job's runs whose hook may still come, oldest first.
	endings map[string][]ending
	// hooksRunning counts the hooks of each job.
	hooksRunning map[hookKey]int
	// grace is the longest that any command has been given.
	grace time.Duration
}

// New returns a Runner. Its hooks run once [Runner.Observe] observes a scheduler.
func New(config Config) *Runner {
	r := &Runner{config: config, endings: make(map[string][]ending), hooksRunning: make(map[hookKey]int)}
	r.aborted, r.abort = context.WithCancelCause(context.Background())
	r.hooksStopped, r.stopHooks = context.WithCancelCause(r.aborted)
	return r
}

// Schedule makes jobs the jobs of s, and their hooks the ones to run. If s
// refuses them, nothing changes.
func (r *Runner) Schedule(s *schedule.Scheduler, jobs []*jobsfile.Job) error {
	specs, named := make([]schedule.Job, len(jobs)), make(map[string]*jobsfile.Job, len(jobs))
	var grace time.Duration
	for i, j := range jobs {
		specs[i], named[j.Name], grace = j.Job, j, max(grace, j.Command.Grace)
		specs[i].Task = func(ctx context.Context) error { return r.run(ctx, j) }
	}
	// A new job can have something to report as soon as s knows it.
	previous := r.swapJobs(named, grace)
	err := s.Replace(specs)
	if err != nil {
		r.swapJobs(previous, 0)
	}
	return err
}

func (r *Runner) swapJobs(jobs map[string]*jobsfile.Job, grace time.Duration) (previous map[string]*jobsfile.Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	previous, r.jobs, r.grace = r.jobs, jobs, max(r.grace, grace)
	return previous
}

// Grace returns the longest time from TERM to KILL of any job so far.
func (r *Runner) Grace() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.grace
}

// Abort ends the commands and hooks that run, and lets no more start.
func (r *Runner) Abort() { r.abort(errAborted) }

func (r *Runner) run(ctx context.Context, j *jobsfile.Job) error {
	task, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.aborted, func() { cancel(errAborted) })()

	end := ending{job: j, tick: schedule.Tick(ctx), attempt: schedule.Attempt(ctx)}
	if j.OnFailure.Given() || j.OnSuccess.Given() {
		end.output = new(tail)
		defer r.remember(end)
	}
	err := r.runCommand(task, j.Command, end, slog.String("job", j.Name))
	// A signal and a lost lock have causes of their own; the scheduler only cancels.
	if errors.Is(err, process.ErrCutShort) && errors.Is(context.Cause(task), context.Canceled) {
		return fmt.Errorf("%w; raise shutdown_grace to let it finish", err)
	}
	return err
}

// runCommand runs c for the run that e describes, and copies its output to
// e.output unless that is nil.
func (r *Runner) runCommand(ctx context.Context, c process.Command, e ending, labels ...slog.Attr) error {
	// The scheduler gives each tick in its job's zone.
	c.Log, c.Zone = r.config.Log, e.tick.Location()
	if cmp.Or(e.job.Output, r.config.Output) == jobsfile.OutputLog {
		stdout, stderr := newLineLogger(c.Log, "stdout", labels), newLineLogger(c.Log, "stderr", labels)
		defer stderr.flush()
		defer stdout.flush()
		c.Stdout, c.Stderr = stdout, stderr
	}
	if e.output != nil {
		c.Stdout = io.MultiWriter(e.output, cmp.Or(c.Stdout, r.config.Stdout))
		c.Stderr = io.MultiWriter(e.output, cmp.Or(c.Stderr, r.config.Stderr))
	}
	return c.Run(ctx, e.tick, e.attempt)
}
