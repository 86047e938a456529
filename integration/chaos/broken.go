package main

import (
	"context"
	"math/rand/v2"

	"github.com/shedlock-go/shedlock"
)

// broken is a provider with planted defects, which show that the checks can fail.
type broken struct {
	shedlock.Provider
	shedlock.RunStore
}

func (b broken) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	if c.Tick.UnixMilli()%3000 == 0 && !c.Tick.IsZero() {
		// Spend the tick for nobody.
		nobody := c
		nobody.Owner, nobody.For = "nobody", rounding
		_, _ = b.Provider.Acquire(ctx, nobody)
	} else if rand.N(4) == 0 {
		// Free another's lock, and forget its tick.
		if r, err := b.Inspect(ctx, c.Name); err == nil {
			_ = b.Provider.(shedlock.Unlocker).Unlock(ctx, r, true)
		}
	}
	return b.Provider.Acquire(ctx, c)
}
