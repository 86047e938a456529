// Cluster starts three processes that schedule the same job each second, and
// shows who runs each tick. Midway it kills the one that is at work, and another
// finishes that tick. It fails if a tick runs twice in any other way.
//
//	go run ./examples/cluster
//
// It links SQLite only, so that it builds quickly. For any other store:
//
//	go run -tags allstores ./examples/cluster -url postgres://user:password@host/db
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	_ "github.com/shedlock-go/shedlock/jdbc/sqlite"
)

// The program is a node if jobVariable is set. The URL travels in the
// environment too, since other users can read a command line.
const (
	jobVariable = "SHEDLOCK_EXAMPLE_JOB"
	urlVariable = "SHEDLOCK_URL"
)

const timeLimit = time.Minute

func main() {
	log.SetFlags(0)
	var err error
	if job := os.Getenv(jobVariable); job != "" {
		err = runNode(os.Getenv(urlVariable), job)
	} else {
		url := flag.String("url", "", "the store's `URL`; the default is a temporary SQLite file, and other stores need -tags allstores")
		flag.Parse()
		err = demonstrate(*url, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func demonstrate(url string, out io.Writer) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("no node took over within %v; the store or this machine is too slow", timeLimit))
	defer cancel()
	if url == "" {
		dir, err := os.MkdirTemp("", "shedlock-cluster-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		url = "sqlite:" + filepath.ToSlash(filepath.Join(dir, "locks.db"))
	}
	c := &cluster{reports: make(chan report)}
	defer c.stop()
	// A fresh name, so that an earlier demonstration's lock is not in the way.
	if err := c.start(ctx, url, fmt.Sprint("example-", time.Now().UnixMilli())); err != nil {
		return err
	}
	return watch(ctx, c, out)
}
