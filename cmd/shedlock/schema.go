package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shedlock-go/shedlock/jdbc"
)

func newSchema() *cobra.Command {
	var table string
	cmd := &cobra.Command{
		Use:   "schema DIALECT",
		Short: "Print the SQL that creates the tables",
		Long: `Schema prints the statements that create the table of locks and the table of
run records on mysql, mariadb, postgres or sqlite. You need it only where the
store's user may not create tables.`,
		Example: `  shedlock schema postgres | psql app
  shedlock schema mysql --table ops.locks`,
		Args:      oneArg("the dialect: mysql, mariadb, postgres or sqlite"),
		ValidArgs: []cobra.Completion{"mysql", "mariadb", "postgres", "sqlite"},
		RunE: func(_ *cobra.Command, args []string) error {
			locks, err := jdbc.Schema(args[0], jdbc.WithTable(table))
			if err != nil {
				return codedError{err, exitUsage}
			}
			runs, err := jdbc.RunsSchema(args[0], jdbc.WithTable(table))
			if err != nil {
				runs = "-- Run records cannot be kept: " + err.Error()
			}
			_, err = fmt.Fprintf(stdout, "%s%s\n\n%s\n", jdbc.JavaNote, locks, runs)
			return err
		},
	}
	cmd.Flags().StringVar(&table, "table", "shedlock", "the table's `name`, which may have a schema")
	return cmd
}
