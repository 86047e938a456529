package postgres

import (
	"errors"
	"net/url"
	"strings"

	"github.com/shedlock-go/shedlock/jdbc/internal/sqlurl"
)

// translate rewrites a URL that was made for another client in our form.
func translate(u *url.URL) (*url.URL, error) {
	f := sqlurl.NewForeign(u)
	// These are libpq's, node-postgres's and Symfony's, and pgx has no need of them.
	f.TakeAll("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count",
		"sslcompression", "fallback_application_name", "uselibpqcompat", "charset")
	f.Rename("search_path", "search_path", "currentSchema")
	mode, err := f.TakeTLSMode()
	if mode != sqlurl.TLSUnset {
		f.Set("sslmode", mode.String())
	}
	if f.Has("sslcert") && !f.Has("sslkey") && f.Has("schema") {
		// Prisma means the server's certificate.
		f.Rename("sslrootcert", "sslcert")
	}
	for _, value := range f.TakeAll("gssencmode") {
		if value != "disable" && value != "prefer" {
			err = errors.Join(err, errors.New("GSSAPI encryption is not supported; use sslmode=verify-full"))
		}
	}
	err = errors.Join(err, qualifyTable(f))
	socket, port := sqlurl.Socket(u)
	if socket != "" {
		f.Set("host", socket)
	}
	if port != "" {
		f.Set("port", port)
	}
	if u = f.Apply(u); socket != "" {
		u.Host = ""
	}
	return u, err
}

// qualifyTable makes Prisma's schema part of the table's name, since a pooler
// would refuse a search path. As in Prisma, its letter case counts.
func qualifyTable(f sqlurl.Foreign) error {
	schemas := f.TakeAll("schema")
	if len(schemas) == 0 {
		return nil
	}
	tables := f.TakeAll("table")
	if len(tables) == 0 {
		tables = []string{"shedlock"}
	}
	if len(schemas) > 1 || len(tables) > 1 || schemas[0] == "" || strings.Contains(schemas[0], `"`) {
		return errors.New("give schema and table once each, or write table=SCHEMA.TABLE")
	}
	if !strings.Contains(tables[0], ".") {
		tables[0] = `"` + schemas[0] + `".` + strings.TrimSpace(tables[0])
	}
	f.Set("table", tables[0])
	return nil
}
