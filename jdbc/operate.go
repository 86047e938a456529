package jdbc

import (
	"cmp"
	"context"
	"strings"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/jdbc/internal/pool"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Inspect implements [shedlock.Provider]. It also works on a read-only server.
func (p *Provider) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	records, err := p.InspectBatch(ctx, []string{name})
	if err != nil {
		return shedlock.Record{}, err
	}
	return records[0], nil
}

// InspectBatch implements [shedlock.BatchInspector].
func (p *Provider) InspectBatch(ctx context.Context, names []string) ([]shedlock.Record, error) {
	var records []shedlock.Record
	var unreadable error
	err := p.do(ctx, false, func(s pool.Session, t *lockTable) error {
		found, snapshot, err := p.find(ctx, s, t, names)
		records = storeutil.Map(names, func(name string) shedlock.Record {
			l, err := t.decode(first(found[name]), rules.At(snapshot.Now))
			unreadable = cmp.Or(unreadable, err)
			return l.Record(name, l.now)
		})
		return err
	})
	if err := cmp.Or(err, unreadable); err != nil {
		return nil, err
	}
	return records, nil
}

// List implements [shedlock.Lister], in the table's order of the names. A row
// that cannot be understood is an error once the others have been listed.
func (p *Provider) List(ctx context.Context, prefix string, yield func([]shedlock.Record) error) error {
	var unreadable error
	err := p.eachPage(ctx, prefix, func(found page) error {
		records := make([]shedlock.Record, 0, len(found.rows))
		for _, r := range found.rows {
			// The collation may ignore letter case.
			if !strings.HasPrefix(r.Key, prefix) {
				continue
			}
			l, err := found.table.decode(&r, rules.At(found.now))
			if unreadable = cmp.Or(unreadable, err); err == nil {
				records = append(records, l.Record(r.Key, l.now))
			}
		}
		return yield(records)
	})
	return cmp.Or(err, unreadable)
}

// Unlock implements [shedlock.Unlocker]. It rewrites a row of Java's as Go's, so
// that its holder's release finds nothing to prolong.
func (p *Provider) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	return storeutil.Only(p.update(ctx, []request{{name: seen.Name}}, false, func(_ int, l lock, _ *rules.Entry) (*rules.Entry, error) {
		return rules.Unlock(l.Entry, l.now, seen, forgetTick)
	}))
}

// Prunable implements [shedlock.Pruner]. A Java node adds a name's row only
// once, and skips the job from then on if the row is gone. So no row is prunable
// if [WithTimeZone] says that Java shares the table, nor one that Go never took.
func (p *Provider) Prunable(seen shedlock.Record) bool { return p.zone == nil && seen.Token > 0 }

// Prune implements [shedlock.Pruner]. The user needs the right to DELETE.
func (p *Provider) Prune(ctx context.Context, seen []shedlock.Record) ([]bool, error) {
	deleted := make([]bool, len(seen))
	requests := storeutil.Map(seen, func(r shedlock.Record) request { return request{name: r.Name} })
	errs, err := p.update(ctx, requests, false, func(i int, l lock, sent *rules.Entry) (*rules.Entry, error) {
		if l.stored == nil {
			deleted[i] = sent != nil
			return nil, nil
		}
		if deleted[i] = p.Prunable(seen[i]) && rules.Prune(l.Entry, l.now, seen[i]); deleted[i] {
			return deletion, nil
		}
		return nil, nil
	})
	if err != nil {
		return nil, err
	}
	// A row that was locked, or taken by Java, is in use.
	for i, err := range errs {
		deleted[i] = deleted[i] && err == nil
	}
	return deleted, nil
}
