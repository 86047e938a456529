// Package sqlite registers the scheme sqlite with providers.Open, and links the
// driver modernc.org/sqlite, which needs no cgo:
//
//	sqlite:locks.db    sqlite:/var/lib/app/locks.db?_journal_mode=WAL
//
// The file is created if it is missing. It excludes the processes of one host.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"

	"github.com/shedlock-go/shedlock/jdbc/internal/sqlurl"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

func init() { providers.Register("sqlite", open) }

// driverParams leaves out those that turn off file locking.
var driverParams = []string{"_busy_timeout", "_journal_mode", "_pragma", "_synchronous", "mode"}

func open(ctx context.Context, u *url.URL) (providers.Store, error) {
	path, query, settings, err := parse(u)
	if err != nil {
		return nil, sqlurl.Invalid(err)
	}
	// SQLite's own error does not say what is missing.
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return nil, fmt.Errorf("the file's folder must exist: %w", err)
	}
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query.Encode()}
	connector, err := sqlite.NewConnector(file.String())
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	// Connections of one process would only poll for each other.
	db.SetMaxOpenConns(1)
	return settings.Open(ctx, db)
}

func parse(u *url.URL) (path string, query url.Values, settings sqlurl.Settings, err error) {
	params := storeurl.Parse(u)
	settings, settingsErr := sqlurl.Take(params)
	query, queryErr := sqlurl.Rest(params, nil, driverParams...)
	path, pathErr := url.PathUnescape(u.Opaque)
	path += u.Path
	switch err := errors.Join(settingsErr, queryErr, pathErr); {
	case err != nil:
		return "", nil, settings, err
	case path == "" || u.Host != "" || u.User != nil || strings.HasPrefix(path, "file:") || strings.HasPrefix(path, "~"):
		return "", nil, settings, errors.New("write sqlite:relative/path or sqlite:/absolute/path")
	case path == ":memory:" || query.Get("mode") == "memory":
		return "", nil, settings, errors.New(`a database in memory excludes no other process; name a file, or use "memory:"`)
	}
	// The provider tries again after that, until the call's context ends.
	if !query.Has("_busy_timeout") {
		query.Set("_busy_timeout", "50")
	}
	// A later connection must find the same file, wherever the process is by then.
	path, err = filepath.Abs(path)
	return path, query, settings, err
}
