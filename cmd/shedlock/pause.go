package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/process"
)

func newPause(store *storeFlag) *cobra.Command {
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "pause NAME --for DURATION",
		Short: "Keep a job from starting on any node",
		Long: `Pause keeps a job from starting on any node, Java's too. It waits for a run in
progress, takes the job's lock for the given time and exits. The pause ends by
itself, or with "shedlock unlock".`,
		Example: "  shedlock pause report --for 2h",
		Args:    oneArg("the lock's name"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if length == 0 {
				return usagef("say how long the pause lasts, as in --for 2h")
			}
			ctx, name := process.Interruptible(cmd.Context()), args[0]
			return interrupted(ctx, store.with(ctx, func(exec *shedlock.Executor) error {
				r, err := exec.Inspect(ctx, name)
				if err != nil {
					return err
				}
				if r.Held && !r.Paused() {
					fmt.Fprintf(stderr, "Waiting: %q is held by %s.\n", name, holder(r))
				}
				if err := exec.Pause(ctx, name, length); err != nil {
					return err
				}
				_, err = fmt.Fprintf(stdout, "Paused %q for %v, until %s.\n", name, length, stamp(time.Now().Add(length).Truncate(time.Second)))
				return err
			}))
		},
	}
	cmd.Flags().Var(duration{&length, true}, "for", "how long the pause lasts (required)")
	return cmd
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

// holder describes who holds a lock, as far as the store knows.
func holder(r shedlock.Record) string {
	who := "someone"
	if r.Owner != "" {
		who = fmt.Sprintf("%q", r.Owner)
	}
	if r.Left > 0 {
		who += fmt.Sprintf(" (%s left)", timeLeft(r.Left))
	}
	return who
}
