package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
)

func newPrune(store *storeFlag) *cobra.Command {
	var c shedlock.PruneConfig
	cmd := &cobra.Command{
		Use:   "prune --older-than DURATION",
		Short: "Delete the records of locks that are no longer used",
		Long: `Prune deletes the records of locks that are free, are not paused and were last
used at least that long ago, and prints their names. It leaves SQL rows that Java
may use.

A job's history and last tick go with its record, so choose an age above the
longest time between two ticks of any job.`,
		Example: `  shedlock prune --older-than 400d --dry-run
  shedlock prune --older-than 7d --prefix order-`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if c.OlderThan == 0 {
				return usagef("say how long a lock must have been unused, as in --older-than 90d")
			}
			return store.with(cmd.Context(), func(exec *shedlock.Executor) error {
				count := 0
				for r, err := range exec.Prune(cmd.Context(), c) {
					if err == nil {
						_, err = fmt.Fprintln(stdout, escape(r.Name, ""))
					}
					if err != nil {
						return inFlagTerms(err)
					}
					count++
				}
				if c.DryRun {
					fmt.Fprintf(stderr, "Records that would be deleted: %d.\n", count)
				} else {
					fmt.Fprintf(stderr, "Records deleted: %d.\n", count)
				}
				return nil
			})
		},
	}
	f := cmd.Flags()
	f.Var(duration{&c.OlderThan, true}, "older-than", "how long a lock must have been unused (required)")
	f.StringVar(&c.Prefix, "prefix", "", "only names that start with this `text`")
	f.BoolVar(&c.DryRun, "dry-run", false, "print the names, and delete nothing")
	return cmd
}
