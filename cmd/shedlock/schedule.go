package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/jobsfile"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
)

type scheduleOptions struct {
	store  *storeFlag
	listen string
	file   *jobsfile.File
	// url is the file's, unless --url overrides it.
	url string
	log *slog.Logger
}

func newSchedule(store *storeFlag) *cobra.Command {
	o := scheduleOptions{store: store}
	var check bool
	var format, level string
	cmd := &cobra.Command{
		Use:   "schedule FILE",
		Short: "Run the jobs of a YAML file, each tick on one node",
		Long: `Schedule runs the jobs of a YAML file until it is stopped. Start it with the same
file on every node: there is no leader, and the store decides who runs a tick.

  url: ${SHEDLOCK_URL}
  jobs:
    - name: report
      cron: "0 0 6 * * MON-FRI"   # or fixed_rate: 10s, or fixed_delay: 10s
      zone: Asia/Shanghai
      at_most_for: 20m
      command: ./report.sh        # a string runs in the shell, a list as it is

Commands run as under "shedlock run", with no standard input. TERM, INT or HUP
lets them finish for 20 seconds, or the file's shutdown_grace, and then ends
them. A second signal ends them without that wait.`,
		Example: `  shedlock schedule --check jobs.yaml
  shedlock schedule --listen 9090 --log-format json jobs.yaml`,
		Args:              oneArg("the jobs file"),
		ValidArgsFunction: cobra.FixedCompletions([]cobra.Completion{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if o.log, err = parseLogFlags(format, level); err != nil {
				return err
			}
			trial, err := o.load(args[0])
			if err != nil {
				return codedError{err, exitUsage}
			}
			if check {
				return o.check(cmd.Context(), trial)
			}
			err = o.run(cmd.Context())
			if code, quiet := exitCode(err); !quiet && strings.EqualFold(format, "json") {
				o.log.Error("shedlock: cannot go on", "error", err)
				return quietExit(code)
			}
			return err
		},
	}
	f := cmd.Flags()
	f.BoolVar(&check, "check", false, "check the file and list its jobs; the store need not be up")
	f.StringVar(&o.listen, "listen", "", "serve /metrics, /healthz and a status page at this `address`; a bare port is on loopback")
	f.StringVar(&format, "log-format", "text", "log as text or json")
	f.StringVar(&level, "log-level", "info", "log from this level up: debug, info, warn or error")
	return cmd
}

func parseLogFlags(format, levelName string) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, usagef("--log-level must be debug, info, warn or error, not %q", levelName)
	}
	asJSON := strings.EqualFold(format, "json")
	if !asJSON && !strings.EqualFold(format, "text") {
		return nil, usagef("--log-format must be text or json, not %q", format)
	}
	return newLogger(asJSON, level), nil
}

// load reads the file, and tries its jobs on a scheduler that never runs, so
// that a fault in them neither passes for an outage nor waits for one to end.
func (o *scheduleOptions) load(path string) (trial *schedule.Scheduler, err error) {
	r, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if o.file, err = jobsfile.Read(path, r); err != nil {
		return nil, err
	}
	if !o.store.given() {
		if o.url, err = o.file.URL(); err != nil {
			return nil, err
		}
	}
	trial = schedule.New(shedlock.New(memory.New()), o.file.Options...)
	return trial, o.file.AddTo(trial, nil)
}

func (o *scheduleOptions) open(ctx context.Context) (providers.Store, error) {
	store, err := o.store.open(ctx, o.url)
	if errors.Is(err, shedlock.ErrConfig) && o.url != "" {
		err = codedError{o.file.BadURL(err), exitUsage}
	}
	return store, err
}

// check tries the form of the file's URL and prints the jobs of s.
func (o *scheduleOptions) check(ctx context.Context, s *schedule.Scheduler) error {
	if o.url != "" {
		// With a context that has ended, an opener reads the URL and then gives up.
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		store, err := o.open(ctx)
		if code, _ := exitCode(err); code == exitUsage {
			return err
		} else if err == nil {
			store.Close()
		}
	}
	var t table
	t.add("NAME", "SCHEDULE")
	for _, job := range s.Jobs() {
		t.add(job.Name, job.Schedule)
	}
	return t.flush(stdout)
}

func (o *scheduleOptions) run(ctx context.Context) error {
	ctx = process.Interruptible(ctx)
	web, err := listen(o.listen)
	if err != nil {
		return err
	}
	defer web.close()
	store, err := o.open(ctx)
	if err != nil {
		return interrupted(ctx, err)
	}
	defer store.Close()

	exec := shedlock.New(store, shedlock.WithLogger(o.log), shedlock.WithObserver(web.observer()))
	s := schedule.New(exec, append(o.file.Options, schedule.WithLogger(o.log))...)
	// At debug level the scheduler logs these itself.
	if !o.log.Enabled(ctx, slog.LevelDebug) {
		s.Observe(o.logRun)
	}
	if err := o.file.AddTo(s, o.task(ctx)); err != nil {
		return codedError{err, exitUsage}
	}
	web.serve(s, exec, o.log)
	o.log.Info("schedule: running", "jobs", len(o.file.Jobs))
	context.AfterFunc(ctx, func() { o.log.Info("schedule: stopping", "cause", context.Cause(ctx)) })
	if err := s.Run(ctx); err != nil && !o.outwait(s) {
		return fmt.Errorf("some commands could not be killed: %w", err)
	}
	o.log.Info("schedule: stopped")
	return nil
}

// task returns the jobs' task, which a second interrupt cancels.
func (o *scheduleOptions) task(ctx context.Context) func(context.Context, *process.Command) error {
	hurry, hasten := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		<-process.Again()
		hasten()
	}()
	return func(ctx context.Context, c *process.Command) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(hurry, cancel)()
		run := *c
		run.Log = o.log
		return run.Run(ctx, schedule.Tick(ctx), 1)
	}
}

// outwait waits for commands whose grace period is longer than the scheduler's
// patience, and reports whether all have ended.
func (o *scheduleOptions) outwait(s *schedule.Scheduler) bool {
	var grace time.Duration
	for _, j := range o.file.Jobs {
		grace = max(grace, j.Command.Grace)
	}
	for began := time.Now(); time.Since(began) < grace; time.Sleep(100 * time.Millisecond) {
		if !slices.ContainsFunc(s.Jobs(), func(j schedule.Status) bool { return j.Running > 0 }) {
			return true
		}
	}
	return false
}

func (o *scheduleOptions) logRun(e schedule.Event) {
	switch e.Kind {
	case schedule.EventStart:
		o.log.Info("schedule: start", "job", e.Job, "tick", e.Tick)
	case schedule.EventSuccess:
		o.log.Info("schedule: success", "job", e.Job, "tick", e.Tick, "elapsed", e.Elapsed)
	}
}
