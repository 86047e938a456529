package jdbc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
)

// JobLocks is a [shedlock.Provider] over a MySQL or MariaDB table of the
// hand-made job_locks scheme: one row a job, with a status and a version. It
// shares the table, unaltered, with the code that was written for it, which
// takes a job by setting status to 1 and adding one to version, and frees it by
// setting status to 0.
//
// The table has no room for ticks or an owner's name, and counts whole seconds.
// JobLocks is a [shedlock.Lister], [shedlock.Unlocker] and [shedlock.Checker].
type JobLocks struct {
	db *sql.DB
	config
	// table is how the table last looked, or nil if it must be looked at.
	table atomic.Pointer[jobTable]
	// creating is held while a row is added, so that only nodes race for that.
	creating chan struct{}
	tries    jobTries
	sweeper  jobSweeper
}

var _ interface {
	shedlock.Provider
	shedlock.Lister
	shedlock.Unlocker
	shedlock.Checker
} = (*JobLocks)(nil)

// NewJobLocks is [New] for a job_locks table. It takes [WithTable], whose
// default here is "job_locks", and [WithoutCreate].
func NewJobLocks(db *sql.DB, options ...Option) (*JobLocks, error) {
	p, err := New(db, append([]Option{WithTable("job_locks")}, options...)...)
	if err != nil {
		return nil, err
	}
	if usual, _ := newConfig(nil); p.zone != nil || p.columns != usual.columns {
		return nil, invalid("the job_locks layout has fixed columns and needs no time zone; leave those settings out")
	}
	return &JobLocks{db: db, config: p.config, creating: make(chan struct{}, 1)}, nil
}

// Ping is [Provider.Ping] for a job_locks table.
func (p *JobLocks) Ping(ctx context.Context) error {
	if _, err := p.load(ctx); !errors.Is(err, errNoTable) {
		return explain(err)
	}
	return nil
}

// Close stops the provider's timers. It
// leaves the [sql.DB] open.
func (p *JobLocks) Close() error {
	p.sweeper.stop()
	return nil
}

// Traits implements [shedlock.Provider].
func (*JobLocks) Traits() shedlock.Traits {
	return shedlock.Traits{Slack: time.Second, NoTicks: true, NoOwner: true}
}

// Acquire implements [shedlock.Provider]. Like the scheme's own code, it reads
// the row and then writes it if its version is still the same.
func (p *JobLocks) Acquire(ctx context.Context, c shedlock.Claim) (a shedlock.Answer, err error) {
	if !c.Tick.IsZero() {
		return a, fmt.Errorf("a job_locks table cannot keep ticks: %w", errors.ErrUnsupported)
	}
	err = p.with(ctx, func(s jobSession) error {
		if err := s.nameColumn.fits("name", c.Name); err != nil {
			return err
		}
		a, err = s.claim(ctx, &c)
		return err
	})
	return a, err
}

// jobRounds is how often a claim may find that the row changed under it. A
// first round may go on adding the row.
const jobRounds = 4

func (s jobSession) claim(ctx context.Context, c *shedlock.Claim) (shedlock.Answer, error) {
	for range jobRounds {
		r, err := s.readToDecide(ctx, c.Name)
		if err == nil && r == nil {
			err = s.create(ctx, c.Name)
		}
		switch {
		case err != nil:
			return shedlock.Answer{}, err
		case r == nil:
			continue
		case r.live() && s.p.tries.made(c.Owner, r.jobMark):
			return r.granted(), nil
		case r.live():
			return shedlock.Answer{Verdict: shedlock.Held, Left: r.left()}, nil
		}
		mark, err := r.next(shedlock.Record{Held: true, Owner: c.Owner}.Paused())
		if err != nil {
			return shedlock.Answer{}, err
		}
		s.p.tries.add(c, mark)
		won, err := s.take(ctx, r, mark, c.For)
		if won || err != nil {
			return mark.granted(), err
		}
		s.p.tries.undo(c.Owner, mark)
	}
	return shedlock.Answer{}, errJobBusy
}

// errJobBusy is for a call that the table gave no outcome.
var errJobBusy = shedlock.Transient(errors.New("the row keeps changing between a read and a write"))

// Extend implements [shedlock.Provider].
func (p *JobLocks) Extend(ctx context.Context, e shedlock.Extension) error {
	_, err := p.change(ctx, e.Grant, func(s jobSession, m jobMark) (bool, error) { return s.retime(ctx, s.extendRow, m, e.For) })
	return err
}

// Release implements [shedlock.Provider]. The scheme's own code knows no
// expiry, so after a hold a timer sets the row idle. If the process has ended
// by then, the row stays busy for that code until a Go node has run the job.
func (p *JobLocks) Release(ctx context.Context, r shedlock.Release) error {
	mark, err := p.change(ctx, r.Grant, func(s jobSession, m jobMark) (bool, error) {
		switch {
		case r.Abandon:
			return s.free(ctx, s.freeAny, m)
		case r.Hold == 0:
			return s.free(ctx, s.freeLive, m)
		}
		return s.retime(ctx, s.holdRow, m, r.Hold)
	})
	switch {
	case err == nil && r.Hold > 0:
		p.sweepAfter(mark, r.Hold)
	case errors.Is(err, shedlock.ErrLost) && mark != jobMark{}:
		p.sweep(ctx, mark)
	}
	// An abandoned claim may yet land, and be abandoned again.
	if err == nil {
		p.tries.forget(r.Owner)
	}
	return err
}

// change calls write with the mark of a grant, and returns that mark if the row
// had it. It returns ErrLost unless write matched the row.
func (p *JobLocks) change(ctx context.Context, g shedlock.Grant, write func(jobSession, jobMark) (bool, error)) (mark jobMark, err error) {
	lost := false
	err = p.with(ctx, func(s jobSession) error {
		known, ok := g.State.(jobMark)
		if ok {
			if done, err := write(s, known); done || err != nil {
				mark = known
				return err
			}
		}
		// The read finds a mark that the grant lacks, or tells why the write failed.
		r, err := s.readToDecide(ctx, g.Name)
		if err != nil {
			return err
		}
		if r == nil || !r.marked() || r.version != g.Token && !p.tries.made(g.Owner, r.jobMark) {
			lost = true
			return nil
		}
		mark = r.jobMark
		done, err := write(s, mark)
		// A write that changes nothing counts no row.
		lost = !done && !r.live()
		return err
	})
	if err == nil && lost {
		err = shedlock.ErrLost
	}
	return mark, err
}
