package main

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/jobsfile"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
)

// hookGrace is how long hooks may go on once a shutdown has ended all jobs.
const hookGrace = 5 * time.Second

type scheduleOptions struct {
	store        *storeFlag
	path, listen string
	watch, json  bool
	showErrors   bool
	log          *slog.Logger

	// file is as it was at the start.
	file *jobsfile.File
	// url is the file's, unless a flag overrides it.
	url string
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
  defaults:
    on_failure: ./page-oncall.sh  # gets the end of the job's output
  jobs:
    - name: report
      cron: "0 0 6 * * MON-FRI"   # or fixed_rate: 10s, or fixed_delay: 10s
      zone: Asia/Shanghai
      at_most_for: 20m
      command: ./report.sh        # a string runs in the shell, a list as it is

Commands run as under "shedlock run". TERM, INT or HUP lets them finish for 20
seconds, or the file's shutdown_grace, and then ends them. A second signal ends
them without that wait. USR2 reloads the jobs. "shedlock import" makes a jobs
file from a crontab.`,
		Example: `  shedlock schedule --check jobs.yaml
  shedlock schedule --watch --listen 9090 --log-format json jobs.yaml`,
		Args:              oneArg("the jobs file"),
		ValidArgsFunction: cobra.FixedCompletions([]cobra.Completion{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if o.log, err = parseLogFlags(format, level); err != nil {
				return err
			}
			o.path, o.json = args[0], strings.EqualFold(format, "json")
			if check {
				return o.check(cmd.Context())
			}
			err = o.run(cmd.Context())
			if code, quiet := exitCode(err); !quiet && o.json {
				o.log.Error("shedlock: cannot go on", "error", err)
				return quietExit(code)
			}
			return err
		},
	}
	f := cmd.Flags()
	f.BoolVar(&check, "check", false, "check the file, and list its jobs with their next ticks; the store need not be up")
	f.BoolVar(&o.watch, "watch", false, "reload the jobs when the file changes")
	f.StringVar(&o.listen, "listen", "", "serve /metrics, /healthz and a status page at this `address`; a bare port is on loopback")
	f.BoolVar(&o.showErrors, "show-errors", false, "show the error text of runs on the status page")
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

// load reads the file, and tries its jobs on a store in memory, so that a fault
// in them neither passes for an outage nor waits for one to end.
func (o *scheduleOptions) load() (err error) {
	if o.file, err = jobsfile.Load(o.path); err == nil && !o.store.given() {
		o.url, err = o.file.URL()
	}
	if err == nil {
		err = o.file.Check(shedlock.New(memory.New()))
	}
	if err != nil {
		return codedError{err, exitUsage}
	}
	return nil
}

func (o *scheduleOptions) open(ctx context.Context) (providers.Store, error) {
	store, err := o.store.open(ctx, o.url)
	if errors.Is(err, shedlock.ErrConfig) && o.url != "" {
		err = codedError{o.file.BadURL(err), exitUsage}
	}
	return store, err
}

func (o *scheduleOptions) run(ctx context.Context) error {
	// An edit or a signal that comes during the start is not lost.
	reloads := watchReloads(ctx, o.path, o.watch)
	if err := o.load(); err != nil {
		return err
	}
	if _, err := enabledJobs(o.file); err != nil {
		return codedError{err, exitUsage}
	}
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

	n := o.newNode(shedlock.New(store, shedlock.WithLogger(o.log), shedlock.WithObserver(web.observer())), o.log)
	// At debug level the scheduler logs these itself.
	if !o.log.Enabled(ctx, slog.LevelDebug) {
		n.scheduler.Observe(o.logRun)
	}
	jobs, err := n.apply(o.file)
	if err != nil {
		return codedError{err, exitUsage}
	}
	web.serve(n.scheduler, n.exec, o.log, o.showErrors)
	go o.reloadOn(ctx, reloads, n, web)
	o.log.Info("schedule: running", "jobs", jobs)
	logStopping := sync.OnceFunc(func() { o.log.Info("schedule: stopping", "cause", context.Cause(ctx)) })
	context.AfterFunc(ctx, logStopping)
	if err = n.scheduler.Run(ctx); ctx.Err() != nil {
		logStopping() // An idle scheduler can return before the call above has run.
	}
	if errors.Is(err, shedlock.ErrConfig) {
		err = codedError{o.file.Reword(err), exitUsage}
	} else if err != nil {
		err = n.outwait(err)
	}
	if n.finish(hookGrace); err == nil {
		o.log.Info("schedule: stopped")
	}
	return err
}

func (o *scheduleOptions) logRun(e schedule.Event) {
	switch e.Kind {
	case schedule.EventStart:
		o.log.Info("schedule: start", "job", e.Job, "tick", e.Tick)
	case schedule.EventSuccess:
		o.log.Info("schedule: success", "job", e.Job, "tick", e.Tick, "elapsed", e.Elapsed)
	}
}
