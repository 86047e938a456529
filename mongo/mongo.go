// Package mongo keeps locks in a MongoDB collection that Java's ShedLock can
// share. Importing it registers the schemes "mongodb" and "mongodb+srv":
//
//	mongodb://user:password@host1:27017,host2:27017/db?replicaSet=rs0&collection=shedLock
//
// The server's clock decides expiry. Every call goes to the primary, and every
// write waits for a majority, whatever the client's settings. No call joins a
// session or transaction that its context carries.
package mongo

import (
	"context"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/shedlock-go/shedlock"
)

// defaultCollection is Java's name for the collection.
const defaultCollection = "shedLock"

// Provider is a [shedlock.Provider] that keeps one document for each name. It
// has all the optional interfaces, and is safe for concurrent use.
type Provider struct {
	db         *mongo.Database
	collection string
}

// An Option changes a default of [New].
type Option func(*Provider)

// WithCollection names the collection. The default is Java's, "shedLock".
func WithCollection(name string) Option { return func(p *Provider) { p.collection = name } }

// New returns a provider that keeps its locks in db. It makes no call; the
// first lock creates the collection. The client remains the caller's to close.
func New(db *mongo.Database, opts ...Option) *Provider {
	p := &Provider{db: db, collection: defaultCollection}
	for _, o := range opts {
		o(p)
	}
	return p
}

// Traits implements [shedlock.Provider].
func (*Provider) Traits() shedlock.Traits { return shedlock.Traits{} }

// Acquire implements [shedlock.Provider].
//
// Its filter is the name alone. So a refusal is a write that changes nothing,
// not a duplicate key, and the server itself settles a race for a new name.
// Such a write still waits until a majority has what it found, which makes a
// repeated claim as safe as the first.
func (p *Provider) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	if c.Tick.IsZero() {
		return p.acquireWithoutTick(ctx, c)
	}
	result, err := p.modify(ctx, c.Name, takeIfFree(c), upsert, bson.E{Key: "fields", Value: withClock})
	if err != nil {
		return shedlock.Answer{}, err
	}
	now, err := clockOf(result)
	if err != nil {
		return shedlock.Answer{}, err
	}
	raw, _ := result.Lookup(foundField).DocumentOK()
	d := parseDocument(raw)
	return d.answer(c, now)
}

// acquireWithoutTick spares the server the cost of adding its clock to the
// reply, since the owner tells the verdict. A refusal then has no time left.
func (p *Provider) acquireWithoutTick(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	raw, err := p.modify(ctx, c.Name, takeIfFree(c), upsert)
	if err != nil {
		return shedlock.Answer{}, err
	}
	switch d := parseDocument(raw); {
	case d.err != nil:
		return shedlock.Answer{}, d.err
	case d.owner == c.Owner:
		return d.granted(), nil
	}
	return shedlock.Answer{Verdict: shedlock.Held}, nil
}

// Extend implements [shedlock.Provider].
func (p *Provider) Extend(ctx context.Context, e shedlock.Extension) error {
	return p.applyOne(ctx, extending([]shedlock.Extension{e}))
}

// Release implements [shedlock.Provider].
func (p *Provider) Release(ctx context.Context, r shedlock.Release) error {
	return p.applyOne(ctx, releasing([]shedlock.Release{r}))
}

// errUndecided is for a call whose record changed between its write and the
// read that was to tell its outcome.
var errUndecided = shedlock.Transient(errors.New("the record changed while the call was in flight"))
