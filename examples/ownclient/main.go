// Ownclient keeps locks through a database handle that the program already has.
// The other stores' packages have a New for their clients too.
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
	provider, err := jdbc.New(db)
	if err != nil {
		return err
	}
	defer provider.Close() // It leaves db open.
	exec := shedlock.New(provider)

	// The second call comes within the hold, as another node's might.
	report := shedlock.Config{Name: "report", AtMostFor: 20 * time.Minute, AtLeastFor: 5 * time.Minute}
	for range 2 {
		ran, err := exec.Run(ctx, report, func(context.Context) error {
			fmt.Println("writing the report")
			return nil
		})
		if err != nil {
			return err
		}
		fmt.Println("ran:", ran)
	}
	return nil
}
