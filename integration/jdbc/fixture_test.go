package jdbc_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/jdbc"
	_ "github.com/shedlock-go/shedlock/jdbc/mysql"
	_ "github.com/shedlock-go/shedlock/jdbc/postgres"
	_ "github.com/shedlock-go/shedlock/jdbc/sqlite"
	"github.com/shedlock-go/shedlock/providers"
)

const (
	long     = 10 * time.Minute
	patience = 30 * time.Second
)

var (
	mysqls    = []*servers.Store{servers.MySQL, servers.MariaDB}
	networked = []*servers.Store{servers.MySQL, servers.MariaDB, servers.Postgres}
	databases = []*servers.Store{servers.MySQL, servers.MariaDB, servers.Postgres, servers.SQLite}
)

// A site is a table name of one test's own, on one server.
type site struct {
	*testing.T
	server *servers.Server
	// url leads to the database, and admin is a pool for the test's own statements.
	url   url.URL
	admin *sql.DB
	table string
}

// on runs test on the shared server of each store, in parallel.
func on(t *testing.T, stores []*servers.Store, test func(s *site)) {
	t.Parallel()
	for _, store := range stores {
		t.Run(store.Name, func(t *testing.T) {
			t.Parallel()
			test(newSite(t, servers.Shared(t, store)))
		})
	}
}

func unique() string { return strings.ToLower(rand.Text()[:10]) }

func newSite(t *testing.T, server *servers.Server) *site {
	s := &site{T: t, server: server, table: "t" + unique()}
	u, err := url.Parse(server.URL)
	s.ok(err)
	if s.url = *u; s.is(servers.SQLite) {
		s.url = url.URL{Scheme: "sqlite", Opaque: filepath.Join(t.TempDir(), "locks.db")}
	}
	s.admin = s.pool(s.pick("", "", "_busy_timeout=30000"))
	return s
}

func (s *site) is(store *servers.Store) bool { return s.server.Store == store }
func (s *site) isMySQL() bool                { return s.is(servers.MySQL) || s.is(servers.MariaDB) }

// pick returns the text for this site's database.
func (s *site) pick(mysql, postgres, sqlite string) string {
	switch {
	case s.isMySQL():
		return mysql
	case s.is(servers.SQLite):
		return sqlite
	}
	return postgres
}

// pool opens a user's own pool, with the driver's parameters.
func (s *site) pool(params string) *sql.DB {
	s.Helper()
	password, _ := s.url.User.Password()
	postgres := s.url
	postgres.RawQuery += "&" + params
	if s.is(servers.PgBouncer) {
		postgres.RawQuery += "&default_query_exec_mode=exec"
	}
	postgres.RawQuery = strings.Trim(strings.ReplaceAll(postgres.RawQuery, "&&", "&"), "&")
	db, err := sql.Open(s.pick("mysql", "pgx", "sqlite"), s.pick(
		fmt.Sprintf("%s:%s@tcp(%s)%s?%s", s.url.User.Username(), password, s.url.Host, s.url.Path, params),
		postgres.String(), s.url.Opaque+"?"+params))
	s.ok(err)
	db.SetMaxOpenConns(12)
	s.Cleanup(func() { db.Close() })
	return db
}

// address returns the URL of the site's table, with more parameters.
func (s *site) address(params ...string) string {
	u := s.url
	u.RawQuery = strings.Trim(strings.Join(append([]string{u.RawQuery, "table=" + s.table}, params...), "&"), "&")
	return u.String()
}

func (s *site) open(params ...string) providers.Store {
	s.Helper()
	return s.openURL(s.address(params...))
}

func (s *site) openURL(address string) providers.Store {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	store, err := providers.Open(ctx, address)
	s.ok(err)
	s.Cleanup(func() { store.Close() })
	return store
}

// over returns a provider over a user's own pool.
func (s *site) over(db *sql.DB, options ...jdbc.Option) *jdbc.Provider {
	s.Helper()
	p, err := jdbc.New(db, append([]jdbc.Option{jdbc.WithTable(s.table)}, options...)...)
	s.ok(err)
	s.Cleanup(func() { p.Close() })
	return p
}

// sql puts the site's table in place of TBL, and numbers placeholders for PostgreSQL.
func (s *site) sql(statement string) string {
	statement = strings.ReplaceAll(statement, "TBL", s.table)
	for n := 1; s.pick("", "numbered", "") != "" && strings.Contains(statement, "?"); n++ {
		statement = strings.Replace(statement, "?", fmt.Sprint("$", n), 1)
	}
	return statement
}

func (s *site) exec(statement string, args ...any) int64 {
	s.Helper()
	result, err := s.admin.ExecContext(s.Context(), s.sql(statement), args...)
	s.ok(err)
	n, _ := result.RowsAffected()
	return n
}

