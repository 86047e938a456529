// Package scratch gives the examples a database that needs no server.
package scratch

import (
	"database/sql"
	"log"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // The driver.
)

// DB opens an empty SQLite database, and returns it with a function that removes it.
func DB() (db *sql.DB, remove func()) {
	dir, err := os.MkdirTemp("", "shedlock-example-")
	if err != nil {
		log.Fatal(err)
	}
	db, err = sql.Open("sqlite", filepath.Join(dir, "app.db")+"?_pragma=busy_timeout(5000)")
	if err != nil {
		log.Fatal(err)
	}
	return db, func() {
		db.Close()
		os.RemoveAll(dir)
	}
}
