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
		Short: "Print the SQL that creates the lock table",
		Long: `Schema prints the statement that creates the lock table on mysql, mariadb,
postgres or sqlite. You need it only where the store's user may not create tables.`,
		Example: `  shedlock schema postgres | psql app
  shedlock schema mysql --table ops.locks`,
		Args:      oneArg("the dialect: mysql, mariadb, postgres or sqlite"),
		ValidArgs: []cobra.Completion{"mysql", "mariadb", "postgres", "sqlite"},
		RunE: func(_ *cobra.Command, args []string) error {
			ddl, err := jdbc.Schema(args[0], jdbc.WithTable(table))
			if err != nil {
				return codedError{err, exitUsage}
			}
			_, err = fmt.Fprintln(stdout, ddl)
			return err
		},
	}
	cmd.Flags().StringVar(&table, "table", "shedlock", "the table's `name`, which may have a schema")
	return cmd
}
