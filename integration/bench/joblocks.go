package main

import (
	"context"
	"database/sql"
	"errors"
	"net/url"

	"github.com/shedlock-go/shedlock/integration/servers"
)

func init() {
	targets = append(targets, &target{
		name: "job-locks", server: servers.MySQL, slow: true, noTicks: true, plant: plantJobs,
		url:   func(serverURL string) string { return serverURL + "?layout=job_locks" },
		peers: []peer{{"the scheme's statements", openJobScheme}},
	})
}

// plantJobs adds rows as the scheme's own code leaves them.
func plantJobs(ctx context.Context, serverURL, prefix string, n int) error {
	u, err := url.Parse(serverURL)
	if err != nil {
		return err
	}
	db, err := sql.Open(sqlMySQL.driver, sqlMySQL.source(u)+"?cte_max_recursion_depth=1000000")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, `INSERT INTO job_locks (name, status, description, create_time, update_time, version)
		WITH RECURSIVE numbers (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < ?)
		SELECT CONCAT(?, i), 1, '', NOW(), NOW(), 1 FROM numbers`, n, prefix)
	return err
}

// jobScheme sends the statements of the hand-made scheme at their best: prepared
// once, with an index on the name, and with no write for a job that is running.
type jobScheme struct {
	*sql.DB
	read, insert, take, free *sql.Stmt
}

func openJobScheme(ctx context.Context, serverURL string) (locker, error) {
	u, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	db, err := sql.Open(sqlMySQL.driver, sqlMySQL.source(u))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(sqlMySQL.connections)
	db.SetMaxIdleConns(sqlMySQL.connections)
	_, err = db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS old_job_locks (id BIGINT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(255) NOT NULL,
		status TINYINT NOT NULL, description VARCHAR(255), create_time TIMESTAMP NULL, update_time TIMESTAMP NULL, version BIGINT NOT NULL, KEY (name))`)
	prepare := func(text string) *sql.Stmt {
		stmt, failure := db.PrepareContext(ctx, text)
		err = errors.Join(err, failure)
		return stmt
	}
	j := &jobScheme{
		DB:     db,
		read:   prepare("SELECT id, status, version FROM old_job_locks WHERE name = ?"),
		insert: prepare("INSERT INTO old_job_locks (name, status, version) VALUES (?, 0, 0)"),
		take:   prepare("UPDATE old_job_locks SET status = 1, version = version + 1 WHERE id = ? AND version = ? AND status = 0"),
		free:   prepare("UPDATE old_job_locks SET status = 0 WHERE id = ?"),
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return j, nil
}

func (j *jobScheme) tryLock(ctx context.Context, name string) (func(context.Context) error, error) {
	var id, status, version int64
	err := j.read.QueryRowContext(ctx, name).Scan(&id, &status, &version)
	if errors.Is(err, sql.ErrNoRows) {
		// The scheme has its rows added by hand, so this need not be safe in a race.
		if _, err := j.insert.ExecContext(ctx, name); err != nil {
			return nil, err
		}
		return j.tryLock(ctx, name)
	}
	if err != nil || status != 0 {
		return nil, err
	}
	if won, err := sqlHits(j.take.ExecContext(ctx, id, version)); !won {
		return nil, err
	}
	return func(ctx context.Context) error {
		_, err := j.free.ExecContext(ctx, id)
		return err
	}, nil
}
