package mongo

import (
	"context"
	"math/rand/v2"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Extend implements [shedlock.Provider].
func (p *Provider) Extend(ctx context.Context, e shedlock.Extension) error {
	return storeutil.Only(p.ExtendBatch(ctx, []shedlock.Extension{e}))
}

// ExtendBatch implements [shedlock.Batcher].
func (p *Provider) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	names := storeutil.Map(es, func(e shedlock.Extension) string { return e.Name })
	applies, fields := extending(names, es)
	return p.updateOwned(ctx, names, storeutil.Map(es, func(e shedlock.Extension) string { return e.Owner }), applies, fields)
}

// Release implements [shedlock.Provider].
func (p *Provider) Release(ctx context.Context, r shedlock.Release) error {
	return storeutil.Only(p.ReleaseBatch(ctx, []shedlock.Release{r}))
}

// ReleaseBatch implements [shedlock.Batcher].
func (p *Provider) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	names := storeutil.Map(rs, func(r shedlock.Release) string { return r.Name })
	applies, fields := releasing(names, rs)
	return p.updateOwned(ctx, names, storeutil.Map(rs, func(r shedlock.Release) string { return r.Owner }), applies, fields)
}

// updateOwned sets fields in the documents that still have their owners and for
// which applies holds. It returns ErrLost for the others.
func (p *Provider) updateOwned(ctx context.Context, names, owners []string, applies, fields bson.D) ([]error, error) {
	stamp := newStamp()
	filter := where(named(names...), op("$and", op("$eq", "$"+ownerField, perName(names, owners)), applies))
	w, err := p.update(ctx, p.collection, setAll(filter, append(fields, bson.E{Key: stampField, Value: stamp})))
	if err != nil {
		return nil, err
	}
	return p.whichChanged(ctx, p.collection, names, stamp, w)
}

// newStamp is never zero, which is how a missing stamp reads.
func newStamp() int64 { return rand.Int64() | 1 }

// whichChanged returns nil for each name whose document w gave the stamp, and
// ErrLost for those that it left unchanged. The server only counts what it changed,
// so it takes a read to tell them apart, unless they are all or none.
func (p *Provider) whichChanged(ctx context.Context, collection string, names []string, stamp int64, w written) ([]error, error) {
	switch w.changed {
	case len(names):
		return make([]error, len(names)), nil
	case 0:
		return slices.Repeat([]error{shedlock.ErrLost}, len(names)), nil
	}
	r, err := p.read(ctx, collection, w, doc("$match", append(named(names...), bson.E{Key: stampField, Value: stamp})), doc("$project", doc("_id", 1)))
	if err != nil {
		return nil, err
	}
	stamped := r.byName()
	return storeutil.Map(names, func(name string) error {
		switch {
		case stamped[name] != nil:
			return nil
		case len(stamped) < w.changed: // A later write has replaced a stamp, perhaps this one.
			return errUndecided
		}
		return shedlock.ErrLost
	}), nil
}
