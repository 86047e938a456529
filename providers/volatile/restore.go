package volatile

import (
	"context"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/runs"
)

// An Entry is what a process knows of a name. The store may know better, as
// other processes restore theirs too and a snapshot may have survived. So each
// part is written only over an older one.
type Entry struct {
	// Name is the lock's name.
	Name string

	// Owner, if set, is that of this process's latest acquisition, or of a pause.
	Owner string
	// Token is the acquisition's. A pause that was read from the store has Since,
	// and a Token only if the store keeps one.
	Token int64
	Since time.Time
	// Left is how long Owner's lock must last. If it is zero the lock has ended,
	// and is to be freed should a snapshot have brought it back.
	Left time.Duration

	// LastTick, if set, is the latest tick that was granted, at least TickAge ago.
	LastTick time.Time
	TickAge  time.Duration
	// OwnsTick says that Owner's lock is live and was claimed for LastTick, in
	// place of PreviousTick.
	OwnsTick     bool
	PreviousTick time.Time
	// TickOwner is the last owner to store with LastTick otherwise. It is empty
	// unless the tick's winner records its run. Then it stands in for that winner,
	// whose run counts as interrupted if nobody restores its lock or its record.
	TickOwner string

	// Run is the run record, if its Version is not zero.
	Run shedlock.RunRecord
}

// A Restart tells [Guard.Restore] of a server that may have forgotten.
type Restart struct {
	// Late says that the server may have granted claims since. A task's lock that
	// it lacks is still put back, to keep others out from now on, but its holder
	// gets [shedlock.ErrLost]. A hold or a pause is not, as it may have been lifted.
	Late bool
	// Write stores those of the entries that belong on the server, which are no
	// more than a batch. It reports which live locks the server lacked.
	Write func(ctx context.Context, entries []Entry) (lacked []bool, err error)
}

// Restore puts back all that g remembers, live locks first. After an error the
// [Store] must call it again.
func (g *Guard) Restore(ctx context.Context, r Restart) error {
	if err := g.beginRestore(ctx); err != nil {
		return err
	}
	defer g.endRestore()
	size, _ := g.store.BatchLimits()
	for entries := range slices.Chunk(g.entries(r.Late), max(size, 1)) {
		lacked, err := r.Write(ctx, entries)
		if err != nil {
			return err
		}
		if r.Late {
			g.markLapsed(entries, lacked)
		}
	}
	return nil
}

func (g *Guard) entries(late bool) []Entry {
	g.mu.Lock()
	defer g.mu.Unlock()
	var live, rest []Entry
	now := time.Now()
	for name, m := range g.memos {
		e := Entry{
			Name: name, Owner: m.lock.owner, Token: m.lock.token, Since: m.lock.since,
			LastTick: m.lastTick, TickAge: now.Sub(m.tickSeen), Run: m.run,
		}
		if m.tickRecorded && !m.lastTick.IsZero() {
			e.TickOwner = runs.UnknownOwner(runs.At(m.lastTick))
		}
		switch {
		case m.empty(now):
		case !m.lock.live(now):
			rest = append(rest, e)
		case late && m.lock.idle:
			rest = append(rest, Entry{Name: name, LastTick: e.LastTick, TickAge: e.TickAge, TickOwner: e.TickOwner, Run: e.Run})
		default:
			e.Left = m.lock.until.Sub(now)
			e.OwnsTick, e.PreviousTick = !m.lastTick.IsZero() && m.lock.tick.Equal(m.lastTick), m.lock.previousTick
			live = append(live, e)
		}
	}
	return append(live, rest...)
}

func (g *Guard) markLapsed(entries []Entry, lacked []bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, e := range entries {
		if m := g.memoOf(shedlock.Grant{Name: e.Name, Owner: e.Owner}); m != nil && lacked[i] {
			m.lock.lapsed = true
		}
	}
}

// A moment is when a call was sent. It counts the restores before it, as a clock
// may be too coarse to tell the order.
type moment struct {
	time.Time
	restores int
}

func (g *Guard) now() moment {
	g.mu.Lock()
	defer g.mu.Unlock()
	return moment{time.Now(), g.restores}
}

// restoredSince reports whether a restore has run at any time since m. The
// caller holds g.mu.
func (g *Guard) restoredSince(m moment) bool { return g.restoring != nil || g.restores > m.restores }

// beginRestore waits until no other restore is in progress.
func (g *Guard) beginRestore(ctx context.Context) error {
	for {
		g.mu.Lock()
		if g.restoring == nil {
			g.restoring = make(chan struct{})
			g.mu.Unlock()
			return nil
		}
		g.mu.Unlock()
		if err := g.awaitRestore(ctx); err != nil {
			return err
		}
	}
}

func (g *Guard) endRestore() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.restoring)
	g.restoring, g.restores, g.restored = nil, g.restores+1, time.Now()
}

// awaitRestore waits for the end of a restore in progress.
func (g *Guard) awaitRestore(ctx context.Context) error {
	g.mu.Lock()
	done := g.restoring
	g.mu.Unlock()
	if done == nil {
		return nil
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
