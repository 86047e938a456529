package mongo

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
)

// A change sets fields in the documents that still have their owners and meet
// a condition.
type change struct {
	names, owners []string
	condition     any
	fields        bson.D
}

func nameOfExtension(e shedlock.Extension) string { return e.Name }
func nameOfRelease(r shedlock.Release) string     { return r.Name }

func extending(es []shedlock.Extension) change {
	names := column(es, nameOfExtension)
	until := fromNow(perName(names, column(es, func(e shedlock.Extension) int64 { return e.For.Milliseconds() })))
	return change{
		names: names, owners: column(es, func(e shedlock.Extension) string { return e.Owner }),
		condition: isLive, fields: op(untilField, op("$max", bson.A{"$" + untilField, until})),
	}
}

// releasing takes releases of which all abandon or none does.
func releasing(rs []shedlock.Release) change {
	names := column(rs, nameOfRelease)
	until := fromNow(perName(names, column(rs, func(r shedlock.Release) int64 { return r.Hold.Milliseconds() })))
	c := change{
		names: names, owners: column(rs, func(r shedlock.Release) string { return r.Owner }),
		condition: isLive, fields: op(untilField, until),
	}
	if rs[0].Abandon {
		c.condition, c.fields = true, append(c.fields, bson.E{Key: tickField, Value: orNull(previousTickField)})
	}
	return c
}

func (c change) stamped(stamp int64) bson.D {
	return append(c.fields, bson.E{Key: stampField, Value: stamp})
}

// applyOne makes a change of one name, or returns ErrLost.
func (p *Provider) applyOne(ctx context.Context, c change) error {
	stamp := newStamp()
	own := op("$and", bson.A{op("$eq", bson.A{"$" + ownerField, literal(c.owners[0])}), c.condition})
	raw, err := p.modify(ctx, c.names[0], bson.A{setIf(own, c.stamped(stamp))})
	if got, _ := raw.Lookup(stampField).Int64OK(); err == nil && got != stamp {
		return shedlock.ErrLost
	}
	return err
}

// apply makes changes that together cover names, and returns ErrLost for each
// name that they passed over. The server only counts what it changed, so it takes
// a read to tell which those were, unless they are all or none.
func (p *Provider) apply(ctx context.Context, names []string, changes ...change) ([]error, error) {
	stamp := newStamp()
	w, err := p.update(ctx, column(changes, func(c change) bson.D {
		// An owner belongs to one name, so the two need not be matched in pairs.
		filter := bson.D{{Key: "_id", Value: oneOf(c.names)}, {Key: ownerField, Value: oneOf(c.owners)}, {Key: "$expr", Value: c.condition}}
		return updateAll(filter, bson.A{op("$set", c.stamped(stamp))})
	})...)
	switch {
	case err != nil:
		return nil, err
	case w.matched == len(names):
		return make([]error, len(names)), nil
	case w.matched == 0:
		return slices.Repeat([]error{shedlock.ErrLost}, len(names)), nil
	}
	found := make(map[string]*document, len(names))
	if _, err := p.readInto(ctx, found, w, names); err != nil {
		return nil, err
	}
	maps.DeleteFunc(found, func(_ string, d *document) bool { return d.stamp != stamp })
	return column(names, func(name string) error {
		switch {
		case found[name] != nil:
			return nil
		case len(found) < w.matched: // A later write has replaced a stamp, perhaps this one.
			return errUndecided
		}
		return shedlock.ErrLost
	}), nil
}

// newStamp is never zero, which is how a missing stamp reads.
func newStamp() int64 { return rand.Int64() | 1 }
