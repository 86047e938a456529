package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
)

func newHistory(store *storeFlag) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "history NAME",
		Short: "Show a job's latest runs and how they ended",
		Long: `History shows a job's latest runs on all nodes, newest first. Each is running,
succeeded, failed or interrupted. Times are in UTC.

Scheduled jobs are recorded, and so is "shedlock run" with --once-per or --tick.`,
		Example: `  shedlock history billing
  shedlock history billing --json | jq '.[] | select(.outcome != "succeeded")'`,
		Args: oneArg("the job's name"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return store.with(cmd.Context(), func(exec *shedlock.Executor) error {
				status, err := exec.Status(cmd.Context(), args[0])
				if err = cmp.Or(err, status.RunsErr); err != nil {
					return err
				}
				show := historyTable
				if asJSON {
					show = historyJSON
				}
				if err := show(stdout, status.Runs); err != nil || known(status) {
					return err
				}
				return fmt.Errorf(`the store has no record of a job %q; "shedlock list" shows the names that it has`, args[0])
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array")
	return cmd
}

func historyTable(w io.Writer, runs []shedlock.Run) error {
	var t table
	t.add("TICK", "ATTEMPT", "OUTCOME", "OWNER", "STARTED", "TOOK", "ERROR")
	for _, r := range runs {
		attempt, took := strconv.Itoa(r.Attempt), "-"
		if r.Manual {
			attempt = "manual"
		}
		if !r.Ended.IsZero() {
			took = roughly(r.Ended.Sub(r.Started))
		}
		t.add(stamp(r.Tick), attempt, string(r.Outcome), cmp.Or(r.Owner, "-"), stamp(r.Started.Truncate(time.Second)), took, cmp.Or(r.Error, "-"))
	}
	return t.flush(w)
}

// A listedRun is the JSON form of a run. A time that is not known is null.
type listedRun struct {
	Tick    *string `json:"tick"`
	Attempt int     `json:"attempt"`
	Owner   string  `json:"owner"`
	Started *string `json:"started"`
	Ended   *string `json:"ended"`
	Outcome string  `json:"outcome"`
	Error   string  `json:"error"`
	Manual  bool    `json:"manual"`
	GivenUp bool    `json:"given_up"`
}

func historyJSON(w io.Writer, runs []shedlock.Run) error {
	listed := make([]listedRun, len(runs))
	for i, r := range runs {
		listed[i] = listedRun{
			Tick: orNull(r.Tick), Attempt: r.Attempt, Owner: r.Owner, Started: orNull(r.Started), Ended: orNull(r.Ended),
			Outcome: string(r.Outcome), Error: r.Error, Manual: r.Manual, GivenUp: r.GivenUp,
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(listed)
}

// orNull returns nil for the zero time.
func orNull(t time.Time) *string {
	if t.IsZero() {
		return nil
	}
	return new(rfc3339(t))
}
