package mongo

import (
	"context"
	"math/rand/v2"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
)

// BatchLimits implements [shedlock.Batcher]. A full batch of the longest names
// is a command of under 4 MB, where the server takes 16.
func (*Provider) BatchLimits() (size, flights int) { return 500, 1 }

// AcquireBatch implements [shedlock.Batcher]. It takes two round trips, and two
// more if some names are new.
func (p *Provider) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	answers, missing, err := p.claim(ctx, cs, nil)
	if err != nil || len(missing) == 0 {
		return answers, err
	}
	fresh := column(missing, func(i int) shedlock.Claim { return cs[i] })
	second, _, err := p.claim(ctx, fresh, column(fresh, create))
	if err != nil {
		return nil, err
	}
	for n, i := range missing {
		answers[i] = second[n]
	}
	return answers, nil
}

// create is the statement that makes a free lock unless c's name has a document.
func create(c shedlock.Claim) bson.D {
	return bson.D{
		{Key: "q", Value: op("_id", c.Name)},
		{Key: "u", Value: op("$setOnInsert", op(untilField, never))},
		{Key: "upsert", Value: true},
	}
}

// claim runs creations, takes what is free and then reads who won. It returns
// the indexes of the claims that have no document.
func (p *Provider) claim(ctx context.Context, cs []shedlock.Claim, creations []bson.D) (answers []shedlock.BatchAnswer, missing []int, err error) {
	statements := creations
	for _, group := range split(cs, func(c shedlock.Claim) bool { return c.Tick.IsZero() }) {
		statements = append(statements, takeAllFree(group))
	}
	w, err := p.update(ctx, statements...)
	if err != nil {
		return nil, nil, err
	}
	found, now, err := p.readNames(ctx, w, column(cs, nameOfClaim))
	if err != nil {
		return nil, nil, err
	}
	answers = make([]shedlock.BatchAnswer, len(cs))
	unseenWins := w.matched - len(creations)
	for i, c := range cs {
		a := &answers[i]
		if d := found[c.Name]; d == nil {
			a.Err, missing = errUndecided, append(missing, i)
		} else if a.Answer, a.Err = d.answer(c, now); a.Verdict == shedlock.Granted {
			unseenWins--
		}
	}
	// A lock that was won has ended already, and any refusal may be its work.
	if unseenWins > 0 {
		for i := range answers {
			if a := &answers[i]; a.Err == nil && a.Verdict != shedlock.Granted {
				a.Err = errUndecided
			}
		}
	}
	return answers, missing, nil
}

// ExtendBatch implements [shedlock.Batcher].
func (p *Provider) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	stamp, grants := rand.Int64(), column(es, func(e shedlock.Extension) shedlock.Grant { return e.Grant })
	names := column(grants, nameOfGrant)
	until := fromNow(perName(names, column(es, func(e shedlock.Extension) int64 { return e.For.Milliseconds() })))
	return p.change(ctx, names, stamp, updateOwn(grants, isLive, stamp, op(untilField, op("$max", bson.A{"$" + untilField, until}))))
}

// ReleaseBatch implements [shedlock.Batcher].
func (p *Provider) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	stamp := rand.Int64()
	var statements []bson.D
	for _, group := range split(rs, func(r shedlock.Release) bool { return r.Abandon }) {
		grants := column(group, func(r shedlock.Release) shedlock.Grant { return r.Grant })
		holds := column(group, func(r shedlock.Release) int64 { return r.Hold.Milliseconds() })
		condition, fields := isLive, op(untilField, fromNow(perName(column(grants, nameOfGrant), holds)))
		if group[0].Abandon {
			condition, fields = nil, append(fields, bson.E{Key: tickField, Value: "$" + previousTickField})
		}
		statements = append(statements, updateOwn(grants, condition, stamp, fields))
	}
	return p.change(ctx, column(rs, func(r shedlock.Release) string { return r.Name }), stamp, statements...)
}

func nameOfGrant(g shedlock.Grant) string { return g.Name }

// updateOwn is the statement that sets fields and stamp in the documents that
// still have the grants' owners and meet condition, if there is one. An owner
// belongs to one name, so the two need not be matched in pairs.
func updateOwn(grants []shedlock.Grant, condition bson.Raw, stamp int64, fields bson.D) bson.D {
	filter := bson.D{
		{Key: "_id", Value: oneOf(column(grants, nameOfGrant))},
		{Key: ownerField, Value: oneOf(column(grants, func(g shedlock.Grant) string { return g.Owner }))},
	}
	if condition != nil {
		filter = append(filter, bson.E{Key: "$expr", Value: condition})
	}
	return updateAll(filter, bson.A{op("$set", append(fields, bson.E{Key: stampField, Value: stamp}))})
}

// change runs statements that leave stamp in the documents that they match, and
// returns ErrLost for the other names. The server only counts the matches, so it
// takes a read to tell which they were, unless they are all or none.
func (p *Provider) change(ctx context.Context, names []string, stamp int64, statements ...bson.D) ([]error, error) {
	w, err := p.update(ctx, statements...)
	switch {
	case err != nil:
		return nil, err
	case w.matched == len(names):
		return make([]error, len(names)), nil
	case w.matched == 0:
		return slices.Repeat([]error{shedlock.ErrLost}, len(names)), nil
	}
	found, _, err := p.readNames(ctx, w, names)
	if err != nil {
		return nil, err
	}
	stamped := column(names, func(name string) bool { return found[name] != nil && found[name].stamp == stamp })
	unseen := w.matched
	for _, ok := range stamped {
		if ok {
			unseen--
		}
	}
	return column(stamped, func(ok bool) error {
		switch {
		case ok:
			return nil
		case unseen > 0: // A later write has replaced a stamp, perhaps this one.
			return errUndecided
		}
		return shedlock.ErrLost
	}), nil
}

// split returns the calls that pass a test and those that fail it, leaving out
// an empty group.
func split[C any](calls []C, test func(C) bool) [][]C {
	groups := make([][]C, 2)
	for _, c := range calls {
		if test(c) {
			groups[0] = append(groups[0], c)
		} else {
			groups[1] = append(groups[1], c)
		}
	}
	return slices.DeleteFunc(groups, func(group []C) bool { return len(group) == 0 })
}
