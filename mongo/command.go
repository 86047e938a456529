package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/shedlock-go/shedlock"
)

const maxTimeExpired = 50

// passingCodes are the server's errors after which a call may succeed.
var passingCodes = []int{
	6, 7, 89, 9001, // a router lost its shard
	91, 11600, // shutdown
	134, 189, 10107, 11602, 13435, 13436, // an election
	24, maxTimeExpired, 64, 262, // time limits
	112, 11000, // a race that the server did not settle
}

var (
	majority = bson.E{Key: "writeConcern", Value: op("w", "majority")}
	upsert   = bson.E{Key: "upsert", Value: true}
)

// run sends a command to the primary. Unlike a collection's methods, a plain
// command takes neither concerns nor a read preference from the client, and is
// not repeated after a lost reply.
func (p *Provider) run(ctx context.Context, command bson.D) (bson.Raw, error) {
	if mongo.SessionFromContext(ctx) != nil {
		ctx = mongo.NewSessionContext(ctx, nil)
	}
	reply, err := p.db.RunCommand(ctx, encode(command)).Raw()
	if err == nil {
		return reply, nil
	}
	codes := slices.DeleteFunc(mongo.ErrorCodes(err), func(code int) bool { return code == 0 })
	if _, limited := ctx.Deadline(); limited && slices.Contains(codes, maxTimeExpired) {
		// The driver has the server give up a round trip early. A blocked batch
		// is split up only if it is seen to use all its time.
		<-ctx.Done()
	}
	lasting := slices.ContainsFunc(codes, func(code int) bool { return !slices.Contains(passingCodes, code) })
	if lasting || errors.Is(err, mongo.ErrClientDisconnected) {
		return nil, err
	}
	return nil, shedlock.Transient(err)
}

// A written is the outcome of a write.
type written struct {
	// matched counts the documents that an update's filters matched.
	matched int
	// at is the write's place in a replica set's history; a lone server has none.
	at bson.RawValue
}

// update runs statements in order.
func (p *Provider) update(ctx context.Context, statements ...bson.D) (written, error) {
	reply, err := p.run(ctx, bson.D{{Key: "update", Value: p.collection}, {Key: "updates", Value: statements}, majority})
	if err != nil {
		return written{}, err
	}
	n, ok := reply.Lookup("n").AsInt64OK()
	if !ok {
		return written{}, errors.New("the server's reply to an update has no count")
	}
	return written{int(n), reply.Lookup("operationTime")}, nil
}

// modify passes one document through pipeline and returns it, or nil if there is
// none. A filter on the name alone spares the server its query planner.
func (p *Provider) modify(ctx context.Context, name string, pipeline bson.A, more ...bson.E) (bson.Raw, error) {
	reply, err := p.run(ctx, append(bson.D{
		{Key: "findAndModify", Value: p.collection},
		{Key: "query", Value: op("_id", name)},
		{Key: "update", Value: pipeline},
		{Key: "new", Value: true},
		majority,
	}, more...))
	result, _ := reply.Lookup("value").DocumentOK()
	return result, err
}

// merge runs a pipeline that ends in $merge.
func (p *Provider) merge(ctx context.Context, pipeline bson.A) (written, error) {
	reply, err := p.aggregate(ctx, pipeline, majority)
	return written{at: reply.Lookup("operationTime")}, err
}

func (p *Provider) aggregate(ctx context.Context, pipeline bson.A, concern bson.E) (bson.Raw, error) {
	return p.run(ctx, bson.D{{Key: "aggregate", Value: p.collection}, {Key: "pipeline", Value: pipeline}, {Key: "cursor", Value: bson.D{}}, concern})
}

// A reading is some documents and the server's clock.
type reading struct {
	documents []document
	now       time.Time
}

// read returns what stages select. It sees only what a majority has, which no
// election can undo, and at least the write after. The documents come inside one
// result, so there is no cursor to close and a clock even if there are none.
func (p *Provider) read(ctx context.Context, after written, stages ...any) (reading, error) {
	concern := op("level", "majority")
	if !after.at.IsZero() {
		concern = append(concern, bson.E{Key: "afterClusterTime", Value: after.at})
	}
	reply, err := p.aggregate(ctx, append(stages, gather, op("$set", op(clockField, now))), bson.E{Key: "readConcern", Value: concern})
	if err != nil {
		return reading{}, err
	}
	result, _ := reply.Lookup("cursor", "firstBatch", "0").DocumentOK()
	var r reading
	if r.now, err = clockOf(result); err != nil {
		return r, err
	}
	found, _ := result.Lookup(foundField).ArrayOK()
	values, err := found.Values()
	if err != nil {
		return r, fmt.Errorf("the server's reply has no documents: %w", err)
	}
	r.documents = make([]document, len(values))
	for i, v := range values {
		raw, _ := v.DocumentOK()
		r.documents[i] = parseDocument(raw)
	}
	return r, nil
}

// readInto adds to found the documents of those names that have one, and
// returns the server's clock.
func (p *Provider) readInto(ctx context.Context, found map[string]*document, after written, names []string) (time.Time, error) {
	r, err := p.read(ctx, after, named(names...))
	for i := range r.documents {
		found[r.documents[i].name] = &r.documents[i]
	}
	return r.now, err
}

func clockOf(result bson.Raw) (time.Time, error) {
	t, ok := result.Lookup(clockField).TimeOK()
	if !ok {
		return t, errors.New("the server's reply does not tell its time; MongoDB 4.4 or later is needed")
	}
	return t.UTC(), nil
}
