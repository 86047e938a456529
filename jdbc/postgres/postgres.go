// Package postgres registers the schemes postgres and postgresql with
// providers.Open, and links the driver github.com/jackc/pgx/v5:
//
//	postgres://user:password@host:5432/db?table=shedlock&timezone=UTC
//
// The driver's parameters, such as sslmode, and the server's settings may
// follow. A pooler such as PgBouncer needs no parameter.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/shedlock-go/shedlock/jdbc/internal/sqlurl"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

func init() {
	providers.Register("postgres", open)
	providers.Register("postgresql", open)
}

const unknownSetting = "42704"

func open(ctx context.Context, u *url.URL) (providers.Store, error) {
	config, settings, err := parse(u)
	if err != nil {
		return nil, sqlurl.Invalid(err)
	}
	if !u.Query().Has("default_query_exec_mode") {
		err = adaptToPooler(ctx, config)
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == unknownSetting {
		return nil, storeurl.Invalid("unknown parameter in the URL: %w", refusal)
	} else if err != nil {
		return nil, err
	}
	// A ping would double the round trips of most calls; a call on a dead
	// connection is repeated anyway.
	never := func(context.Context, stdlib.ShouldPingParams) bool { return false }
	return settings.Open(ctx, sql.OpenDB(stdlib.GetConnector(*config, stdlib.OptionShouldPing(never))))
}

// adaptToPooler turns off prepared statements if a pooler may hand each
// statement to another session. A pooler greets with a process id of its own.
func adaptToPooler(ctx context.Context, config *pgx.ConnConfig) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var pid int64
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&pid); err != nil {
		return err
	}
	if pid != int64(conn.PgConn().PID()) {
		config.DefaultQueryExecMode = pgx.QueryExecModeExec
		return nil
	}
	// A plan that was made for a small table would go on scanning it as it grows.
	for _, setting := range []string{"enable_seqscan", "enable_bitmapscan", "jit"} {
		config.RuntimeParams[setting] = cmp.Or(config.RuntimeParams[setting], "off")
	}
	return nil
}
