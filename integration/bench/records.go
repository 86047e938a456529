package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/internal/runs"
	"github.com/shedlock-go/shedlock/providers"
)

var manyRecords = flag.Int("records", 100_000, "jobs in the case records/many; a slow server gets a twentieth")

const (
	// plantedRuns is how many runs each planted record has.
	plantedRuns = 3
	// yearly is the schedule of every planted job, so that none runs meanwhile.
	yearly = "@yearly"
)

// A jobSet is jobs whose records are in a store.
type jobSet struct {
	*target
	url    string
	store  providers.Store
	exec   *shedlock.Executor
	prefix string
	names  []string
}

// halves begin the names of a set's two halves, so that each can be pruned once.
var halves = [2]string{"a", "b"}

// overRecords fills a store once, and times what operators do with *size jobs.
func overRecords(prefix string, size *int) func(context.Context, *target, string) (string, error) {
	return func(ctx context.Context, t *target, url string) (string, error) {
		n := *size
		if n < 2 {
			return "", errors.New("-records must be at least 2")
		}
		store, err := providers.Open(ctx, t.ourURL(url))
		if err != nil {
			return "", err
		}
		defer store.Close()
		set := &jobSet{target: t, url: url, store: store, exec: shedlock.New(store), prefix: prefix}
		steps := []func(context.Context) (string, error){set.list, set.history, set.start, set.prune}
		began := time.Now()
		if t.plant != nil {
			// The first claim creates the table. With no run records, there is only the list.
			set.names, steps = make([]string, n), steps[:1]
			if err = fill(ctx, &ours{store, set.exec}, "first-"+prefix, 1); err == nil {
				err = t.plant(ctx, url, prefix, n)
			}
		} else {
			if t.slow && t.server != servers.SQLite {
				n = max(min(n, 10), n/20)
			}
			for i := range n {
				set.names = append(set.names, fmt.Sprint(prefix, halves[i%2], i))
			}
			err = set.plantJobs(ctx, set.names, 0)
		}
		if err != nil {
			return "", fmt.Errorf("fill the store: %w", err)
		}
		log.Printf("%s: filled with %d jobs in %s", t.name, n, short(time.Since(began)))
		figures := []string{fmt.Sprint(n, " jobs")}
		for _, step := range steps {
			figure, err := step(ctx)
			if err != nil {
				return "", fmt.Errorf("after %q: %w", figures, err)
			}
			figures = append(figures, figure)
		}
		return strings.Join(figures, "<br>"), nil
	}
}

// plantJobs writes what a scheduler would have left of yearly jobs that last ran
// so many ticks ago. It takes one write for the lock and one for the run record.
func (s *jobSet) plantJobs(ctx context.Context, names []string, ticksAgo int) error {
	const term = time.Second
	record := runs.Record{Format: 1, Schedule: yearly + " (UTC)"}
	var last runs.Run
	for i := range plantedRuns {
		tick := runs.At(time.Date(time.Now().UTC().Year()-ticksAgo-plantedRuns+1+i, time.January, 1, 0, 0, 0, 0, time.UTC))
		last = runs.Run{
			Tick: tick, Previous: last.Tick, Attempt: 1, Owner: fmt.Sprint("bench:1:planted-", i, runs.Mark(tick)),
			Started: tick, Ended: tick.Add(time.Minute), Outcome: runs.Succeeded,
		}
		record.Runs = append(record.Runs, last)
	}
	data, size := record.Encode(), 1
	if batcher, ok := s.store.(shedlock.Batcher); ok {
		size, _ = batcher.BatchLimits()
	}
	batches := slices.Collect(slices.Chunk(names, max(size, 1)))
	err := spread(len(batches), 8, func(i int) error {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		var claims []shedlock.Claim
		var records []shedlock.RunRecord
		for _, name := range batches[i] {
			claims = append(claims, shedlock.Claim{Name: name, Owner: last.Owner, For: term, Tick: last.Tick.Time()})
			records = append(records, shedlock.RunRecord{Name: name, Data: data})
		}
		if err := s.acquire(ctx, claims); err != nil {
			return err
		}
		swapped, err := s.store.(shedlock.RunStore).SwapRuns(ctx, records)
		if slices.Contains(swapped, false) {
			return errors.Join(err, errors.New("a new run record was refused"))
		}
		return err
	})
	time.Sleep(term + s.store.Traits().Slack) // The locks run out.
	return err
}

func (s *jobSet) acquire(ctx context.Context, claims []shedlock.Claim) error {
	answers := []shedlock.BatchAnswer{{Err: shedlock.ErrSendAlone}}
	if len(claims) > 1 {
		var err error
		if answers, err = s.store.(shedlock.Batcher).AcquireBatch(ctx, claims); err != nil {
			return err
		}
	}
	for i, a := range answers {
		if errors.Is(a.Err, shedlock.ErrSendAlone) {
			a.Answer, a.Err = s.store.Acquire(ctx, claims[i])
		}
		if a.Verdict != shedlock.Granted {
			return errors.Join(a.Err, errors.New("a free lock was not granted"))
		}
	}
	return nil
}

// compare times one piece of work in the library and then in the command. Each
// must come to the count that is wanted of it; the command's is that of marker in
// its output.
func (s *jobSet) compare(ctx context.Context, label string, want [2]int, library func() (int, error), marker string, args ...string) (string, error) {
	began := time.Now()
	count, err := library()
	if err != nil {
		return "", err
	}
	inLibrary := time.Since(began)
	inCommand, out, err := s.command(ctx, s.url, args...)
	if got := [2]int{count, strings.Count(out, marker)}; err == nil && got != want {
		err = fmt.Errorf("%s: the library and the command came to %v, want %v", label, got, want)
	}
	return figure(label, inLibrary, inCommand), err
}

func figure(label string, inLibrary, inCommand time.Duration) string {
	return fmt.Sprintf("%s: %s; %s", label, short(inLibrary), short(inCommand))
}

func (s *jobSet) list(ctx context.Context) (string, error) {
	marker, wantRuns := string(shedlock.Succeeded), plantedRuns
	if s.plant != nil {
		marker, wantRuns = s.prefix, 0
	}
	return s.compare(ctx, "list", [2]int{len(s.names), len(s.names)}, func() (listed int, _ error) {
		for status, err := range s.exec.ListStatus(ctx, s.prefix) {
			if err != nil {
				return 0, err
			}
			if len(status.Runs) == wantRuns {
				listed++
			}
		}
		return listed, nil
	}, marker, "list", "--prefix", s.prefix)
}

func (s *jobSet) history(ctx context.Context) (string, error) {
	name := s.names[len(s.names)/2]
	return s.compare(ctx, "history", [2]int{plantedRuns, plantedRuns}, func() (int, error) {
		history, err := s.exec.History(ctx, name)
		return len(history), err
	}, string(shedlock.Succeeded), "history", name)
}

func (s *jobSet) prune(ctx context.Context) (string, error) {
	n := len(s.names)
	return s.compare(ctx, "prune half", [2]int{n - n/2, n / 2}, func() (pruned int, _ error) {
		for _, err := range s.exec.Prune(ctx, shedlock.PruneConfig{OlderThan: time.Millisecond, Prefix: s.prefix + halves[0]}) {
			if err != nil {
				return 0, err
			}
			pruned++
		}
		return pruned, nil
	}, s.prefix, "prune", "--older-than", "1ms", "--prefix", s.prefix+halves[1])
}
