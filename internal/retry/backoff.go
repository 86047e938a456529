package retry

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/shedlock-go/shedlock/internal/wallclock"
)

// A Backoff gives delays that double from First up to Max.
type Backoff struct {
	First, Max time.Duration
	last       time.Duration
}

// Next returns the next delay, less a random part of up to half, so that nodes
// which failed together do not try again together.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.First), b.Max)
	return b.last - rand.N(b.last/2+1)
}

// Reset starts again from First.
func (b *Backoff) Reset() { b.last = 0 }

// Sleep waits for d or for the end of ctx, and returns ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	wallclock.Wait(ctx.Done(), d)
	return ctx.Err()
}
