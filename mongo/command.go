package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/shedlock-go/shedlock/providers/storeutil"
)

var (
	majority = bson.E{Key: "writeConcern", Value: doc("w", "majority")}
	// gather is the stage that turns any number of documents, even none, into one.
	gather = doc("$facet", doc(foundField, bson.A{}))
)

// run sends a command to the primary. Unlike a collection's methods, a plain
// command takes neither concerns nor a read preference from the client, and is
// not repeated after a lost reply.
func (p *Provider) run(ctx context.Context, command bson.D) (bson.Raw, error) {
	// Marshaling here keeps the client's own codecs from changing what is stored.
	raw, err := bson.Marshal(command)
	if err != nil {
		return nil, err
	}
	reply, err := p.db.RunCommand(mongo.NewSessionContext(ctx, nil), bson.Raw(raw)).Raw()
	if _, limited := ctx.Deadline(); limited && hasCode(err, maxTimeExpired) {
		// The driver has the server give up a round trip early. A blocked batch
		// is split up only if it is seen to use all its time.
		<-ctx.Done()
	}
	return reply, classify(err)
}

// A written is the outcome of a write.
type written struct {
	// changed counts the documents that an update modified or created.
	changed int
	// at is the write's place in a replica set's history; a single server has none.
	at bson.RawValue
}

// setAll is the statement that sets fields in all that filter matches.
func setAll(filter, fields bson.D) bson.D {
	return bson.D{{Key: "q", Value: filter}, {Key: "u", Value: bson.A{doc("$set", fields)}}, {Key: "multi", Value: true}}
}

func (p *Provider) update(ctx context.Context, collection string, statements ...bson.D) (written, error) {
	reply, err := p.run(ctx, bson.D{{Key: "update", Value: collection}, {Key: "updates", Value: statements}, majority})
	if err != nil {
		return written{}, err
	}
	var counts struct {
		Modified int `bson:"nModified"`
		Upserted []bson.Raw
	}
	err = bson.Unmarshal(reply, &counts)
	return written{counts.Modified + len(counts.Upserted), reply.Lookup("operationTime")}, err
}

// deleteEach deletes the document of each name if that matches its filter, and
// reports which it deleted. The server only counts them, so it takes a read to tell
// them apart, unless they are all or none. A document that another deleted
// meanwhile then counts too.
func (p *Provider) deleteEach(ctx context.Context, collection string, names []string, filters []bson.D) ([]bool, error) {
	if len(names) == 0 {
		return nil, nil
	}
	statements := storeutil.Map(filters, func(filter bson.D) bson.D { return bson.D{{Key: "q", Value: filter}, {Key: "limit", Value: 1}} })
	reply, err := p.run(ctx, bson.D{{Key: "delete", Value: collection}, {Key: "deletes", Value: statements}, majority})
	if err != nil {
		return nil, err
	}
	if n, _ := reply.Lookup("n").AsInt64OK(); n == 0 || int(n) == len(names) {
		return slices.Repeat([]bool{n > 0}, len(names)), nil
	}
	r, err := p.readNamed(ctx, collection, written{at: reply.Lookup("operationTime")}, names)
	left := r.byName()
	return storeutil.Map(names, func(name string) bool { return left[name] == nil }), err
}

func (p *Provider) aggregate(ctx context.Context, collection string, concern bson.E, stages ...bson.D) (bson.Raw, error) {
	return p.run(ctx, bson.D{{Key: "aggregate", Value: collection}, {Key: "pipeline", Value: stages}, {Key: "cursor", Value: bson.D{}}, concern})
}

// A reading is some documents and the server's clock.
type reading struct {
	documents []bson.Raw
	now       time.Time
}

func (r reading) byName() map[string]bson.Raw {
	found := make(map[string]bson.Raw, len(r.documents))
	for _, d := range r.documents {
		name, _ := d.Lookup("_id").StringValueOK()
		found[name] = d
	}
	return found
}

// read returns what stages select. It sees only what a majority has, which no
// election can undo, and at least the write after. The documents come inside one
// result, so there is no cursor to close and a clock even if there are none.
func (p *Provider) read(ctx context.Context, collection string, after written, stages ...bson.D) (r reading, err error) {
	concern := doc("level", "majority")
	if !after.at.IsZero() {
		concern = append(concern, bson.E{Key: "afterClusterTime", Value: after.at})
	}
	sent := time.Now()
	reply, err := p.aggregate(ctx, collection, bson.E{Key: "readConcern", Value: concern}, append(stages, gather, doc("$set", doc(clockField, now)))...)
	if err != nil {
		return r, err
	}
	result, _ := reply.Lookup("cursor", "firstBatch", "0").DocumentOK()
	if r.now, err = p.observe(result.Lookup(clockField), sent); err != nil {
		return r, err
	}
	found, _ := result.Lookup(foundField).ArrayOK()
	values, err := found.Values()
	if err != nil {
		return r, fmt.Errorf("the server's reply has no documents: %w", err)
	}
	r.documents = storeutil.Map(values, func(v bson.RawValue) bson.Raw { return v.Value })
	return r, nil
}

func (p *Provider) readNamed(ctx context.Context, collection string, after written, names []string) (reading, error) {
	return p.read(ctx, collection, after, doc("$match", named(names...)))
}

// readClock reads no document. Unlike a ping, it needs a user with rights, a valid
// namespace and a server that knows the operators that locks depend on.
func (p *Provider) readClock(ctx context.Context) error {
	_, err := p.readNamed(ctx, p.collection, written{}, []string{""})
	return err
}

// observe returns the server's time from a reply to a request that left at sent.
func (p *Provider) observe(clock bson.RawValue, sent time.Time) (time.Time, error) {
	t, ok := timeOf(clock)
	if !ok {
		return t, unsupported(errors.New("the server's reply does not tell its time"))
	}
	p.clock.Observe(t, time.Millisecond, sent)
	return t, nil
}