func (s *site) text(query string, args ...any) (text string) {
	s.Helper()
	s.ok(s.admin.QueryRowContext(s.Context(), s.sql(query), args...).Scan(&text))
	return text
}

const timeLayout = "2006-01-02 15:04:05.000"

// localTime reads a time column as if it were in UTC.
func (s *site) localTime(column, name string) time.Time {
	s.Helper()
	t, err := time.Parse(time.DateTime, s.text("SELECT CAST("+column+" AS "+s.pick("CHAR", "TEXT", "TEXT")+") FROM TBL WHERE name = ?", name))
	s.ok(err)
	return t
}

// ourTable makes the table that the first claim would.
func (s *site) ourTable() {
	s.Helper()
	definition, err := jdbc.Schema(s.pick(s.server.Store.Name, "postgres", "sqlite"), jdbc.WithTable(s.table))
	s.ok(err)
	s.exec(definition)
}

// with returns the site for another test.
func (s *site) with(t *testing.T) *site {
	other := *s
	other.T = t
	return &other
}

// javaTable makes the table of Java's documentation.
func (s *site) javaTable() {
	s.Helper()
	s.exec("CREATE TABLE TBL (name VARCHAR(64) NOT NULL, " + s.pick(
		"lock_until TIMESTAMP(3) NOT NULL, locked_at TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3)",
		"lock_until TIMESTAMP NOT NULL, locked_at TIMESTAMP NOT NULL",
		"lock_until TIMESTAMP NOT NULL, locked_at TIMESTAMP NOT NULL") + ", locked_by VARCHAR(255) NOT NULL, PRIMARY KEY (name))")
}

// tableOf makes a table whose times have the given type.
func (s *site) tableOf(timeType string) {
	s.Helper()
	s.exec("CREATE TABLE TBL (name VARCHAR(64) PRIMARY KEY, lock_until " + timeType + " NULL, locked_at " + timeType + " NULL, locked_by VARCHAR(255))")
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("unexpected error: %v", err)
	}
}

// fails wants an error with all the words in it, and without the password.
func (s *site) fails(err error, words ...string) {
	s.Helper()
	if err == nil {
		s.Fatalf("got no error, want one with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), servers.Password) {
			s.Fatalf("got error %q, want %q in it and no password", err, word)
		}
	}
}

func (s *site) lost(err error) {
	s.Helper()
	if !errors.Is(err, shedlock.ErrLost) {
		s.Fatalf("got %v, want ErrLost", err)
	}
}

func (s *site) eventually(what string, done func() bool) {
	s.Helper()
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > patience {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

func claim(name string, d time.Duration) shedlock.Claim {
	return shedlock.Claim{Name: name, Owner: "go-host:1:" + unique(), For: d}
}

func tickClaim(name string, tick time.Time) shedlock.Claim {
	c := claim(name, long)
	c.Tick = tick.Truncate(time.Millisecond)
	return c
}

func (s *site) expect(p shedlock.Provider, c shedlock.Claim, want shedlock.Verdict) shedlock.Answer {
	s.Helper()
	a, err := p.Acquire(s.Context(), c)
	s.ok(err)
	if a.Verdict != want {
		s.Fatalf("claim %+v: got %+v, want verdict %d", c, a, want)
	}
	return a
}

func (s *site) grant(p shedlock.Provider, c shedlock.Claim) shedlock.Grant {
	s.Helper()
	return shedlock.Grant{Name: c.Name, Owner: c.Owner, Token: s.expect(p, c, shedlock.Granted).Token}
}

func (s *site) take(p shedlock.Provider, name string) shedlock.Grant {
	s.Helper()
	return s.grant(p, claim(name, long))
}

func (s *site) held(p shedlock.Provider, name string) shedlock.Answer {
	s.Helper()
	return s.expect(p, claim(name, long), shedlock.Held)
}

func (s *site) release(p shedlock.Provider, g shedlock.Grant) {
	s.Helper()
	s.ok(p.Release(s.Context(), shedlock.Release{Grant: g}))
}

// refuses wants a claim of the name to be an error with all the words.
func (s *site) refuses(p shedlock.Provider, name string, words ...string) {
	s.Helper()
	_, err := p.Acquire(s.Context(), claim(name, long))
	s.fails(err, words...)
}

func executor(p shedlock.Provider) *shedlock.Executor {
	return shedlock.New(p, shedlock.WithStoreTimeout(patience), shedlock.WithLogger(slog.New(slog.DiscardHandler)))
}

func nothing(context.Context) error { return nil }

func (s *site) zone(name string) *time.Location {
	s.Helper()
	zone, err := time.LoadLocation(name)
	s.ok(err)
	return zone
}
