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
	"crypto/tls"
	"database/sql"
	"errors"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/shedlock-go/shedlock/jdbc/internal/pattern"
	"github.com/shedlock-go/shedlock/jdbc/internal/sqlurl"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

func init() {
	providers.Register("postgres", open)
	providers.Register("postgresql", open)
}

var driverParams = strings.Fields(`application_name connect_timeout dbname default_query_exec_mode host krbspn krbsrvname
	options passfile password port role service servicefile sslcert sslkey sslmode sslnegotiation sslpassword sslrootcert sslsni
	target_session_attrs user`)

// variable matches the name of a server setting, or a rarer one of the driver's.
var variable = pattern.Lazy(`^[a-z]+([_.][a-z0-9]+)+$`)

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
	return settings.Open(ctx, sql.OpenDB(connector{stdlib.GetConnector(*config, stdlib.OptionShouldPing(never))}))
}

func parse(u *url.URL) (*pgx.ConnConfig, sqlurl.Settings, error) {
	params := storeurl.Parse(u)
	settings, settingsErr := sqlurl.Take(params)
	secure := params.TLS(false)
	rest, err := sqlurl.Rest(params, variable(), driverParams...)
	plain := url.URL{Scheme: "postgres", User: u.User, Path: u.Path}
	if u.Host != "" || !rest.Has("host") && !rest.Has("service") {
		hosts, hostsErr := storeurl.Hosts(u, "5432")
		plain.Host, err = strings.Join(hosts, ","), errors.Join(err, hostsErr)
	}
	if secure != nil {
		if rest.Has("sslmode") {
			err = errors.Join(err, errors.New("give either sslmode or the parameters that start with tls_, which always verify the server"))
		}
		rest.Set("sslmode", "require")
	}
	if err := errors.Join(settingsErr, err); err != nil {
		return nil, settings, err
	}
	plain.RawQuery = strings.ReplaceAll(rest.Encode(), "+", "%20")
	config, err := pgx.ParseConfig(plain.String())
	if err != nil || secure == nil {
		return config, settings, err
	}
	verifying := func(host string) *tls.Config {
		own := secure.Clone()
		own.ServerName = cmp.Or(own.ServerName, host)
		return own
	}
	config.TLSConfig = verifying(config.Host)
	for _, fallback := range config.Fallbacks {
		fallback.TLSConfig = verifying(fallback.Host)
	}
	return config, settings, nil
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
