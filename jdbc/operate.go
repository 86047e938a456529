package jdbc

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

const pageSize = 1000

// Inspect implements [shedlock.Provider]. It also works on a read-only server.
func (p *Provider) Inspect(ctx context.Context, name string) (record shedlock.Record, err error) {
	var unreadable error
	err = p.with(ctx, func(t *table, q querier) error {
		found, err := p.read(ctx, t, q, []string{name})
		var r *row
		if len(found.rows) > 0 {
			r = &found.rows[0]
		}
		record, unreadable = t.fullRecord(name, r, &found)
		return err
	})
	return record, cmp.Or(err, unreadable)
}

func (t *table) fullRecord(name string, r *row, found *reading) (shedlock.Record, error) {
	l, err := t.decode(r, found.now)
	if err != nil {
		return shedlock.Record{}, err
	}
	record := l.record()
	record.Name, record.Since = name, storeutil.FromMillis(t.since(&l))
	return record, nil
}

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// startsWith returns a pattern for LIKE with the escape "!".
func startsWith(prefix string) string { return likeEscaper.Replace(prefix) + "%" }

// List implements [shedlock.Lister], in the table's order of the names. A row
// that cannot be understood is an error once the others have been listed.
func (p *Provider) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	var unreadable error
	for after := ""; ; {
		var t *table
		var found reading
		err := p.with(ctx, func(current *table, q querier) (err error) {
			t = current
			found, err = p.readPage(ctx, t, q, prefix, after)
			return err
		})
		if err != nil {
			return err
		}
		records := make([]shedlock.Record, 0, len(found.rows))
		for i := range found.rows {
			r := &found.rows[i]
			// LIKE may ignore letter case.
			if after = r.name; !strings.HasPrefix(r.name, prefix) {
				continue
			}
			if record, err := t.fullRecord(r.name, r, &found); err == nil {
				records = append(records, record)
			} else if unreadable == nil {
				unreadable = err
			}
		}
		if err := page(records); err != nil || len(found.rows) < pageSize {
			return cmp.Or(err, unreadable)
		}
	}
}

func (p *Provider) readPage(ctx context.Context, t *table, q querier, prefix, after string) (reading, error) {
	found, err := p.read(ctx, t, q, nil)
	if err != nil {
		return found, err
	}
	query, args := t.queries.page(prefix, after)
	err = found.scan(ctx, q, query, args)
	return found, err
}

// Unlock implements [shedlock.Unlocker]. It marks a row of Java's as Go's, so
// that its holder's release finds nothing to prolong.
func (p *Provider) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	return storeutil.Only(errorsOf(p.settle(ctx, 1, func(int) string { return seen.Name }, func(t *table, _ *call, l *lock) (*change, error) {
		m := l.mark
		if forgetTick {
			m.tick, m.previous = 0, 0
		}
		switch {
		case l.live() && l.owner != seen.Owner:
			return nil, shedlock.ErrHeld
		case !l.live() && m == l.mark:
			return nil, nil
		case !l.marked:
			m.owner = fmt.Sprintf("%.120s", m.owner)
		}
		return t.rewrite(l, m, l.now), nil
	})))
}
