package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/jobsfile"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/runner"
	"github.com/shedlock-go/shedlock/schedule"
)

// A node is a scheduler whose tasks are the commands of a jobs file.
type node struct {
	exec      *shedlock.Executor
	scheduler *schedule.Scheduler
	runner    *runner.Runner
	// rawOut and rawErr carry the raw output that passes through this process.
	rawOut, rawErr *logQueue
}

// newNode returns a node with no jobs, whose commands a second interrupt ends.
func (o *scheduleOptions) newNode(exec *shedlock.Executor, schedulerLog *slog.Logger) *node {
	n := &node{exec: exec, rawOut: newLogQueue(os.Stdout), rawErr: newLogQueue(os.Stderr)}
	output := jobsfile.OutputRaw
	if o.json {
		output = jobsfile.OutputLog
	}
	n.runner = runner.New(runner.Config{Log: o.log, Output: output, Stdout: n.rawOut, Stderr: n.rawErr, Mask: mask})
	n.scheduler = schedule.New(exec, append(o.file.Options(), schedule.WithLogger(schedulerLog))...)
	n.scheduler.Observe(n.runner.Observe)
	go func() {
		<-process.Again()
		n.runner.Abort()
	}()
	return n
}

// enabledJobs returns the jobs to schedule, if this process can run each as its user.
func enabledJobs(file *jobsfile.File) (jobs []*jobsfile.Job, err error) {
	for _, j := range file.Jobs {
		if !j.Enabled {
			continue
		}
		if err := file.CheckUser(j); err != nil {
			return nil, err
		}
		jobs = append(jobs, j)
	}
	return jobs, nil
}

// apply replaces the node's jobs with the enabled ones of file, and returns how
// many those are. After an error nothing has changed.
func (n *node) apply(file *jobsfile.File) (int, error) {
	jobs, err := enabledJobs(file)
	if err != nil {
		return 0, err
	}
	if err := file.Check(n.exec); err != nil {
		return 0, err
	}
	return len(jobs), n.runner.Schedule(n.scheduler, jobs)
}

// outwait follows a shutdown that left tasks behind with err. It waits for
// commands whose grace period is longer than the scheduler's patience.
func (n *node) outwait(err error) error {
	for began := time.Now(); time.Since(began) < n.runner.Grace(); time.Sleep(100 * time.Millisecond) {
		if !slices.ContainsFunc(n.scheduler.Jobs(), func(j schedule.Status) bool { return j.Running > 0 }) {
			return nil
		}
	}
	return fmt.Errorf("some commands could not be killed: %w", err)
}

// finish gives hooks up to limit to end, and writes out what commands printed.
func (n *node) finish(limit time.Duration) {
	n.runner.Wait(limit)
	n.rawOut.flush()
	n.rawErr.flush()
}

// withJob opens the store of the jobs file at path, and calls use with a
// scheduler that does not run and has the named job, enabled or not. It then
// waits for the job's hook. ctx comes from [process.Interruptible].
func withJob(ctx context.Context, flag *storeFlag, path, name string, use func(*schedule.Scheduler) error) error {
	o := scheduleOptions{store: flag, path: path, log: newLogger(false, slog.LevelWarn)}
	if err := o.load(); err != nil {
		return err
	}
	i := slices.IndexFunc(o.file.Jobs, func(j *jobsfile.Job) bool { return j.Name == name })
	if i < 0 {
		return usagef("%s has no job named %.64q; \"shedlock schedule --check %[1]s\" lists its jobs", path, name)
	}
	if err := o.file.CheckUser(o.file.Jobs[i]); err != nil {
		return codedError{err, exitUsage}
	}
	store, err := o.open(ctx)
	if err != nil {
		return interrupted(ctx, err)
	}
	defer store.Close()
	// The caller gets the run's error, so neither of these logs it.
	quiet := slog.New(slog.DiscardHandler)
	n := o.newNode(shedlock.New(store, shedlock.WithLogger(quiet)), quiet)
	if err := n.runner.Schedule(n.scheduler, o.file.Jobs[i:i+1]); err != nil {
		return codedError{o.file.Reword(err), exitUsage}
	}
	defer n.finish(o.file.Jobs[i].HookTimeout)
	return use(n.scheduler)
}
