package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock"
)

func newDoctor(store *storeFlag) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check that the store can keep locks safely",
		Long: `Doctor takes a real lock, named "shedlock-doctor", and checks the connection,
the clocks and the store's settings. It gives a remedy for each problem.

It exits with 1 if locks do not work or may fail to exclude, with 69 if the store
cannot be opened, and with 0 if there are only warnings.`,
		Example: "  shedlock doctor --url redis://cache:6379",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var findings []shedlock.Finding
			err := store.with(cmd.Context(), func(exec *shedlock.Executor) error {
				findings = exec.Doctor(cmd.Context())
				return nil
			})
			code, _ := exitCode(err)
			switch {
			case code == exitUsage:
				return err
			case err != nil:
				findings = []shedlock.Finding{{
					Check: "connection", Severity: shedlock.Danger, Detail: message(err),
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
