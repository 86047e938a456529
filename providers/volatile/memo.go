package volatile

import (
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/runs"
)

// A memo is what this process knows of one name. Its times are on the process's
// clock, but for since and the ticks.
type memo struct {
	lock lock
	// lastTick was first seen by a call that was sent at tickSeen.
	lastTick, tickSeen time.Time
	// tickRecorded says that the winner of lastTick is thought to record its run.
	tickRecorded bool
	run          shedlock.RunRecord

	// used is when a caller last dealt with the name.
	used time.Time
	// checked is when the memo last agreed with the store; zero asks for a check.
	checked time.Time
}

// A lock is this process's latest acquisition of a name, or anybody's pause.
type lock struct {
	owner string
	token int64
	// since is set for a pause that was read from the store.
	since time.Time
	// granted is when the claim was answered.
	granted time.Time
	// until is no earlier than the lock's end, and zero once it is known to be over.
	until time.Time
	// expires is the latest that until has been. A snapshot of the store may have
	// the lock until then.
	expires time.Time
	// tick is the claim's, and previousTick the last tick as the claim found it.
	tick, previousTick time.Time
	// idle says that no task is under it: it is a hold or a pause.
	idle bool
	// lapsed says that the store lacked the lock while it granted claims.
	lapsed bool
}

func (l *lock) live(now time.Time) bool { return l.until.After(now) }

func (l *lock) lastUntil(t time.Time) {
	if l.until = t; t.After(l.expires) {
		l.expires = t
	}
}

// update calls f with the memo of a name, which it creates if need be.
func (g *Guard) update(name string, now time.Time, f func(*memo)) {
	if g.closed {
		return
	}
	m := g.memos[name]
	if m == nil {
		if m = new(memo); g.memos == nil {
			g.memos = make(map[string]*memo)
		}
		g.memos[name] = m
	}
	m.used = now
	f(m)
	if g.timer == nil {
		g.checkAfter(checkEvery)
	}
}

// memoOf returns the memo whose lock is the grant's, or nil.
func (g *Guard) memoOf(grant shedlock.Grant) *memo {
	if m := g.memos[grant.Name]; m != nil && m.lock.owner == grant.Owner {
		return m
	}
	return nil
}

// empty reports whether the memo has nothing to restore.
func (m *memo) empty(now time.Time) bool {
	return m.lastTick.IsZero() && m.run.Version == 0 && !m.lock.expires.After(now)
}

// raiseTick takes in a last tick. Replies come in any order, so an earlier one
// is no news.
func (m *memo) raiseTick(tick, sent time.Time, recorded bool) {
	if tick.After(m.lastTick) {
		m.lastTick, m.tickSeen, m.tickRecorded = tick, sent, recorded
	}
}

func (m *memo) claimed(c shedlock.Claim, a shedlock.Answer, sent, now time.Time) {
	switch a.Verdict {
	case shedlock.Granted:
		m.lock = lock{owner: c.Owner, token: a.Token, granted: now, tick: c.Tick, previousTick: a.LastTick}
		m.lock.idle = shedlock.Record{Held: true, Owner: c.Owner}.Paused()
		m.lock.lastUntil(now.Add(c.For))
		if m.checked = now; !c.Tick.IsZero() {
			m.lastTick, m.tickSeen, m.tickRecorded = c.Tick, sent, false
		}
	case shedlock.TickDone:
		// A refusal does not name the winner, which is likely to be a node like this one.
		m.raiseTick(a.LastTick, sent, runs.Lock{Owner: c.Owner}.Marked())
	case shedlock.Held:
		// It may be a pause, which a refusal does not show.
		m.checked = time.Time{}
	}
}

func (m *memo) extended(e shedlock.Extension, now time.Time) {
	if until := now.Add(e.For); !m.lock.until.IsZero() && until.After(m.lock.until) {
		m.lock.lastUntil(until)
	}
	m.checked = now
}

func (m *memo) released(r shedlock.Release, now time.Time) {
	if r.Abandon && m.lock.tick.Equal(m.lastTick) {
		m.lastTick, m.tickRecorded = m.lock.previousTick, false
	}
	if r.Hold > 0 {
		m.lock.idle = true
		m.lock.lastUntil(now.Add(r.Hold))
		return
	}
	m.lock.until = time.Time{}
	// A snapshot is unlikely to have caught a brief lock, and there can be millions.
	if now.Sub(m.lock.granted) < checkEvery {
		m.lock = lock{}
	}
}

// inspected takes in what a record adds to the memo.
func (m *memo) inspected(r shedlock.Record, sent, now time.Time) {
	if m.raiseTick(r.LastTick, sent, false); r.LastTick.Equal(m.lastTick) {
		m.tickRecorded = runs.Lock{Owner: r.Owner, LastTick: runs.At(r.LastTick)}.MarksLastTick()
	}
	if isPause(r) && !m.lock.live(now) {
		m.lock = lock{owner: r.Owner, token: r.Token, since: r.Since, idle: true}
		m.lock.lastUntil(now.Add(r.Left))
	}
}

// isPause reports whether a record shows a pause. One that took over a run's lock
// keeps that run's owner, and shows only if it has no end.
func isPause(r shedlock.Record) bool {
	return r.Paused() || r.Held && r.Left > runs.Forever/2 && runs.Lock{Owner: r.Owner}.Marked()
}

// lacks reports whether a record lacks the memo's live lock or its last tick.
func (m *memo) lacks(r shedlock.Record, now time.Time) (lock, tick bool) {
	return m.lock.live(now) && (!r.Held || r.Owner != m.lock.owner), r.LastTick.Before(m.lastTick)
}
