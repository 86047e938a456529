package mongo

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

func claimName(c shedlock.Claim) string { return c.Name }

// Acquire implements [shedlock.Provider].
//
// Its filter is the name alone. So a refusal is a write that changes nothing,
// not a duplicate key, and the server itself decides a race for a new name.
// Such a write still waits until a majority has what it found, which makes a
// repeated claim as safe as the first.
func (p *Provider) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	deadline, err := p.serverDeadline(ctx)
	if err != nil {
		return shedlock.Answer{}, err
	}
	sent := time.Now()
	reply, err := p.run(ctx, bson.D{
		{Key: "findAndModify", Value: p.collection},
		{Key: "query", Value: doc("_id", c.Name)},
		{Key: "update", Value: bson.A{fillNew, setIf(claiming([]shedlock.Claim{c}, deadline))}},
		{Key: "upsert", Value: true},
		{Key: "new", Value: true},
		{Key: "fields", Value: bson.D{{Key: foundField, Value: "$$ROOT"}, {Key: clockField, Value: now}}},
		majority,
	})
	if err != nil {
		return shedlock.Answer{}, err
	}
	serverTime, err := p.observe(reply.Lookup("value", clockField), sent)
	if err != nil {
		return shedlock.Answer{}, err
	}
	found, _ := reply.Lookup("value", foundField).DocumentOK()
	return parseDocument(found).answer(c, serverTime)
}

// AcquireBatch implements [shedlock.Batcher]. An update of many documents returns
// none, so it takes the free locks and then reads who won. It does the same again
// for names that turn out to be new.
func (p *Provider) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	answers, fresh, err := p.claimAndRead(ctx, cs, p.takeExisting)
	if err != nil || len(fresh) == 0 {
		return answers, err
	}
	more, _, err := p.claimAndRead(ctx, storeutil.Map(fresh, func(i int) shedlock.Claim { return cs[i] }), p.takeNew)
	if err != nil {
		return nil, err
	}
	for n, i := range fresh {
		answers[i] = more[n]
	}
	return answers, nil
}

// A taker writes fields to the documents of those names for which wins holds.
type taker func(ctx context.Context, names []string, wins, fields bson.D) (written, error)

// claimAndRead also returns the indexes of the claims that have no document.
func (p *Provider) claimAndRead(ctx context.Context, cs []shedlock.Claim, take taker) (answers []shedlock.BatchAnswer, missing []int, err error) {
	deadline, err := p.serverDeadline(ctx)
	if err != nil {
		return nil, nil, err
	}
	names, sent := storeutil.Map(cs, claimName), time.Now()
	wins, fields := claiming(cs, deadline)
	w, err := take(ctx, names, wins, fields)
	if err != nil {
		return nil, nil, err
	}
	r, err := p.readNamed(ctx, p.collection, w, names)
	if err != nil {
		return nil, nil, err
	}
	answers = make([]shedlock.BatchAnswer, len(cs))
	found, took := r.byName(), time.Since(sent)
	for i, c := range cs {
		if found[c.Name] == nil {
			missing = append(missing, i)
		}
		a := &answers[i]
		a.Answer, a.Err = parseDocument(found[c.Name]).answer(c, r.now)
		// If the lock could have been won and have expired before it was read, a
		// refusal proves nothing.
		if a.Err == nil && a.Verdict != shedlock.Granted && took >= c.For-time.Millisecond {
			*a = shedlock.BatchAnswer{Err: errUndecided}
		}
	}
	return answers, missing, nil
}

func (p *Provider) takeExisting(ctx context.Context, names []string, wins, fields bson.D) (written, error) {
	return p.update(ctx, p.collection, setAll(where(named(names...), wins), fields))
}

// takeNew creates documents for the names that still have none. An insert would
// fail where another node is first, and upserts take several times as long.
func (p *Provider) takeNew(ctx context.Context, names []string, wins, fields bson.D) (written, error) {
	reply, err := p.aggregate(ctx, p.collection, majority,
		doc("$match", named(names...)), gather,
		doc("$project", doc("_id", op("$setDifference", literal(names), "$"+foundField+"._id"))),
		doc("$unwind", "$_id"), fillNew,
		doc("$match", where(nil, wins)), doc("$set", fields),
		doc("$merge", bson.D{{Key: "into", Value: p.collection}, {Key: "whenMatched", Value: "keepExisting"}}),
	)
	return written{at: reply.Lookup("operationTime")}, err
}

// serverDeadline returns ctx's deadline by the server's clock, or zero if it has
// none. A claim carries it, so that it spends no tick after its sender has given up.
func (p *Provider) serverDeadline(ctx context.Context) (time.Time, error) {
	for {
		if deadline, known := p.clock.Deadline(ctx); known {
			return deadline, nil
		}
		if err := p.readClock(ctx); err != nil {
			return time.Time{}, err
		}
	}
}
