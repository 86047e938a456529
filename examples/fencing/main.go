// Fencing shows a write that is safe even from a process that was paused past
// the end of its lock: the row keeps the highest token that it has seen, and
// refuses lower ones.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/examples/internal/scratch"
	"github.com/shedlock-go/shedlock/providers/memory"
)

func main() {
	db, remove := scratch.DB()
	defer remove()
	if err := run(context.Background(), db); err != nil {
		log.Fatal(err)
	}
}

// save checks the token and writes in one statement.
func save(ctx context.Context, db *sql.DB, token int64, body string) error {
	result, err := db.ExecContext(ctx, `UPDATE report SET body = ?, token = ? WHERE token <= ?`, body, token, token)
	if err != nil {
		return err
	}
	rows, err := result.RowsAffected()
	fmt.Printf("%s saved: %v\n", body, rows == 1)
	return err
}

func run(ctx context.Context, db *sql.DB) error {
	if _, err := db.ExecContext(ctx, `CREATE TABLE report (body TEXT, token BIGINT); INSERT INTO report VALUES ('', 0)`); err != nil {
		return err
	}
	exec := shedlock.New(memory.New())

	// The first holder stalls just before its write, and its lock runs out.
	stalled, err := exec.Acquire(ctx, shedlock.Config{Name: "report", AtMostFor: time.Second})
	if err != nil {
		return err
	}
	_, err = exec.Run(ctx, shedlock.Config{Name: "report", Wait: time.Minute}, func(ctx context.Context) error {
		lock, _ := shedlock.FromContext(ctx)
		return save(ctx, db, lock.Token(), "new figures")
	})
	if err != nil {
		return err
	}
	// It wakes, and its write arrives after all.
	return save(ctx, db, stalled.Token(), "old figures")
}
