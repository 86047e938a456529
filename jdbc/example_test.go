package jdbc_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc"
)

func ExampleNew() {
	dir, err := os.MkdirTemp("", "locks")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	db, err := sql.Open("sqlite", filepath.Join(dir, "app.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	provider, err := jdbc.New(db, jdbc.WithTable("locks"))
	if err != nil {
		log.Fatal(err)
	}
	defer provider.Close()

	exec := shedlock.New(provider)
	config := shedlock.Config{Name: "report", AtMostFor: 20 * time.Minute, AtLeastFor: 10 * time.Minute}
	for range 2 {
		fmt.Println(exec.Run(context.Background(), config, func(context.Context) error { return nil }))
	}
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleSchema() {
	definition, err := jdbc.Schema("postgres", jdbc.WithTable("jobs.locks"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(definition)
	// Output:
	// CREATE TABLE IF NOT EXISTS "jobs"."locks" (
	//     "name" VARCHAR(64) COLLATE "C" NOT NULL,
	//     "lock_until" TIMESTAMP NOT NULL,
	//     "locked_at" TIMESTAMP NOT NULL,
	//     "locked_by" VARCHAR(255) NOT NULL,
	//     PRIMARY KEY ("name")
	// ) WITH (fillfactor = 45);
}
