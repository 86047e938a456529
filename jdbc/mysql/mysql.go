// Package mysql registers the schemes mysql and mariadb with providers.Open,
// and links the driver github.com/go-sql-driver/mysql:
//
//	mysql://user:password@host:3306/db?table=shedlock&timezone=UTC
//
// The driver's parameters and the server's session variables may follow.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"net/url"

	"github.com/go-sql-driver/mysql"

	"github.com/shedlock-go/shedlock/jdbc/internal/sqlurl"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

func init() {
	providers.Register("mysql", open)
	providers.Register("mariadb", open)
}

const unknownVariable = 1193

func open(ctx context.Context, u *url.URL) (providers.Store, error) {
	config, settings, err := parse(u)
	if err != nil {
		return nil, sqlurl.Invalid(err)
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	store, err := settings.Open(ctx, sql.OpenDB(connector))
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && refusal.Number == unknownVariable {
		err = storeurl.Invalid("unknown parameter in the URL: %w", err)
	}
	return store, err
}
