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
	"database/sql/driver"
	"errors"
	"net/url"
	"sync/atomic"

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
	// A ping would double the round trips of most calls; a call on a dead
	// connection is repeated anyway.
	never := func(context.Context, stdlib.ShouldPingParams) bool { return false }
	setup := &connectionSetup{modeChosen: u.Query().Has("default_query_exec_mode")}
	store, err := settings.Open(ctx, sql.OpenDB(stdlib.GetConnector(*config,
		stdlib.OptionShouldPing(never), stdlib.OptionBeforeConnect(setup.before), stdlib.OptionAfterConnect(setup.after))))
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == unknownSetting {
		err = storeurl.Invalid("unknown parameter in the URL: %w", refusal)
	}
	return store, err
}

// A connectionSetup fits connections to what they lead to: a session of their
// own, or a pooler that may hand each statement to another session.
type connectionSetup struct {
	// modeChosen is set if the URL says whether to prepare statements.
	modeChosen bool
	pooler     atomic.Bool
}

func (s *connectionSetup) before(_ context.Context, config *pgx.ConnConfig) error {
	if s.pooler.Load() {
		config.DefaultQueryExecMode = pgx.QueryExecModeExec
	}
	return nil
}

// sessionSettings returns no row through a pooler, which greets its client with a
// process id of its own. Otherwise it makes the server end a wait for a locked
// table, even if this process has gone by then. It also keeps a plan that was
// made for a small table from going on scanning it as it grows.
const sessionSettings = `SELECT set_config('lock_timeout', coalesce(nullif(current_setting('lock_timeout'), '0'), '1s'), false),
	set_config('enable_seqscan', 'off', false), set_config('enable_bitmapscan', 'off', false), set_config('jit', 'off', false)
	WHERE pg_backend_pid() = $1::int8`

func (s *connectionSetup) after(ctx context.Context, conn *pgx.Conn) error {
	tag, err := conn.Exec(ctx, sessionSettings, pgx.QueryExecModeExec, int64(conn.PgConn().PID()))
	if err == nil && tag.RowsAffected() == 0 && !s.modeChosen && conn.Config().DefaultQueryExecMode != pgx.QueryExecModeExec {
		// This connection would prepare statements. The error makes the pool open another.
		s.pooler.Store(true)
		err = driver.ErrBadConn
	}
	if err != nil {
		return errors.Join(err, conn.Close(ctx))
	}
	return nil
}
