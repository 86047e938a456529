package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/zones"
	"github.com/shedlock-go/shedlock/schedule"
)

func newNext() *cobra.Command {
	var zone string
	var from time.Time
	var count int
	cmd := &cobra.Command{
		Use:   "next EXPR",
		Short: "Print the next ticks of a schedule",
		Long: `Next prints the coming ticks of a cron expression or a period, one RFC 3339 time
a line. Six fields are Spring's dialect, with seconds first; five are crontab's,
and seven Quartz's. A period's ticks are its multiples since the Unix epoch.`,
		Example: `  shedlock next '0 0 9 * * MON-FRI' --zone Europe/Berlin
  shedlock next '0 30 2 L * ?' --from 2030-01-01T00:00:00Z --count 12
  shedlock next 90m`,
		Args: oneArg("the expression in quotes"),
		RunE: func(_ *cobra.Command, args []string) error {
			trigger, err := parseTrigger(args[0], zone)
			if err != nil {
				return inFlagTerms(err)
			}
			if count < 1 {
				return usagef("--count must be at least 1")
			}
			for t := cmp.Or(from, time.Now()); count > 0 && err == nil; count-- {
				switch t = trigger.Next(t); {
				case t.IsZero():
					fmt.Fprintf(stderr, "There are no ticks: %q switches a job off.\n", schedule.Disabled)
					return nil
				case t.Year() > 9999:
					return errors.New("RFC 3339 ends with the year 9999")
				}
				_, err = fmt.Fprintln(stdout, t.Format(time.RFC3339Nano))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&zone, "zone", "", "the expression's time `zone` (default UTC)")
	cmd.Flags().Var(instant{&from}, "from", "start after this RFC 3339 `time` (default now)")
	cmd.Flags().IntVar(&count, "count", 5, "how many ticks to print")
	return cmd
}

// parseTrigger reads a cron expression or a period. Its errors are of usage.
func parseTrigger(expr, zoneName string) (schedule.Trigger, error) {
	zone, err := zones.Load(zoneName)
	if err != nil {
		return nil, codedError{err, exitUsage}
	}
	period, err := shedlock.ParseDuration(expr)
	switch {
	case err != nil && (len(strings.Fields(expr)) > 2 || strings.ContainsAny(expr, "@*") || strings.TrimSpace(expr) == schedule.Disabled):
		return schedule.Cron(expr, zone)
	case err != nil:
		return nil, codedError{err, exitUsage}
	case zone != time.UTC:
		return nil, usagef("a period counts from the Unix epoch and has no zone; for local time use a cron expression, such as @daily")
	}
	return schedule.FixedRate(period)
}
