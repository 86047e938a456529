package shedlocktest_test

import (
	"context"
	"errors"
	"testing"

	"github.com/shedlock-go/shedlock"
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
