// Switchstore moves jobs from one store to another, so that nodes can then change
// over in any order. It pauses each job on the old store for good, waits for its
// run, and copies its last tick. docs/switching-stores.md has the whole procedure.
//
//	OLD_URL=redis://... NEW_URL=postgres://... go run ./examples/switchstore billing report
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
	_ "github.com/shedlock-go/shedlock/providers/all"
)

const reason = "moved to another store; do not unlock"

func main() {
	log.SetFlags(0)
	if err := run(context.Background(), os.Getenv("OLD_URL"), os.Getenv("NEW_URL"), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, oldURL, newURL string, jobs []string) error {
	if oldURL == "" || newURL == "" || oldURL == newURL || len(jobs) == 0 {
		return errors.New("set OLD_URL and NEW_URL to two stores, and give the jobs' names as arguments")
	}
	oldStore, err := providers.Open(ctx, oldURL)
	if err != nil {
		return fmt.Errorf("OLD_URL: %w", err)
	}
	defer oldStore.Close()
	newStore, err := providers.Open(ctx, newURL)
	if err != nil {
		return fmt.Errorf("NEW_URL: %w", err)
	}
	defer newStore.Close()
	if newStore.Traits().NoTicks {
		return errors.New("NEW_URL: this store keeps no ticks, so it cannot tell which have run")
	}
	from, to := shedlock.New(oldStore), shedlock.New(newStore)
	for _, job := range jobs {
		tick, err := move(ctx, from, to, job)
		switch {
		case err != nil:
			return fmt.Errorf("%s was not moved: %w", job, err)
		case tick.IsZero():
			fmt.Printf("%s: moved; it has no last tick\n", job)
		default:
			fmt.Printf("%s: moved; its last tick is %s\n", job, tick.UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// move returns the job's last tick, which is zero if it has none. It is safe to repeat.
func move(ctx context.Context, from, to *shedlock.Executor, job string) (time.Time, error) {
	last, err := retire(ctx, from, job)
	if err != nil {
		return last, err
	}
	there, err := to.Inspect(ctx, job)
	if err == nil && (there.Held || there.LastTick.After(last)) {
		err = errors.New("the new store has it held or paused, or has run a later tick")
	}
	if err == nil && there.LastTick.Before(last) {
		// An empty task spends the tick.
		_, err = to.Try(ctx, shedlock.Config{Name: job, Tick: last}, func(context.Context) error { return nil })
	}
	if err != nil {
		return last, fmt.Errorf("%w; it stays paused on the old store", err)
	}
	return last, nil
}

// retire pauses the job and returns its last tick, unless the job has a pause or
// a retry that the new store would not know of.
func retire(ctx context.Context, store *shedlock.Executor, job string) (time.Time, error) {
	status, err := store.Status(ctx, job)
	if err != nil {
		return time.Time{}, err
	}
	if status.Pause == nil && status.Paused() || status.Pause != nil && status.Pause.Reason != reason {
		return time.Time{}, errors.New("it is paused; unlock it first")
	}
	if err := store.PauseWith(ctx, job, shedlock.PauseConfig{Reason: reason}); err != nil {
		return time.Time{}, err
	}
	if status, err = store.Status(ctx, job); err != nil {
		return time.Time{}, err
	}
	if status.RunsErr != nil && !errors.Is(status.RunsErr, errors.ErrUnsupported) {
		return time.Time{}, status.RunsErr
	}
	runs := slices.DeleteFunc(status.Runs, func(r shedlock.Run) bool { return !r.Tick.Equal(status.LastTick) })
	tried := slices.ContainsFunc(runs, func(r shedlock.Run) bool { return !r.Manual })
	ended := slices.ContainsFunc(runs, func(r shedlock.Run) bool { return r.Outcome == shedlock.Succeeded || r.GivenUp })
	if tried && !ended {
		_, err := store.Unlock(ctx, job, false)
		return time.Time{}, errors.Join(errors.New("its last tick is unfinished; wait for the retry, or run that tick by hand"), err)
	}
	return status.LastTick, nil
}
