package shedlock_test

import (
	"context"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

// BenchmarkRun includes the store's own time, which BenchmarkProvider gives.
func BenchmarkRun(b *testing.B) {
	for _, c := range []shedlock.Config{
		{Name: "AtMostFor", AtMostFor: time.Minute},
		{Name: "KeepAlive"},
		{Name: "Skip", AtMostFor: time.Hour, AtLeastFor: time.Hour},
	} {
		b.Run(c.Name, func(b *testing.B) {
			exec := shedlock.New(memory.New())
			b.ReportAllocs()
			for b.Loop() {
				if _, err := exec.Run(b.Context(), c, nothing); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkProvider(b *testing.B) {
	ctx, p := context.Background(), memory.New()
	for b.Loop() {
		if _, err := p.Acquire(ctx, shedlock.Claim{Name: "job", Owner: "me", For: time.Minute}); err != nil {
			b.Fatal(err)
		}
		if err := p.Release(ctx, shedlock.Release{Name: "job", Owner: "me"}); err != nil {
			b.Fatal(err)
		}
	}
}
