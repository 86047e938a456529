// Package joblocks keeps locks in a hand-made job_locks table on MySQL or
// MariaDB, beside the code that was written for that table. Users reach it as
// jdbc.JobLocks.
package joblocks

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
)

// Config says where the table is.
type Config struct {
	// Table is as the user typed it.
	Table dialect.TableName
	// Chosen and NoCreate are those of [pool.Setup].
	Chosen, NoCreate bool
}

// Provider is a [shedlock.Provider] over a job_locks table.
type Provider struct {
	config Config
	pool   *pool.Pool[table]
	// adding is full while a row is added, so that only nodes race for that.
	adding   chan struct{}
	attempts attempts
	sweeper  sweeper
}

var _ interface {
	shedlock.Provider
	shedlock.Lister
	shedlock.Unlocker
	shedlock.Checker
	shedlock.Creator
} = (*Provider)(nil)

// New returns a provider that uses db.
func New(db *sql.DB, c Config) *Provider {
	return &Provider{config: c, pool: pool.New(db, c.describe), adding: make(chan struct{}, 1)}
}

// Ping checks that the database answers and that the table is fit. A missing
// table is no error: the first claim creates it, or says why it cannot.
func (p *Provider) Ping(ctx context.Context) error {
	_, err := p.Created(ctx)
	return err
}

// Created reports whether the table exists. Only a claim creates it.
func (p *Provider) Created(ctx context.Context) (bool, error) { return p.pool.Created(ctx) }

// Close stops the provider's timers. It leaves the [sql.DB] open.
func (p *Provider) Close() error {
	p.sweeper.stop()
	return nil
}

// Traits implements [shedlock.Provider].
func (*Provider) Traits() shedlock.Traits {
	return shedlock.Traits{Slack: time.Second, NoTicks: true, NoOwner: true}
}

// update reads a name's row, which may be nil, and writes what decide returns on
// condition that the row is still as it was read. If it is not, update reads and
// asks again. decide returns nil if there is nothing to write. If add is set, a
// missing row is added first.
func (p *Provider) update(ctx context.Context, name string, add bool, decide func(*row) (*state, error)) error {
	var refusal error
	err := p.pool.Do(ctx, add, func(s pool.Session, t *table) error {
		for round := range pool.MaxRounds {
			pool.Backoff(round)
			r, snapshot, err := t.find(ctx, s, name)
			switch {
			case err != nil:
				return err
			case snapshot.ReadOnly:
				return dialect.ErrReadOnly
			case r == nil && add:
				if err := p.addRow(ctx, s, t, name); err != nil {
					return err
				}
				continue
			}
			var next *state
			if next, refusal = decide(r); next == nil || *next == r.state {
				return nil
			}
			if done, err := t.write(ctx, s, r, *next, pool.Deadline(ctx, snapshot.Now)); done || err != nil {
				return err
			}
		}
		return pool.ErrContended
	})
	return cmp.Or(err, refusal)
}

// Acquire implements [shedlock.Provider].
func (p *Provider) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	if !c.Tick.IsZero() {
		return shedlock.Answer{}, fmt.Errorf("a job_locks table cannot keep ticks: %w", errors.ErrUnsupported)
	}
	var answer shedlock.Answer
	var tried int64
	err := p.update(ctx, c.Name, true, func(r *row) (*state, error) {
		// If we are asked again, the last write was not applied.
		p.attempts.undo(c.Owner, tried)
		switch {
		case r.live() && p.attempts.made(c.Owner, r.version):
			answer = shedlock.Answer{Verdict: shedlock.Granted, Token: r.version}
			return nil, nil
		case r.live():
			answer = shedlock.Answer{Verdict: shedlock.Held, Left: r.left()}
			return nil, nil
		}
		next, err := r.taken(c.For, shedlock.Record{Held: true, Owner: c.Owner}.Paused())
		if err != nil {
			return nil, err
		}
		tried, answer = next.version, shedlock.Answer{Verdict: shedlock.Granted, Token: next.version}
		p.attempts.add(c, tried)
		return &next, nil
	})
	if err != nil {
		return shedlock.Answer{}, err
	}
	return answer, nil
}

// takenBy reports whether r, which may be nil, has the grant's lock, live or expired.
func (p *Provider) takenBy(r *row, g shedlock.Grant) bool {
	return r != nil && r.byGo() && (r.version == g.Token || p.attempts.made(g.Owner, r.version))
}

// Extend implements [shedlock.Provider].
func (p *Provider) Extend(ctx context.Context, e shedlock.Extension) error {
	return p.update(ctx, e.Name, false, func(r *row) (*state, error) {
		if !p.takenBy(r, e.Grant) || !r.live() {
			return nil, shedlock.ErrLost
		}
		if next := r.endingIn(r.now, e.For); next.updated > r.updated {
			return &next, nil
		}
		return nil, nil
	})
}

// Release implements [shedlock.Provider]. The scheme's own code knows no
// expiry, so after a hold a timer sets the row idle. If the process has ended
// by then, the row stays busy for that code until a Go node has run the job.
func (p *Provider) Release(ctx context.Context, release shedlock.Release) error {
	var version int64
	err := p.update(ctx, release.Name, false, func(r *row) (*state, error) {
		switch {
		case !p.takenBy(r, release.Grant):
			return nil, shedlock.ErrLost
		case !r.live() && !release.Abandon:
			// The lock is lost, but the scheme's own code still takes it for held.
			return new(r.freed()), shedlock.ErrLost
		case release.Hold == 0:
			return new(r.freed()), nil
		}
		version = r.version
		return new(r.endingIn(r.now, release.Hold)), nil
	})
	// An abandoned claim that was not found may yet land, and be abandoned again.
	if err != nil {
		return err
	}
	p.attempts.forget(release.Owner)
	if release.Hold > 0 {
		p.sweepAfter(release.Name, version, release.Hold)
	}
	return nil
}
