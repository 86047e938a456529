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
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeclock"
)

// defaultCollection is Java's name for the collection.
const defaultCollection = "shedLock"

// Provider is a [shedlock.Provider] that keeps one document for each name. It is
// safe for concurrent use.
type Provider struct {
	db         *mongo.Database
	collection string
	clock      storeclock.Clock
}

var (
	_ shedlock.Provider       = (*Provider)(nil)
	_ shedlock.Batcher        = (*Provider)(nil)
	_ shedlock.BatchInspector = (*Provider)(nil)
	_ shedlock.RunStore       = (*Provider)(nil)
	_ shedlock.Lister         = (*Provider)(nil)
	_ shedlock.Pruner         = (*Provider)(nil)
	_ shedlock.Unlocker       = (*Provider)(nil)
	_ shedlock.Checker        = (*Provider)(nil)
)

// An Option changes a default of [New].
type Option func(*Provider)

// WithCollection names the collection. The default is Java's, "shedLock". Run
// records are kept in a second one, whose name adds "Runs".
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

// BatchLimits implements [shedlock.Batcher]. The server works through a batch on
// one thread, so several of this size finish sooner than a large one.
func (*Provider) BatchLimits() (size, inFlight int) { return 100, 1 }
