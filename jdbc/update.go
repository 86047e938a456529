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
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A rule decides request i from its lock. It returns the entry to write, nil if
// there is nothing to write, or [deletion]. It is asked again if the write is
// not known to have been applied; if it may have been, sent is then the entry that
// the rule returned before.
type rule func(i int, l lock, sent *rules.Entry) (*rules.Entry, error)

// deletion is a rule's result that deletes the row.
var deletion = new(rules.Entry)

// A request is one call on its way through [Provider.update].
type request struct {
	name string
	// known may be nil.
	known *knownRow

	index int
	// latest is the row as it was last read or written, and err the outcome.
	latest rowVersion
	err    error
	// row is the last one that was tried, and sent its entry if it may have been written.
	sent *rules.Entry
	row  row
}

// newRequest returns a request that starts from a grant's State or a prefetch, if any.
func newRequest(name string, state any) request {
	known, _ := state.(*knownRow)
	return request{name: name, known: known}
}

// An update is the state of [Provider.update].
type update struct {
	*Provider
	rule    rule
	start   time.Time
	pending []*request
	// batched says that there was more than one request.
	batched bool
}

// update serves a batch of calls, and returns the error of each. In a round it
// reads the rows, which locks none, decides each by the rule, and writes the
// results in one statement, each on condition that its row is still as it was
// read. If that statement did not write all of them, another round follows.
func (p *Provider) update(ctx context.Context, requests []request, create bool, decide rule) ([]error, error) {
	u := update{p, decide, time.Now(), make([]*request, len(requests)), len(requests) > 1}
	for i := range requests {
		requests[i].index, u.pending[i] = i, &requests[i]
	}
	begun := false
	err := p.do(ctx, create, func(s pool.Session, t *lockTable) error {
		if !begun {
			begun = true
			if err := u.writeKnown(ctx, s, t); err != nil {
				return err
			}
		}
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
	errs := make([]error, len(requests))
	for i := range requests {
		r := &requests[i]
		if errs[i] = r.err; r.known != nil {
			r.known.Store(new(r.latest))
		}
	}
	return errs, nil
}

// writeKnown is a round without its read, if every request has a known row. It
// goes by an estimate of the database's clock, so it ends only those requests
// whose write is applied: a refusal or an error must come from a read.
func (u *update) writeKnown(ctx context.Context, s pool.Session, t *lockTable) error {
	for _, r := range u.pending {
		if r.known == nil {
			return nil
		}
		v := r.known.Load()
		if v.name != r.name || v.reading.table != t || time.Since(v.reading.at) > knownFor {
			return nil
		}
		r.latest = *v
	}
	now, ok := u.clock.Now()
	if !ok {
		return nil
	}
	now.Likely = now.Earliest
	var writing, unread []*request
	changes := make([]dialect.Change, 0, len(u.pending))
	for _, r := range u.pending {
		if change, write, err := u.decide(t, r, r.latest.stored(), now); write && err == nil {
			writing, changes = append(writing, r), append(changes, change)
		} else {
			r.sent, r.row, unread = nil, row{}, append(unread, r)
		}
	}
	// If the clock has stepped back, a release must not write an end in its future.
	when := dialect.Condition{
		NotBefore: now.Earliest.Truncate(time.Millisecond), Deadline: pool.Deadline(ctx, now.Earliest),
		State: u.pending[0].latest.reading.state,
	}
	u.pending = unread
	return u.write(ctx, s, t, writing, changes, when)
}

// round leaves the requests pending that need another. The last round only reads.
func (u *update) round(ctx context.Context, s pool.Session, t *lockTable, last bool) error {
	found, snapshot, err := u.find(ctx, s, t, storeutil.Map(u.pending, func(r *request) string { return r.name }))
	if err != nil {
		return err
	}
	// A replica's rows may be behind, so not even a refusal can rest on them.
	if snapshot.ReadOnly {
		return dialect.ErrReadOnly
	}
	read, when := &reading{t, time.Now(), snapshot.State}, dialect.Condition{Deadline: pool.Deadline(ctx, snapshot.Now)}
	var writing []*request
	var changes []dialect.Change
	for _, r := range u.pending {
		rows := found[r.name]
		if r.latest = (rowVersion{reading: read}); len(rows) > 1 {
			u.locks.Forget()
			r.err = fmt.Errorf("lock %q has several rows; delete them and make column %s unique", r.name, t.Key.Name)
			continue
		}
		change, write, err := u.decide(t, r, first(rows), rules.At(snapshot.Now))
		switch r.err = err; {
		case errors.Is(err, dialect.ErrStale):
			return err
		case write && err == nil && last:
			r.err = u.unfinished(rows == nil)
		case write && err == nil:
			writing, changes = append(writing, r), append(changes, change)
		}
	}
	u.pending = nil
	return u.write(ctx, s, t, writing, changes, when)
}

// write tries the change of each request, and adds those to the pending ones that are not done.
func (u *update) write(ctx context.Context, s pool.Session, t *lockTable, requests []*request, changes []dialect.Change, when dialect.Condition) error {
	applied, err := s.Write(ctx, t.sql(), changes, when)
	wait, rowWait := errors.AsType[dialect.RowWaitError](err)
	for i, r := range requests {
		switch op := changes[i].Op(); {
		case applied[i] && op != dialect.Insert:
			// It is done. An insert is not, as only a read tells its token.
			r.latest.row = r.row
		case rowWait && op == wait.Op && u.batched:
			// The one locked row must not hold up the others.
			r.err, err = shedlock.ErrSendAlone, nil
		case err == nil && op == dialect.Update && len(changes) == 1:
			r.sent, u.pending = nil, append(u.pending, r)
		default:
			u.pending = append(u.pending, r)
		}
	}
	return err
}

// decide applies the rule to a request's row, which may be nil, and returns the
// change if one is to be written.
func (u *update) decide(t *lockTable, r *request, stored *dialect.Row, now rules.Now) (change dialect.Change, write bool, err error) {
	l, err := t.decode(stored, now)
	if err == nil && stored != nil {
		r.latest.name, r.latest.key, r.latest.row = r.name, stored.Key, l.row
	}
	if err != nil || r.row != (row{}) && l.row == r.row {
		return change, false, err
	}
	next, err := u.rule(r.index, l, r.sent)
	if next == nil || err != nil {
		return change, false, err
	}
	if change.Key = r.name; stored != nil {
		change.Key, change.Version = stored.Key, t.Version(stored)
	} else if err := u.checkNewName(t, r.name); err != nil {
		return change, false, err
	}
	if r.sent = next; next == deletion {
		return change, true, nil
	}
	r.row = t.encode(l, *next)
	change.Values = r.row.values()
	return change, r.row != l.row, t.Fields[byField].Fits("owner", r.row.by)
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
	case u.batched:
		return shedlock.ErrSendAlone
	case noRow:
		return errors.New("the table does not keep a row of this name; it may have a second unique key, or a trigger")
	}
	return pool.ErrContended
}
