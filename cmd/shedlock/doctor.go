package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
)

func newDoctor(store *storeFlag) *cobra.Command {
	var watch time.Duration
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that the store can keep locks safely",
		Long: `Doctor takes a real lock, named "shedlock-doctor", and checks the connection,
the clocks and the store's settings. It gives a remedy for each problem. It creates
no table.

On an SQL store that Java nodes share, --watch waits for one of them to take a
lock, and so measures whether the URL's timezone= is theirs.

It exits with 1 if locks do not work or may fail to exclude, with 69 if the store
cannot be opened, and with 0 if there are only warnings.`,
		Example: `  shedlock doctor --url redis://cache:6379
  shedlock doctor --watch 2m`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var findings []shedlock.Finding
			err := store.with(cmd.Context(), func(exec *shedlock.Executor) error {
				findings = exec.Doctor(cmd.Context())
				if watch > 0 {
					findings = append(findings, exec.Watch(cmd.Context(), watch)...)
				}
				return nil
			})
			code, _ := exitCode(err)
			switch {
			case code == exitUsage:
				return err
			case err != nil:
				findings = []shedlock.Finding{{
					Check: "connection", Severity: shedlock.Danger, Detail: err.Error(),
					Remedy: "Do what the error says; check the address, the credentials and that the server is up.",
				}}
			case slices.ContainsFunc(findings, func(f shedlock.Finding) bool { return f.Severity == shedlock.Danger }):
				code = exitFailure
			}
			if err := printFindings(stdout, findings); err != nil {
				return err
			}
			return quietExit(code)
		},
	}
	cmd.Flags().Var(duration{&watch, true}, "watch", "also watch this long for a Java node's write, to check the time zone")
	return cmd
}

func printFindings(w io.Writer, findings []shedlock.Finding) error {
	var t table
	for _, f := range findings {
		text := f.Detail
		if f.Remedy != "" {
			text = fmt.Sprintf("%s\nRemedy: %s", text, f.Remedy)
		}
		severity, check := string(f.Severity), f.Check
		for line := range strings.SplitSeq(mask(text), "\n") {
			t.add(severity, check, strings.ReplaceAll(line, "\t", "  "))
			severity, check = "", ""
		}
	}
	return t.flush(w)
}
