package mongo

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

const pageSize = 1000

// Inspect implements [shedlock.Provider].
func (p *Provider) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	r, err := p.readNamed(ctx, p.collection, written{}, []string{name})
	var d document
	if len(r.documents) > 0 {
		d = parseDocument(r.documents[0])
	}
	return d.Record(name, rules.At(r.now)), cmp.Or(err, d.err)
}

// InspectBatch implements [shedlock.BatchInspector].
func (p *Provider) InspectBatch(ctx context.Context, names []string) ([]shedlock.Record, error) {
	r, err := p.readNamed(ctx, p.collection, written{}, names)
	if err != nil {
		return nil, err
	}
	records := storeutil.Map(names, func(name string) shedlock.Record { return rules.Entry{}.Record(name, rules.At(r.now)) })
	for _, d := range storeutil.Map(r.documents, parseDocument) {
		i := slices.Index(names, d.name)
		switch {
		case d.err != nil:
			return nil, d.err
		case i < 0:
			return nil, fmt.Errorf("the collection's collation takes %q for another name", d.name)
		}
		records[i] = d.Record(d.name, rules.At(r.now))
	}
	return records, nil
}

// List implements [shedlock.Lister], in the order of the names. A document that
// is not a lock hides no others: the error that names it comes last.
func (p *Provider) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	var malformed error
	prefixed := doc("$regex", "^"+regexp.QuoteMeta(prefix))
	for names := prefixed; ; {
		r, err := p.read(ctx, p.collection, written{}, doc("$match", doc("_id", names)), doc("$sort", doc("_id", 1)), doc("$limit", pageSize))
		if err != nil {
			return err
		}
		documents := storeutil.Map(r.documents, parseDocument)
		records := make([]shedlock.Record, 0, len(documents))
		for _, d := range documents {
			if malformed = cmp.Or(malformed, d.err); d.err == nil {
				records = append(records, d.Record(d.name, rules.At(r.now)))
			}
		}
		if err := page(records); err != nil || len(documents) < pageSize {
			return cmp.Or(err, malformed)
		}
		names = append(doc("$gt", documents[pageSize-1].name), prefixed...)
	}
}

// Unlock implements [shedlock.Unlocker].
func (p *Provider) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	fields := bson.D{{Key: untilField, Value: op("$min", "$"+untilField, now)}, {Key: stampField, Value: newStamp()}}
	if forgetTick {
		fields = append(fields, bson.E{Key: tickField, Value: "$$REMOVE"}, bson.E{Key: previousTickField, Value: "$$REMOVE"})
	}
	w, err := p.update(ctx, p.collection, setAll(where(named(seen.Name), op("$or", isAsSeen(seen), op("$not", isLive))), fields))
	if err != nil || w.changed > 0 {
		return err
	}
	r, err := p.readNamed(ctx, p.collection, w, []string{seen.Name})
	if err == nil && len(r.documents) > 0 {
		return shedlock.ErrHeld
	}
	return err
}

// Prunable implements [shedlock.Pruner]. Java creates a document anew when it
// next takes the lock.
func (*Provider) Prunable(shedlock.Record) bool { return true }

// Prune implements [shedlock.Pruner].
func (p *Provider) Prune(ctx context.Context, seen []shedlock.Record) ([]bool, error) {
	names := storeutil.Map(seen, func(r shedlock.Record) string { return r.Name })
	return p.deleteEach(ctx, p.collection, names, storeutil.Map(seen, func(r shedlock.Record) bson.D {
		return where(doc("_id", r.Name), op("$and", isFree, isAsSeen(r)))
	}))
}
