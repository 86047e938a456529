package shedlocktest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
	"github.com/shedlock-go/shedlock/shedlocktest"
)

func TestContextIsLockedUntilTheTestEnds(t *testing.T) {
	var ctx context.Context
	t.Run("during", func(t *testing.T) {
		ctx = shedlocktest.Context(t)
		if err := shedlock.AssertLocked(ctx); err != nil {
			t.Fatal(err)
		}
	})
	if err := shedlock.AssertLocked(ctx); !errors.Is(err, shedlock.ErrNotLocked) {
		t.Fatalf("afterwards: %v", err)
	}
}

func TestTickContext(t *testing.T) {
	for _, tick := range []time.Time{{}, time.Date(2020, 5, 1, 0, 0, 0, 0, time.UTC), time.Date(2090, 5, 1, 0, 0, 0, 0, time.UTC)} {
		ctx := shedlocktest.TickContext(t, tick)
		if got := schedule.Tick(ctx); !got.Equal(tick) || schedule.Attempt(ctx) != 1 {
			t.Errorf("tick %v, attempt %d; want %v and 1", got, schedule.Attempt(ctx), tick)
		}
	}
}
