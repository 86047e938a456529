package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
)

func newPause(store *storeFlag) *cobra.Command {
	var c shedlock.PauseConfig
	cmd := &cobra.Command{
		Use:   "pause NAME",
		Short: "Keep a job from starting on any node",
		Long: `Pause keeps a job from starting on any node, Java's too, and then waits for any
run in progress. The pause lasts until "shedlock unlock", or for the time of
--for. Pausing a paused job changes when the pause ends.`,
		Example: `  shedlock pause report --for 2h
  shedlock pause billing --reason "the gateway is down"`,
		Args: oneArg("the lock's name"),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := process.Interruptible(cmd.Context())
			return interrupted(ctx, store.with(ctx, func(exec *shedlock.Executor) error { return pause(ctx, exec, args[0], c) }))
		},
	}
	cmd.Flags().Var(duration{&c.For, true}, "for", "how long the pause lasts (default until unlock)")
	cmd.Flags().StringVar(&c.Reason, "reason", "", "why, as `text` for list to show")
	return cmd
}

func pause(ctx context.Context, exec *shedlock.Executor, name string, c shedlock.PauseConfig) error {
	was, err := exec.Status(ctx, name)
	if err != nil {
		return err
	}
	if !known(was) {
		fmt.Fprintf(stderr, "Warning: the store has no record of %q; check the name.\n", name)
	}
	var accepted atomic.Bool
	running := was.Held && !was.Waiting && !was.Paused()
	if running {
		fmt.Fprintf(stderr, "Waiting: %q is held by %s.\n", name, holder(was.Record))
	}
	c.Accepted = func() {
		if accepted.Store(true); running {
			fmt.Fprintln(stderr, "The pause is accepted: no new run starts, even if this command is interrupted.")
		}
	}
	if err := exec.PauseWith(ctx, name, c); err != nil {
		if accepted.Load() {
			fmt.Fprintf(stderr, "%q stays paused, but a run may still be in progress.\n", name)
		} else if ctx.Err() != nil {
			fmt.Fprintf(stderr, "The pause of %q was withdrawn.\n", name)
		}
		return inFlagTerms(err)
	}
	end := "until it is unlocked"
	if c.For > 0 {
		end = fmt.Sprintf("for %v, until %s", c.For, stamp(time.Now().Add(c.For).Truncate(time.Second)))
	}
	_, err = fmt.Fprintf(stdout, "Paused %q %s.\n", name, end)
	return err
}

func newUnlock(store *storeFlag) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "unlock NAME",
		Short: "End a pause, or free a lock by force",
		Long: `Unlock ends a pause. Any other held lock needs --force, as its task may still be
running: another node can then start at once, while the holder learns of the
loss only when it next renews or releases the lock.

The last tick is remembered, unless a wrong clock put it far in the future.`,
		Example: `  shedlock unlock report
  shedlock unlock report --force`,
		Args: oneArg("the lock's name"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return store.with(cmd.Context(), func(exec *shedlock.Executor) error {
				name := args[0]
				was, err := exec.Unlock(cmd.Context(), name, force)
				switch {
				case errors.Is(err, shedlock.ErrHeld) && !force && !was.Paused() && was.Held:
					return fmt.Errorf("%q is held by %s; its task may still be running, so unlocking it needs --force", name, holder(was))
				case err != nil:
				case was.Paused():
					_, err = fmt.Fprintf(stdout, "Ended the pause of %q, set by %s.\n", name, holder(was))
				case was.Held:
					_, err = fmt.Fprintf(stdout, "Unlocked %q, which was held by %s.\n", name, holder(was))
				default:
					_, err = fmt.Fprintf(stdout, "%q is not held.\n", name)
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "free the lock even if a task may be running under it")
	return cmd
}
