package jdbc

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/dialect"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
	"github.com/shedlock-go/shedlock/providers/rules"
)

// A rule decides request i from its lock. It returns the entry to write, nil if
// there is nothing to write, or [deletion]. It is asked again if the write is
// not known to have been applied; sent is then the entry that it returned before.
type rule func(i int, l lock, sent *rules.Entry) (*rules.Entry, error)

// deletion is a rule's result that deletes the row.
var deletion = new(rules.Entry)

// A request is one call on its way through [Provider.update].
type request struct {
	index int
	name  string
	// sent is the last entry that was written or tried, and row is how it is stored.
	sent *rules.Entry
	row  row
	// change is the write to try next.
	change dialect.Change
}

// An update is the state of [Provider.update].
type update struct {
	*Provider
	rule    rule
	start   time.Time
	pending []*request
	errs    []error
}

// update serves a batch of calls, and returns the error of each. In a round it
// reads the rows, which locks none, decides each by the rule, and writes the
// results in one statement, each on condition that its row is still as it was
// read. If that statement did not write all of them, another round follows.
func (p *Provider) update(ctx context.Context, names []string, create bool, decide rule) ([]error, error) {
	u := update{p, decide, time.Now(), make([]*request, len(names)), make([]error, len(names))}
	for i, name := range names {
		u.pending[i] = &request{index: i, name: name}
	}
	err := p.do(ctx, create, func(s pool.Session, t *lockTable) error {
		for round := 0; len(u.pending) > 0; round++ {
			pool.Backoff(round)
			if err := u.round(ctx, s, t, round == pool.MaxRounds); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return u.errs, nil
}

// round leaves the requests pending that need another. The last round only reads.
func (u *update) round(ctx context.Context, s pool.Session, t *lockTable, last bool) error {
	found, snapshot, err := u.find(ctx, s, t, collect(u.pending, func(r *request) string { return r.name }))
	if err != nil {
		return err
	}
	// A replica's rows may be behind, so not even a refusal can rest on them.
	if snapshot.ReadOnly {
		return dialect.ErrReadOnly
	}
	deadline := pool.Deadline(ctx, snapshot.Now)
	var writing []*request
	for _, r := range u.pending {
		write, err := u.decide(t, r, found[r.name], snapshot.Now)
		switch u.errs[r.index] = err; {
		case errors.Is(err, dialect.ErrStale):
			return err
		case write && err == nil && last:
			u.errs[r.index] = u.unfinished(found[r.name] == nil)
		case write && err == nil:
			writing = append(writing, r)
		}
	}
	applied, err := s.Write(ctx, t.sql(), collect(writing, func(r *request) dialect.Change { return r.change }), deadline)
	wait, rowWait := errors.AsType[dialect.RowWaitError](err)
	u.pending = nil
	for i, r := range writing {
		switch {
		case applied[i] && r.change.Op() != dialect.Insert:
			// It is done. An insert is not, as only a read tells its token.
		case rowWait && r.change.Op() == wait.Op && len(u.errs) > 1:
			// The one locked row must not hold up the others.
			u.errs[r.index], err = shedlock.ErrSendAlone, nil
		default:
			u.pending = append(u.pending, r)
		}
	}
	return err
}

// decide applies the rule to a request's rows, and reports whether r.change is
// to be written.
func (u *update) decide(t *lockTable, r *request, rows []dialect.Row, now time.Time) (write bool, err error) {
	if len(rows) > 1 {
		u.locks.Forget()
		return false, fmt.Errorf("lock %q has several rows; delete them and make column %s unique", r.name, t.Key.Name)
	}
	l, err := t.decode(first(rows), now)
	if err != nil || r.sent != nil && r.sent != deletion && l.row == r.row {
		return false, err
	}
	next, err := u.rule(r.index, l, r.sent)
	if next == nil || err != nil {
		return false, err
	}
	r.change = dialect.Change{Row: dialect.Row{Key: r.name}}
	if l.stored != nil {
		r.change.Key, r.change.Version = l.stored.Key, t.Version(l.stored)
	} else if err := u.checkNewName(t, r.name); err != nil {
		return false, err
	}
	if r.sent = next; next == deletion {
		return true, nil
	}
	r.row = t.encode(l, *next)
	r.change.Values = r.row.values()
	return r.row != l.row, t.Fields[byField].Fits("owner", r.row.by)
}

// trustCatalog is how long a description of the table is trusted for adding rows.
const trustCatalog = time.Second

// checkNewName precedes an insert, the one write that relies on the unique key
// and on the length of the name's column. Either may have changed.
func (u *update) checkNewName(t *lockTable, name string) error {
	err := t.Key.Fits("name", name)
	// Even a strict database cuts off trailing spaces without an error.
	doubtful := err != nil || strings.HasSuffix(name, " ")
	if age := u.start.Sub(t.described); age > trustCatalog || age > 0 && doubtful {
		return dialect.ErrStale
	}
	return err
}

// unfinished returns the error for a request that has used up its rounds.
func (u *update) unfinished(noRow bool) error {
	switch {
	case len(u.errs) > 1:
		return shedlock.ErrSendAlone
	case noRow:
		return errors.New("the table does not keep a row of this name; it may have a second unique key, or a trigger")
	}
	return pool.ErrContended
}

// collect returns a part of each item.
func collect[T, U any](items []T, part func(T) U) []U {
	parts := make([]U, len(items))
	for i, item := range items {
		parts[i] = part(item)
	}
	return parts
}
