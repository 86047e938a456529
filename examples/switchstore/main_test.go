package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

func succeed(context.Context) error { return nil }

func wantRefusal(t *testing.T, from, to *shedlock.Executor, want string) {
	t.Helper()
	if _, err := move(t.Context(), from, to, "job"); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func TestMovesOnlyOnceTheRetryIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to := shedlock.New(memory.New()), shedlock.New(memory.New())
		c := shedlock.TickConfig{Name: "job", Tick: time.Now(), Retries: 1}
		if ran, _ := from.RunTick(t.Context(), c, func(context.Context) error { return errors.New("no luck") }); !ran {
			t.Fatal("the first attempt did not run")
		}
		wantRefusal(t, from, to, "unfinished")
		if _, err := from.RunTick(t.Context(), c, succeed); err != nil {
			t.Fatalf("the retry: %v", err)
		}
		for range 2 {
			if tick, err := move(t.Context(), from, to, "job"); err != nil || !tick.Equal(c.Tick) {
				t.Fatalf("got %v and %v, want %v", tick, err, c.Tick)
			}
		}
		if _, err := to.RunTick(t.Context(), c, succeed); !errors.Is(err, shedlock.ErrTickDone) {
			t.Errorf("the same tick on the new store: %v", err)
		}
		c.Tick = c.Tick.Add(time.Second)
		if _, err := from.RunTick(t.Context(), c, succeed); !errors.Is(err, shedlock.ErrHeld) {
			t.Errorf("the next tick on the old store: %v", err)
		}
	})
}

func TestRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paused, same := shedlock.New(memory.New()), shedlock.New(memory.New())
		if err := paused.PauseWith(t.Context(), "job", shedlock.PauseConfig{Reason: "wrong prices"}); err != nil {
			t.Fatal(err)
		}
		wantRefusal(t, paused, same, "it is paused")
		wantRefusal(t, same, same, "the new store has it held")
	})
}
