// Package memory keeps locks in one process's memory. It excludes goroutines,
// not nodes, and so is for tests and development.
package memory

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
)

const pageSize = 1000

// Provider is an in-memory [shedlock.Provider]. Like a SQL table, it keeps one
// record for every name that it has seen.
type Provider struct {
	mu      sync.Mutex
	records map[string]*record
}

type record struct {
	owner        string
	since, until time.Time
	token        int64
	// previousTick is the last tick as the owner's claim found it.
	lastTick, previousTick time.Time
}

// New returns an empty store.
func New() *Provider { return &Provider{records: make(map[string]*record)} }

// Traits implements [shedlock.Provider].
func (*Provider) Traits() shedlock.Traits { return shedlock.Traits{} }

// Close does nothing.
func (*Provider) Close() error { return nil }

// Acquire implements [shedlock.Provider].
func (p *Provider) Acquire(_ context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, now := p.records[c.Name], time.Now()
	if r.heldBy(c.Owner, now) {
		return shedlock.Answer{Verdict: shedlock.Granted, Token: r.token, LastTick: r.previousTick}, nil
	}
	a := c.Judge(r.view(c.Name, now))
	if a.Verdict != shedlock.Granted {
		return a, nil
	}
	if r == nil {
		r = new(record)
		p.records[c.Name] = r
	}
	r.owner, r.since, r.until, r.token, r.previousTick = c.Owner, now, now.Add(c.For), a.Token, r.lastTick
	if !c.Tick.IsZero() {
		r.lastTick = c.Tick
	}
	return a, nil
}

// Extend implements [shedlock.Provider].
func (p *Provider) Extend(_ context.Context, e shedlock.Extension) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, now := p.records[e.Name], time.Now()
	if !r.heldBy(e.Owner, now) {
		return shedlock.ErrLost
	}
	if until := now.Add(e.For); until.After(r.until) {
		r.until = until
	}
	return nil
}

// Release implements [shedlock.Provider].
func (p *Provider) Release(_ context.Context, rel shedlock.Release) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, now := p.records[rel.Name], time.Now()
	if rel.Abandon && r != nil && r.owner == rel.Owner {
		r.lastTick = r.previousTick
	} else if !r.heldBy(rel.Owner, now) {
		return shedlock.ErrLost
	}
	r.until = now.Add(rel.Hold)
	return nil
}

// Inspect implements [shedlock.Provider].
func (p *Provider) Inspect(_ context.Context, name string) (shedlock.Record, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.records[name].view(name, time.Now()), nil
}

// List implements [shedlock.Lister], in the order of the names.
func (p *Provider) List(_ context.Context, prefix string, page func([]shedlock.Record) error) error {
	var found []shedlock.Record
	p.mu.Lock()
	now := time.Now()
	for name, r := range p.records {
		if strings.HasPrefix(name, prefix) {
			found = append(found, r.view(name, now))
		}
	}
	p.mu.Unlock()
	slices.SortFunc(found, func(a, b shedlock.Record) int { return strings.Compare(a.Name, b.Name) })
	for records := range slices.Chunk(found, pageSize) {
		if err := page(records); err != nil {
			return err
		}
	}
	return nil
}

// Unlock implements [shedlock.Unlocker].
func (p *Provider) Unlock(_ context.Context, seen shedlock.Record, forgetTick bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, now := p.records[seen.Name], time.Now()
	switch {
	case r == nil:
		return nil
	case r.heldBy(seen.Owner, now):
		r.until = now
	case now.Before(r.until):
		return shedlock.ErrHeld
	}
	if forgetTick {
		r.lastTick, r.previousTick = time.Time{}, time.Time{}
	}
	return nil
}

func (r *record) heldBy(owner string, now time.Time) bool {
	return r != nil && r.owner == owner && now.Before(r.until)
}

func (r *record) view(name string, now time.Time) shedlock.Record {
	if r == nil {
		return shedlock.Record{Name: name, Now: now}
	}
	left := max(0, r.until.Sub(now))
	return shedlock.Record{
		Name: name, Held: left > 0, Owner: r.owner, Since: r.since, Left: left,
		Token: r.token, LastTick: r.lastTick, Now: now,
	}
}
