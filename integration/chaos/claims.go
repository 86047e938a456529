package main

import (
	"context"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
)

// A claimLog follows a node's claims for scheduled jobs, which the scheduler
// makes out of the node's sight.
type claimLog struct {
	// open has the claims that await their answer, by claimKey.
	open sync.Map
	// granted has each job's latest grant, by name.
	granted sync.Map
}

type claimKey struct {
	name string
	tick int64
}

// observer returns the executor's observer, which records each claim and how it ended.
func (l *claimLog) observer(r recorder, jobs []job) shedlock.Observer {
	scheduled := slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return j.period == 0 })
	return func(ctx context.Context, e shedlock.Event) context.Context {
		if !slices.ContainsFunc(scheduled, func(j job) bool { return j.Name == e.Name }) {
			return ctx
		}
		key := claimKey{e.Name, e.Tick.UnixMilli()}
		switch e.Kind {
		case shedlock.EventAttempt:
			id := runID{e.Name, os.Getpid(), now()}
			l.open.Store(key, id)
			r.record(event{Kind: asked, Run: id, Tick: e.Tick})
		case shedlock.EventAcquire:
			if id, ok := l.open.LoadAndDelete(key); ok {
				l.granted.Store(e.Name, id)
			}
		case shedlock.EventSkip:
			if id, ok := l.open.LoadAndDelete(key); ok {
				r.record(event{Kind: refused, Run: id.(runID), Tick: e.Tick})
			}
		case shedlock.EventStoreError:
			l.storeError(r, e.Name, e.Tick)
		}
		return ctx
	}
}

// storeError ends the open claim for a tick. A failed renewal or release has none.
func (l *claimLog) storeError(r recorder, name string, tick time.Time) {
	if id, ok := l.open.LoadAndDelete(claimKey{name, tick.UnixMilli()}); ok {
		r.record(event{Kind: unanswered, Run: id.(runID), Tick: tick, At: now()})
	}
}

// sent returns when the node asked for the lock that it now holds.
func (l *claimLog) sent(name string) time.Duration {
	id, _ := l.granted.Load(name)
	return id.(runID).Sent
}
