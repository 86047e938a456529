package volatile

import (
	"context"
	"maps"
	"slices"
	"time"
	"weak"

	"github.com/shedlock-go/shedlock"
)

const (
	// checkEvery is the time between checks, and the limit of each call in one.
	checkEvery = time.Second
	// retryAfter follows a failed check, so that most of Grace is left when the
	// server is back.
	retryAfter = 250 * time.Millisecond
	// rereadEvery is how often a name without a live lock is read again.
	rereadEvery = 30 * time.Second
	// maxReread is the most names that one check reads.
	maxReread = 128

	// maxBytes bounds the memos, of which each counts as memoBytes and its run
	// record. The least recently used go first, and a live lock never does.
	maxBytes  = 64 << 20
	memoBytes = 1 << 10
)

// checkAfter sets the timer, which does not keep g from being collected. The
// caller holds g.mu.
func (g *Guard) checkAfter(d time.Duration) {
	guard := weak.Make(g)
	g.timer = time.AfterFunc(d, func() {
		if g := guard.Value(); g != nil {
			g.check()
		}
	})
}

func (g *Guard) check() {
	next := time.Now().Add(checkEvery)
	names, withRuns, idle := g.sweep()
	if idle {
		return
	}
	if g.probe() != nil {
		next = time.Now().Add(retryAfter)
	} else if len(names) > 0 {
		g.reread(names, withRuns)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closed {
		g.checkAfter(time.Until(next))
	}
}

func (g *Guard) probe() error {
	ctx, cancel := context.WithTimeout(context.Background(), checkEvery)
	defer cancel()
	return g.store.Probe(ctx)
}

// sweep drops the memos that are empty or beyond maxBytes. It returns the names
// to read again, of which the first withRuns may have a run record. If nothing
// is left it ends the checks.
func (g *Guard) sweep() (names []string, withRuns int, idle bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var plain []string
	now, size := time.Now(), 0
	// A map's order is random, so every name has its turn.
	for name, m := range g.memos {
		every := rereadEvery
		if m.lock.live(now) {
			every = checkEvery / 2
		}
		switch due := now.Sub(m.checked) >= every && len(names)+len(plain) < maxReread; {
		case m.empty(now) && (!due || !m.checked.IsZero()):
			delete(g.memos, name)
			continue
		case !due:
		case m.lastTick.IsZero() && m.run.Version == 0:
			plain = append(plain, name)
		default:
			names = append(names, name)
		}
		size += m.size()
	}
	if size > maxBytes {
		g.evict(size, now)
	}
	if idle = len(g.memos) == 0; idle {
		g.memos, g.timer = nil, nil
	}
	return append(names, plain...), len(names), idle
}

func (m *memo) size() int { return memoBytes + len(m.run.Data) }

func (g *Guard) evict(size int, now time.Time) {
	byUse := func(a, b string) int { return g.memos[a].used.Compare(g.memos[b].used) }
	for _, name := range slices.SortedFunc(maps.Keys(g.memos), byUse) {
		// Some room is made, so that the next check need not sort again.
		if m := g.memos[name]; size > maxBytes-maxBytes/8 && !m.lock.live(now) {
			size -= m.size()
			delete(g.memos, name)
		}
	}
}

// reread brings memos up to date with what others did, so that a restore does
// not undo an unlock, and knows of a pause.
func (g *Guard) reread(names []string, withRuns int) {
	ctx, cancel := context.WithTimeout(context.Background(), checkEvery)
	defer cancel()
	sent := g.now()
	// What cannot be read now stays as it is remembered.
	records, _ := g.store.InspectBatch(ctx, names)
	var runs []shedlock.RunRecord
	if withRuns > 0 {
		runs, _ = g.store.ReadRuns(ctx, names[:withRuns])
	}
	// Something that is gone was deleted, unless the server has just restarted.
	if anyGone := g.compare(names, records, runs, sent, false); anyGone && g.probe() == nil {
		g.compare(names, records, runs, sent, true)
	}
}

// compare adds to the memos what was read by calls sent at sent, and reports
// whether they have anything that the store lacks. If forget is set it drops that.
func (g *Guard) compare(names []string, records []shedlock.Record, runs []shedlock.RunRecord, sent moment, forget bool) (anyGone bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.restoredSince(sent) {
		return false
	}
	now := time.Now()
	for i, name := range names {
		m := g.memos[name]
		if m == nil || !m.used.Before(sent.Time) {
			continue
		}
		m.checked = now
		if i < len(records) {
			lock, tick := m.lacks(records[i], now)
			anyGone = anyGone || lock || tick
			if forget && lock {
				m.lock.until = time.Time{}
			}
			if forget && tick {
				m.lastTick = time.Time{}
			}
			if r := records[i]; r.Held && r.Owner != "" && r.Owner == m.lock.owner && r.Left > 0 {
				// Anybody can move the end of a pause, or make one of a hold that was about to end.
				m.lock.idle = m.lock.idle || !m.lock.live(now)
				m.lock.lastUntil(now.Add(r.Left))
			}
			m.inspected(records[i], sent.Time, now)
		}
		if i < len(runs) {
			gone := runs[i].Version < m.run.Version
			if anyGone = anyGone || gone; forget || !gone {
				m.run = runs[i]
			}
		}
	}
	return anyGone
}
