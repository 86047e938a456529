package volatile

import (
	"context"
	"errors"
	"time"

	"github.com/shedlock-go/shedlock"
)

// learnTime is how long other processes take to read that a pause has ended.
const learnTime = checkEvery * 3 / 2

// Unlock implements [shedlock.Unlocker].
//
// Should the server restart before the other processes have read that a pause has
// ended, they would put it back, and the job would stay stopped. So a pause ends at
// once, but Unlock then waits for them, if ctx leaves the time, and ends it again.
func (g *Guard) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	if err := g.unlock(ctx, seen, forgetTick); err != nil || !seen.Paused() {
		return err
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < 2*learnTime {
		return nil
	}
	select {
	case <-time.After(learnTime):
	case <-ctx.Done():
		return nil
	}
	if err := g.unlock(ctx, seen, false); !errors.Is(err, shedlock.ErrHeld) {
		return err
	}
	return nil // A run has the lock by now.
}

func (g *Guard) unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	if err := g.store.Unlock(ctx, seen, forgetTick); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if m := g.memoOf(shedlock.Grant{Name: seen.Name, Owner: seen.Owner}); m != nil {
		m.lock.until = time.Time{}
	}
	if m := g.memos[seen.Name]; m != nil && forgetTick {
		m.lastTick = time.Time{}
	}
	return nil
}
