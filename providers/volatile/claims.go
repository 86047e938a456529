package volatile

import (
	"context"
	"time"

	"github.com/shedlock-go/shedlock"
)

// Acquire implements [shedlock.Provider].
func (g *Guard) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	answers, err := g.AcquireBatch(ctx, []shedlock.Claim{c})
	if err != nil {
		return shedlock.Answer{}, err
	}
	return answers[0].Answer, answers[0].Err
}

// BatchLimits implements [shedlock.Batcher].
func (g *Guard) BatchLimits() (size, inFlight int) { return g.store.BatchLimits() }

// AcquireBatch implements [shedlock.Batcher].
func (g *Guard) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	for {
		sent := g.now()
		answers, err := g.store.AcquireBatch(ctx, cs)
		if err != nil {
			return nil, err
		}
		if g.rememberClaims(cs, answers, sent) {
			return answers, nil
		}
		if err := g.awaitRestore(ctx); err != nil {
			return nil, err
		}
	}
}

// rememberClaims reports whether the answers stand. A grant that was on its way
// during a restore may be from before the restart, and was not put back.
func (g *Guard) rememberClaims(cs []shedlock.Claim, answers []shedlock.BatchAnswer, sent moment) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, stand := time.Now(), true
	for i, a := range answers {
		if a.Err != nil {
			continue
		}
		waitedForRestore := g.restoring == nil && a.Sent.After(g.restored)
		if a.Verdict == shedlock.Granted && g.restoredSince(sent) && !waitedForRestore {
			stand = false
			continue
		}
		g.update(cs[i].Name, now, func(m *memo) { m.claimed(cs[i], a.Answer, sent.Time, now) })
	}
	return stand
}
