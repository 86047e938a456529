package main

import (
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
	var zone, from string
	var count int
	cmd := &cobra.Command{
		Use:   "next EXPR",
		Short: "Print the next ticks of a schedule",
		Long: `Next prints the coming ticks of a cron expression or a period, one RFC 3339 time
a line. Six fields are Spring's dialect, with seconds first; five are crontab's.
A period's ticks are its multiples since the Unix epoch.`,
		Example: `  shedlock next '0 0 9 * * MON-FRI' --zone Europe/Berlin
  shedlock next '0 30 2 L * ?' --from 2030-01-01T00:00:00Z --count 12
  shedlock next 90m`,
		Args: oneArg("the expression in quotes"),
		RunE: func(cmd *cobra.Command, args []string) error {
			trigger, err := parseTrigger(args[0], zone)
			if err != nil {
				return codedError{err, exitUsage}
			}
			t := time.Now()
			if cmd.Flags().Changed("from") {
				if t, err = time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(from))); err != nil {
					return usagef("--from %q is not an RFC 3339 time, such as 2030-01-31T09:00:00Z", from)
				}
			}
			if count < 1 {
				return usagef("--count must be at least 1")
			}
			for ; count > 0 && err == nil; count-- {
				if t = trigger.Next(t); t.Year() > 9999 {
					return errors.New("RFC 3339 ends with the year 9999")
				}
				_, err = fmt.Fprintln(stdout, t.Format(time.RFC3339Nano))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&zone, "zone", "", "the expression's time `zone` (default UTC)")
	cmd.Flags().StringVar(&from, "from", "", "start after this RFC 3339 `time` (default now)")
	cmd.Flags().IntVar(&count, "count", 5, "how many ticks to print")
	return cmd
}

// parseTrigger reads a cron expression or a period.
func parseTrigger(expr, zoneName string) (schedule.Trigger, error) {
	zone, err := zones.Load(zoneName)
	if err != nil {
		return nil, err
	}
	period, err := shedlock.ParseDuration(expr)
	switch {
	case err != nil && (len(strings.Fields(expr)) > 2 || strings.ContainsAny(expr, "@*")):
		return schedule.Cron(expr, zone)
	case err != nil:
		return nil, err
	case zone != time.UTC:
		return nil, errors.New("a period counts from the Unix epoch and has no zone; for local time use a cron expression, such as @daily")
	}
	return schedule.FixedRate(period)
}
