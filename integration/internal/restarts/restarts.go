// Package restarts has checks that every store without persistence must pass.
package restarts

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/runs"
	"github.com/shedlock-go/shedlock/providers"
)

// LoseTicks has a node lose the ticks of some jobs to winners that are gone by
// the restart, and to one that is not. Call check after the restart.
func LoseTicks(t *testing.T, open func() providers.Store) (check func()) {
	t.Helper()
	ctx, tick := t.Context(), time.Now().Truncate(time.Second)
	executor := func(p shedlock.Provider) *shedlock.Executor {
		return shedlock.New(p, shedlock.WithStoreTimeout(time.Minute), shedlock.WithLogger(slog.New(slog.DiscardHandler)))
	}
	config := func(name string, tick time.Time, retries int) shedlock.TickConfig {
		return shedlock.TickConfig{Name: name, AtMostFor: time.Hour, Tick: tick, Retries: retries}
	}
	start := func(e *shedlock.Executor, c shedlock.TickConfig, want error) {
		t.Helper()
		if _, err := e.RunTick(ctx, c, func(context.Context) error { return nil }); !errors.Is(err, want) {
			t.Fatalf("%s with %d retries: got %v, want %v", c.Name, c.Retries, err, want)
		}
	}
	win := func(p shedlock.Provider, name, mark string) {
		t.Helper()
		a, err := p.Acquire(ctx, shedlock.Claim{Name: name, Owner: "winner:1:a" + mark, For: time.Hour, Tick: tick})
		if err != nil || a.Verdict != shedlock.Granted {
			t.Fatalf("%s: got %+v, %v", name, a, err)
		}
	}

	loser, gone, alive := executor(open()), open(), open()
	names := []string{"unseen death", "seen death", "older version", "finished", "still running"}
	for _, name := range names {
		start(loser, config(name, tick.Add(-time.Minute), 0), nil)
	}
	mark := runs.Mark(runs.At(tick))
	win(gone, "unseen death", mark)
	win(gone, "seen death", mark)
	win(gone, "older version", "")
	win(alive, "still running", mark)
	start(executor(alive), config("finished", tick, 0), nil)
	gone.Close()
	for _, name := range names {
		start(loser, config(name, tick, 0), shedlock.ErrTickDone)
	}
	for _, name := range []string{"seen death", "older version"} {
		if _, err := loser.History(ctx, name); err != nil {
			t.Fatal(err)
		}
	}

	return func() {
		t.Helper()
		for name, want := range map[string][]shedlock.Outcome{
			"unseen death": {shedlock.Interrupted}, "seen death": {shedlock.Interrupted},
			"older version": nil, "finished": {shedlock.Succeeded}, "still running": {shedlock.Running},
		} {
			history, err := loser.History(ctx, name)
			var got []shedlock.Outcome
			for _, run := range history {
				if run.Tick.Equal(tick) {
					got = append(got, run.Outcome)
				}
			}
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%s: the tick's runs are %v, %v; want %v", name, got, err, want)
			}
		}
		start(loser, config("unseen death", tick, 0), shedlock.ErrTickDone)
		start(loser, config("unseen death", tick, 1), nil)
		start(loser, config("finished", tick, 1), shedlock.ErrTickDone)
		start(loser, config("older version", tick, 1), shedlock.ErrTickDone)

		// A winner that put its lock back can still give its tick back.
		grant := shedlock.Grant{Name: "still running", Owner: "winner:1:a" + mark}
		if err := alive.Release(ctx, shedlock.Release{Grant: grant, Abandon: true}); err != nil {
			t.Fatal(err)
		}
		start(loser, config("still running", tick, 0), nil)
	}
}
