package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/crontab"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/jobsfile"
)

func newImport() *cobra.Command {
	var system bool
	cmd := &cobra.Command{
		Use:   "import CRONTAB",
		Short: "Print a jobs file that does what a crontab does",
		Long: `Import prints a jobs file for "shedlock schedule" that runs the crontab's commands
when and as Debian's cron would. Run it on the crontab's host, as its owner: the
time zone and the home directory come from there. A CRONTAB of - is standard input.

What cannot be carried over, such as @reboot, stays as a comment and is named on
standard error, and the exit code is 1. A bad line prints no file and exits with 64.`,
		Example: `  crontab -l | shedlock import - > jobs.yaml
  shedlock import --system /etc/cron.d/app > jobs.yaml`,
		Args:              oneArg("the crontab"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(_ *cobra.Command, args []string) error {
			result, err := convertCrontab(args[0], system)
			if err != nil {
				return codedError{err, exitUsage}
			}
			if _, err := io.WriteString(stdout, result.YAML); err != nil {
				return err
			}
			for _, warning := range result.Warnings {
				fmt.Fprintln(stderr, "shedlock: warning:", warning)
			}
			for _, dropped := range result.Dropped {
				fmt.Fprintln(stderr, "shedlock: not carried over:", dropped)
			}
			switch {
			case len(result.Dropped) > 0:
				return quietExit(exitFailure)
			case result.Jobs == 0:
				return fmt.Errorf("%s: the crontab has no jobs", args[0])
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&system, "system", false, "each line names a user, as in /etc/crontab and /etc/cron.d")
	return cmd
}

func convertCrontab(path string, system bool) (_ *crontab.Result, err error) {
	r := os.Stdin
	if path == "-" {
		path = "stdin"
	} else if r, err = os.Open(path); err != nil {
		return nil, err
	}
	defer r.Close()
	table, err := crontab.Parse(path, r, system)
	if err != nil {
		return nil, err
	}
	return table.Convert(crontab.ThisHost(), jobsfile.MaxBytes)
}
