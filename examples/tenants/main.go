// Tenants gives each tenant its own provider, here a table of its own, so that
// one job name is a separate lock for each.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/examples/internal/scratch"
	"github.com/shedlock-go/shedlock/jdbc"
)

func main() {
	db, remove := scratch.DB()
	defer remove()
	if err := run(context.Background(), db); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, db *sql.DB) error {
	// Make each executor once and keep it.
	executors := make(map[string]*shedlock.Executor)
	for _, tenant := range []string{"north", "south"} {
		provider, err := jdbc.New(db, jdbc.WithTable(tenant+"_shedlock"))
		if err != nil {
			return err
		}
		defer provider.Close()
		executors[tenant] = shedlock.New(provider)
	}

	billing := shedlock.Config{Name: "billing", AtLeastFor: time.Hour}
	for _, tenant := range []string{"north", "south", "north"} {
		ran, err := executors[tenant].Run(ctx, billing, func(context.Context) error {
			fmt.Println(tenant, "is billed")
			return nil
		})
		if err != nil {
			return err
		}
		if !ran {
			fmt.Println(tenant, "is skipped")
		}
	}
	return nil
}
