package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/zones"
)

func newRun(store *storeFlag) *cobra.Command {
	w := wrapper{store: store, command: process.Command{Grace: process.DefaultGrace, Attached: true}}
	lock := &w.command.Lock
	var tick tickFlags
	cmd := &cobra.Command{
		Use:   "run --name NAME [flags] (-- COMMAND [ARG...] | -c LINE)",
		Short: "Run a command if its lock is free",
		Long: `Run takes the lock, runs the command and releases the lock. If the lock is held,
or the tick of --once-per is done, it skips the command and says nothing.

With neither --at-most-for nor --keep-alive, the lock is a one-minute lease that
is renewed for up to 24 hours. Before the lock ends, the command and all that it
started get TERM and then KILL.

A run with --once-per or --tick is recorded; see "shedlock history". The command
gets SHEDLOCK_NAME, SHEDLOCK_TOKEN, SHEDLOCK_TICK, SHEDLOCK_TICK_DATE and
SHEDLOCK_ATTEMPT.

The exit code is the command's: 128+n for signal n, 127 if it was not found and
126 if it could not start. Otherwise it is 0 for a skip, 64 for wrong usage, 69
if the store failed, and 75 if the lock was lost or the command left processes
behind. With --tick it is 1 if the job is running or paused.`,
		Example: `  # From the same crontab on many hosts, once an hour:
  shedlock run --name report --once-per 1h -- ./report.sh

  # A whole shell line, so that a host that skips does none of it:
  shedlock run --name backup --once-per 1d -c 'backup > log && notify'

  # Yesterday's report once more:
  shedlock run --name report --tick 2027-01-01T06:00:00Z -- ./report.sh

  # Beside Java's @SchedulerLock:
  shedlock run --name myTask1 --at-least-for PT30S --at-most-for PT20M -- ./job

  # One at a time, each in its turn:
  shedlock run --name migrate --wait 10m --skip-exit-code 1 -- ./migrate up`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			switch script := cmd.Flags().Changed("command"); {
			case script && len(args) > 0:
				return fmt.Errorf("-c takes the whole command as one string, so put it in quotes; %q is left over", args[0])
			case script && strings.TrimSpace(w.command.Script) == "":
				return errors.New("the command after -c is empty")
			case !script && len(args) == 0:
				return errors.New("no command is given; put it after --")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			off, err := tick.apply(&w, cmd.Flags().Changed("once-per"))
			switch {
			case err != nil:
				return err
			case off:
				return quietExit(w.skipCode)
			}
			w.command.Args = args
			return w.run(cmd.Context())
		},
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.SortFlags = false
	f.StringVar(&lock.Name, "name", "", "the lock's `name` (required)")
	f.StringVarP(&w.command.Script, "command", "c", "", "run this `line` in the shell, redirections and && included")
	f.Var(duration{&lock.AtMostFor, true}, "at-most-for", "end the lock, and the command, after this long")
	f.Var(duration{value: &lock.AtLeastFor}, "at-least-for", "keep others out for this long, even if the command ends sooner")
	f.Var(duration{&lock.KeepAlive, true}, "keep-alive", "renew a lease of this length, so that a dead node frees the lock within it")
	f.Var(duration{value: &lock.Wait}, "wait", "try for this long while the lock is held or the store is down")
	f.StringVar(&tick.oncePer, "once-per", "", "run once for each tick of this `schedule`, a duration or a cron expression")
	f.StringVar(&tick.zone, "zone", "", "the time `zone` of the cron expression (default UTC)")
	f.Uint16Var(&w.retries, "retries", 0, "with --once-per, let `N` later starts repeat a tick that failed or was interrupted")
	f.Var(instant{&tick.manual}, "tick", "run by hand for this RFC 3339 time, even if that tick is done")
	f.Var(duration{value: &w.command.Grace}, "grace", "the time from TERM to KILL; before a lock's end, at most a fifth of its lease")
	f.Uint8Var(&w.skipCode, "skip-exit-code", 0, "exit with this `code` on a skip")
	return cmd
}

// tickFlags are the flags of run that say which tick it serves.
type tickFlags struct {
	oncePer, zone string
	manual        time.Time
}

// apply gives w its tick and zone. It reports whether the schedule is switched off.
func (f *tickFlags) apply(w *wrapper, scheduled bool) (off bool, err error) {
	c := &w.command
	w.manual = !f.manual.IsZero()
	switch {
	case scheduled:
		trigger, err := parseOncePer(f.oncePer, f.zone)
		if err != nil {
			return false, err
		}
		tick := tickToServe(trigger, time.Now())
		c.Lock.Tick, c.Zone = cmp.Or(f.manual, tick), tick.Location()
		return c.Lock.Tick.IsZero(), nil
	case w.retries > 0:
		return false, usagef("--retries lets a later start repeat a tick, so it needs --once-per")
	case f.zone == "":
		c.Lock.Tick, c.Zone = f.manual, f.manual.Location()
	case !w.manual:
		return false, usagef("--zone goes with --tick, or with a cron expression in --once-per")
	default:
		c.Lock.Tick = f.manual
		if c.Zone, err = zones.Load(f.zone); err != nil {
			return false, codedError{err, exitUsage}
		}
	}
	return false, nil
}
