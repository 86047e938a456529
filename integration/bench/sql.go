package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"sync"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/jdbc"
	_ "github.com/shedlock-go/shedlock/jdbc/mysql"
	_ "github.com/shedlock-go/shedlock/jdbc/postgres"
	_ "github.com/shedlock-go/shedlock/jdbc/sqlite"
)

func init() {
	targets = append(targets,
		&target{name: "mysql", server: servers.MySQL, peers: []peer{sqlMySQL.peer()}, overClient: sqlMySQL.overPool, floor: 5},
		&target{name: "postgres", server: servers.Postgres, peers: []peer{sqlPostgres.peer()}, overClient: sqlPostgres.overPool, floor: 5},
		&target{name: "sqlite", server: servers.SQLite, peers: []peer{sqlSQLite.peer()}, slow: true})
}

// sqlStatements are the statements of Java's ShedLock with usingDbTime, sent
// from Go at their best: prepared once, over a pool that never reconnects.
type sqlStatements struct {
	driver      string
	source      func(u *url.URL) string
	connections int
	timeType    string
	// now and until are the clock, and the clock plus a parameter in seconds.
	now, until string
	// insert takes the name, the seconds and the owner.
	insert string
}

var (
	sqlMySQL = sqlStatements{
		driver: "mysql", connections: 16, timeType: "TIMESTAMP(3)",
		source: func(u *url.URL) string { return fmt.Sprintf("%s@tcp(%s)%s", u.User, u.Host, u.Path) },
		now:    "UTC_TIMESTAMP(3)", until: "TIMESTAMPADD(SECOND, ?, UTC_TIMESTAMP(3))",
		insert: "INSERT IGNORE INTO java_shedlock VALUES (?, {until}, {now}, ?)",
	}
	sqlPostgres = sqlStatements{
		driver: "pgx", connections: 16, timeType: "TIMESTAMP", source: (*url.URL).String,
		now: "timezone('utc', CURRENT_TIMESTAMP)", until: "timezone('utc', CURRENT_TIMESTAMP) + make_interval(secs => ?)",
		insert: `INSERT INTO java_shedlock AS t VALUES (?, {until}, {now}, ?) ON CONFLICT (name) DO UPDATE
			SET lock_until = excluded.lock_until, locked_at = excluded.locked_at, locked_by = excluded.locked_by WHERE t.lock_until <= {now}`,
	}
	// Java has no dialect for SQLite; this is what one would be.
	sqlSQLite = sqlStatements{
		driver: "sqlite", connections: 1, timeType: "TIMESTAMP",
		source: func(u *url.URL) string { return u.Path + "?_busy_timeout=60000" },
		now:    "datetime('now', 'subsec')", until: "datetime('now', 'subsec', ? || ' seconds')",
		insert: "INSERT OR IGNORE INTO java_shedlock VALUES (?, {until}, {now}, ?)",
	}
)

func (s sqlStatements) peer() peer { return peer{"shedlock-sql", s.open} }

func (s sqlStatements) pool(serverURL string) (*sql.DB, error) {
	u, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	db, err := sql.Open(s.driver, s.source(u))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(s.connections)
	db.SetMaxIdleConns(s.connections)
	return db, nil
}

func (s sqlStatements) overPool(_ context.Context, serverURL string) (shedlock.Provider, io.Closer, error) {
	db, err := s.pool(serverURL)
	if err != nil {
		return nil, nil, err
	}
	provider, err := jdbc.New(db)
	return provider, db, err
}

func (s sqlStatements) open(ctx context.Context, serverURL string) (locker, error) {
	db, err := s.pool(serverURL)
	if err != nil {
		return nil, err
	}
	_, err = db.ExecContext(ctx, fmt.Sprintf(`CREATE TABLE IF NOT EXISTS java_shedlock (name VARCHAR(64) NOT NULL PRIMARY KEY,
		lock_until %s NOT NULL, locked_at %[1]s NOT NULL, locked_by VARCHAR(255) NOT NULL)`, s.timeType))
	prepare := func(text string) *sql.Stmt {
		text = strings.NewReplacer("{now}", s.now, "{until}", s.until).Replace(text)
		for n := 1; s.driver == "pgx" && strings.Contains(text, "?"); n++ {
			text = strings.Replace(text, "?", fmt.Sprint("$", n), 1)
		}
		stmt, failure := db.PrepareContext(ctx, text)
		err = errors.Join(err, failure)
		return stmt
	}
	l := &sqlLocker{
		DB:     db,
		insert: prepare(s.insert),
		update: prepare("UPDATE java_shedlock SET lock_until = {until}, locked_at = {now}, locked_by = ? WHERE name = ? AND lock_until <= {now}"),
		unlock: prepare("UPDATE java_shedlock SET lock_until = CASE WHEN locked_at > {now} THEN locked_at ELSE {now} END WHERE name = ? AND locked_by = ?"),
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return l, nil
}

type sqlLocker struct {
	*sql.DB
	insert, update, unlock *sql.Stmt
	// known has the names whose rows exist, as Java remembers them.
	known sync.Map
}

func (l *sqlLocker) tryLock(ctx context.Context, name string) (func(context.Context) error, error) {
	const owner = "java-host"
	seconds := int64(lockTime.Seconds())
	var won bool
	var err error
	if _, known := l.known.Load(name); !known {
		won, err = sqlHits(l.insert.ExecContext(ctx, name, seconds, owner))
		l.known.Store(name, nil)
	}
	if !won && err == nil {
		won, err = sqlHits(l.update.ExecContext(ctx, seconds, owner, name))
	}
	if !won {
		return nil, err
	}
	return func(ctx context.Context) error {
		_, err := l.unlock.ExecContext(ctx, name, owner)
		return err
	}, nil
}

func sqlHits(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}
