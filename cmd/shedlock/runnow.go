package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
	"github.com/shedlock-go/shedlock/schedule"
)

func newRunNow(store *storeFlag) *cobra.Command {
	var tick time.Time
	cmd := &cobra.Command{
		Use:   "run-now FILE NAME",
		Short: "Run one job of a YAML file here and now",
		Long: `Run-now runs one job of a jobs file here, in the foreground and under its lock,
for its latest tick or that of --tick. It runs whether or not that tick is done,
does not move the last tick, and is recorded as manual. If it succeeds, that tick
has no further retries.

If the job is running or paused, nothing runs and the exit code is 1. Otherwise
the exit code is as under "shedlock run".`,
		Example: `  shedlock run-now jobs.yaml billing
  shedlock run-now jobs.yaml billing --tick 2027-01-01T02:00:00Z`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf("run-now takes two arguments, the jobs file and a job's name, and got %d", len(args))
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions([]cobra.Completion{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, path, name := process.Interruptible(cmd.Context()), args[0], args[1]
			return withJob(ctx, store, path, name, func(s *schedule.Scheduler) error {
				err := s.RunNow(ctx, name, tick)
				if errors.Is(err, process.ErrCutShort) {
					return err
				}
				return interrupted(ctx, inFlagTerms(refusedByHand(err)))
			})
		},
	}
	cmd.Flags().Var(instant{&tick}, "tick", "run for this RFC 3339 time (default the latest tick)")
	return cmd
}

// refusedByHand says why a run by hand was refused. It leaves other errors alone.
func refusedByHand(err error) error {
	refusal, ok := errors.AsType[*shedlock.Refusal](err)
	switch {
	case !ok:
		return err
	case refusal.Paused:
		return fmt.Errorf(`%q is paused, so nothing was run; "shedlock unlock" ends the pause`, refusal.Name)
	}
	return fmt.Errorf(`%q is running, or its lock is still held, so nothing was run; "shedlock list" shows by whom`, refusal.Name)
}
