// Billing is a nightly job that must not be lost. It charges each customer once
// for each day, through errors, deploys and crashes; docs/billing.md explains it.
// Create the tables of schema.sql, and start this on any number of nodes:
//
//	DATABASE_URL=postgres://... GATEWAY_URL=https://... go run ./examples/billing
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc"
	"github.com/shedlock-go/shedlock/schedule"
)

var (
	lease      = flag.Duration("lease", time.Minute, "how long a dead node keeps the lock")
	retryDelay = flag.Duration("retry-delay", time.Minute, "the time before the first retry")
)

func main() {
	flag.Parse()
	if err := run(os.Getenv("DATABASE_URL"), os.Getenv("GATEWAY_URL")); err != nil {
		log.Fatal(err)
	}
}

func run(databaseURL, gatewayURL string) error {
	if databaseURL == "" || gatewayURL == "" {
		return errors.New("set DATABASE_URL and GATEWAY_URL")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	pool, err := pgxpool.New(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer pool.Close()
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()
	store, err := jdbc.New(db)
	if err != nil {
		return err
	}
	defer store.Close()

	b := biller{ledger: postgresLedger{pool}, charge: gateway(gatewayURL).charge}
	s := schedule.New(shedlock.New(store))
	if err := s.Add(schedule.Job{
		Name: "billing", Cron: "0 0 2 * * *", Task: b.bill,
		KeepAlive: *lease, AtMostFor: 2 * time.Hour,
		Retries: 8, RetryDelay: *retryDelay,
		CatchUp: 7,
	}); err != nil {
		return err
	}
	return s.Run(ctx)
}
