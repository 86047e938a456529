package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/memory"
)

// openTimeout is how long a store that is down is tried without --wait, as by
// the other commands.
const openTimeout = 10 * time.Second

type runOptions struct {
	store    *storeFlag
	command  process.Command
	skipCode uint8
}

func newRun(store *storeFlag) *cobra.Command {
	o := runOptions{store: store, command: process.Command{Grace: process.DefaultGrace, Attached: true}}
	lock := &o.command.Lock
	var oncePer, zone string
	cmd := &cobra.Command{
		Use:   "run --name NAME [flags] -- COMMAND [ARG...]",
		Short: "Run a command if its lock is free",
		Long: `Run takes the lock, runs the command and releases the lock. If the lock is held,
or the tick of --once-per is done, it skips the command and says nothing.

With neither --at-most-for nor --keep-alive, the lock is a one-minute lease that
is renewed for up to 24 hours. Before the lock ends, the command and all that it
started get TERM and then KILL.

The command gets SHEDLOCK_NAME, SHEDLOCK_TOKEN and SHEDLOCK_TICK.

The exit code is the command's: 128+n for signal n, 127 if it was not found and
126 if it could not start. Otherwise it is 0 for a skip, 64 for wrong usage, 69
if the store failed and 75 if the lock was lost.`,
		Example: `  # From the same crontab on many hosts, once an hour:
  shedlock run --name report --once-per 1h -- ./report.sh

  # Beside Java's @SchedulerLock:
  shedlock run --name myTask1 --at-least-for PT30S --at-most-for PT20M -- ./job

  # One at a time, each in its turn:
  shedlock run --name migrate --wait 10m --skip-exit-code 1 -- ./migrate up`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			switch script := cmd.Flags().Changed("command"); {
			case script && len(args) > 0:
				return fmt.Errorf("-c takes the whole command as one string, so put it in quotes; %q is left over", args[0])
			case script && strings.TrimSpace(o.command.Script) == "":
				return errors.New("the command after -c is empty")
			case !script && len(args) == 0:
				return errors.New("no command is given; put it after --")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("once-per") {
				trigger, err := parseOncePer(oncePer, zone)
				if err != nil {
					return err
				}
				if lock.Tick = tickToServe(trigger, time.Now()); lock.Tick.IsZero() {
					return quietExit(o.skipCode)
				}
				o.command.Zone = lock.Tick.Location()
			} else if zone != "" {
				return usagef("--zone goes with a cron expression in --once-per")
			}
			o.command.Args = args
			return o.run(cmd.Context())
		},
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.SortFlags = false
	f.StringVar(&lock.Name, "name", "", "the lock's `name` (required)")
	f.StringVarP(&o.command.Script, "command", "c", "", "run this `line` in the shell, redirections and && included")
	f.Var(duration{&lock.AtMostFor, true}, "at-most-for", "end the lock, and the command, after this long")
	f.Var(duration{value: &lock.AtLeastFor}, "at-least-for", "keep others out for this long, even if the command ends sooner")
	f.Var(duration{&lock.KeepAlive, true}, "keep-alive", "renew a lease of this length, so that a dead node frees the lock within it")
	f.Var(duration{value: &lock.Wait}, "wait", "try for this long while the lock is held or the store is down")
	f.StringVar(&oncePer, "once-per", "", "run once for each tick of this `schedule`, a duration or a cron expression")
	f.StringVar(&zone, "zone", "", "the time `zone` of the cron expression (default UTC)")
	f.Var(duration{value: &o.command.Grace}, "grace", "the time from TERM to KILL; before a lock's end, at most a fifth of its lease")
	f.Uint8Var(&o.skipCode, "skip-exit-code", 0, "exit with this `code` on a skip")
	return cmd
}

func (o *runOptions) run(ctx context.Context) error {
	c := &o.command
	// Wrong usage must not pass for an outage, nor wait for one to end.
	if err := shedlock.New(memory.New()).Validate(c.Lock); err != nil {
		return inFlagTerms(err)
	}
	if err := c.Check(); err != nil {
		return err
	}
	ctx = process.Interruptible(ctx)
	select {
	case <-time.After(time.Until(c.Lock.Tick)):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	store, err := o.open(ctx)
	if err != nil {
		return interrupted(ctx, err)
	}
	defer store.Close()

	c.Log = newLogger(false, slog.LevelWarn)
	exec := shedlock.New(store, shedlock.WithLogger(slog.New(slog.DiscardHandler)), shedlock.WithObserver(o.warn))
	ran, err := exec.Run(ctx, c.Lock, func(ctx context.Context) error {
		keepNoIdleConnections(store)
		return c.Run(ctx, c.Lock.Tick, 1)
	})
	switch {
	case errors.Is(err, process.ErrCutShort) && !errors.Is(err, shedlock.ErrLost):
		return o.afterSignal(err)
	case ran:
		return err
	case err == nil:
		return quietExit(o.skipCode)
	case errors.Is(err, shedlock.ErrConfig):
		return inFlagTerms(err)
	}
	return interrupted(ctx, err)
}

// open connects to the store. With --wait it tries for that long, and leaves what
// remains of the wait for the lock.
func (o *runOptions) open(ctx context.Context) (providers.Store, error) {
	wait := &o.command.Lock.Wait
	giveUp := time.Now().Add(*wait)
	ctx, cancel := context.WithTimeout(ctx, max(*wait, openTimeout))
	defer cancel()
	store, err := o.store.open(ctx, "")
	if *wait = max(0, time.Until(giveUp)); err == nil && *wait > 0 {
		keepNoIdleConnections(store)
	}
	return store, err
}

// keepNoIdleConnections has an SQL store connect anew for each call. A database
// allows few connections, and hundreds of these processes may be running or waiting.
func keepNoIdleConnections(store providers.Store) {
	if pool, ok := store.(interface{ SetMaxIdleConns(n int) }); ok {
		pool.SetMaxIdleConns(0)
	}
}

// afterSignal returns the result of a command that was passed a signal to end.
// Its exit code stands, as it would without this program in between. But a tick
// that was cut short must not pass for done, so 0 then becomes 128 plus the signal.
func (o *runOptions) afterSignal(err error) error {
	if exit, ok := errors.AsType[*process.ExitError](err); ok {
		return exit
	}
	if o.command.Lock.Tick.IsZero() {
		return nil
	}
	return err
}

// warn logs the failures that do not end the run: of a renewal or the release.
func (o *runOptions) warn(ctx context.Context, e shedlock.Event) context.Context {
	if e.Kind == shedlock.EventStoreError && e.Token != 0 {
		o.command.Log.Warn("the store failed", "lock", e.Name, "error", e.Err)
	}
	return ctx
}
