package mongo

import (
	"cmp"
	"context"
	"regexp"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
)

const pageSize = 1000

// Inspect implements [shedlock.Provider].
func (p *Provider) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	r, err := p.read(ctx, written{}, named(name))
	if err != nil || len(r.documents) == 0 {
		return shedlock.Record{Name: name, Now: r.now}, err
	}
	d := r.documents[0]
	d.name = name // A collation may have matched another spelling.
	return d.record(r.now), d.err
}

// List implements [shedlock.Lister], in the order of the names. A document that
// is not a lock hides no others: the error that names it comes last.
func (p *Provider) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	var malformed error
	prefixed := op("$regex", "^"+regexp.QuoteMeta(prefix))
	for names := prefixed; ; {
		r, err := p.read(ctx, written{}, op("$match", op("_id", names)), op("$sort", op("_id", 1)), op("$limit", pageSize))
		if err != nil {
			return err
		}
		records := make([]shedlock.Record, 0, len(r.documents))
		for _, d := range r.documents {
			if malformed = cmp.Or(malformed, d.err); d.err == nil {
				records = append(records, d.record(r.now))
			}
		}
		if err := page(records); err != nil {
			return err
		}
		if len(r.documents) < pageSize {
			return malformed
		}
		names = append(op("$gt", r.documents[pageSize-1].name), prefixed...)
	}
}

// Unlock implements [shedlock.Unlocker].
func (p *Provider) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	sameOwner := op("$eq", bson.A{op("$ifNull", bson.A{"$" + ownerField, ""}), literal(seen.Owner)})
	filter := bson.D{{Key: "_id", Value: seen.Name}, {Key: "$expr", Value: op("$or", bson.A{sameOwner, op("$not", bson.A{isLive})})}}
	pipeline := bson.A{op("$set", op(untilField, op("$min", bson.A{"$" + untilField, now})))}
	if forgetTick {
		pipeline = append(pipeline, op("$unset", bson.A{tickField, previousTickField}))
	}
	w, err := p.update(ctx, updateAll(filter, pipeline))
	if err != nil || w.matched > 0 {
		return err
	}
	r, err := p.read(ctx, w, named(seen.Name))
	if err == nil && len(r.documents) > 0 {
		return shedlock.ErrHeld
	}
	return err
}
