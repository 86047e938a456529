// Package postgres registers the schemes postgres and postgresql with
// providers.Open, and links the driver github.com/jackc/pgx/v5:
//
//	postgres://user:password@host:5432/db?table=shedlock&timezone=UTC
//
// The driver's parameters, such as sslmode, and the server's settings may
// follow. A pooler such as PgBouncer needs no parameter.
package postgres

import (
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
	// A pooler may hand each statement to another session, where it is not prepared.
	if !u.Query().Has("default_query_exec_mode") {
		config.DefaultQueryExecMode = pgx.QueryExecModeExec
	}
	// A ping would double the round trips of most calls; a call on a dead
	// connection is repeated anyway.
	never := func(context.Context, stdlib.ShouldPingParams) bool { return false }
	store, err := settings.Open(ctx, sql.OpenDB(stdlib.GetConnector(*config, stdlib.OptionShouldPing(never), stdlib.OptionAfterConnect(setUp))))
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == unknownSetting {
		err = storeurl.Invalid("unknown parameter in the URL: %w", refusal)
	}
	return store, err
}

// setUp makes the server end a wait for a locked table, even if this process has
// gone by then, and find a batch's rows by the index. It leaves a pooler's
// session alone, which others share: a pooler greets with a process id of its own.
func setUp(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT set_config('lock_timeout', coalesce(nullif(current_setting('lock_timeout'), '0'), '1s'), false),
		set_config('enable_seqscan', 'off', false), set_config('jit', 'off', false)
		WHERE pg_backend_pid() = $1::int8`, int64(conn.PgConn().PID()))
	if err != nil {
		return errors.Join(err, conn.Close(ctx))
	}
	return nil
}
