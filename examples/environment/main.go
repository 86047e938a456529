// Environment takes its store from SHEDLOCK_URL, so that each deployment can
// choose its own.
//
//	SHEDLOCK_URL=sqlite:locks.db go run ./examples/environment
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
	_ "github.com/shedlock-go/shedlock/providers/all" // Or only the stores that you use.
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	// There is no default: a local store would let every host run the task.
	url := os.Getenv("SHEDLOCK_URL")
	if url == "" {
		return errors.New("set SHEDLOCK_URL to a store that all nodes share")
	}
	store, err := providers.Open(ctx, url)
	if err != nil {
		return err
	}
	defer store.Close()

	_, err = shedlock.New(store).Run(ctx, shedlock.Config{Name: "report"}, func(context.Context) error {
		fmt.Println("writing the report")
		return nil
	})
	return err
}
