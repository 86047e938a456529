// Package dynamodb keeps locks in an Amazon DynamoDB table, in the items that
// Java's ShedLock uses. Importing it registers the URL scheme:
//
//	dynamodb://TABLE?region=eu-west-1
//
// A condition in DynamoDB cannot ask for the time, so the provider follows the
// service's clock by the Date header of its replies, and never uses the node's.
// That header counts whole seconds, and all doubt goes to the holder: a lock
// ends up to three seconds late, and not early.
package dynamodb

import (
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// Provider is a [shedlock.Provider] over one DynamoDB table. It is also a
// [shedlock.Prefetcher], [shedlock.Lister], [shedlock.Unlocker], [shedlock.Pruner],
// [shedlock.RunStore] and [shedlock.Checker].
type Provider struct {
	*locks
	pruner
	runs
	store *store
	// transport is nil if the client is the caller's.
	transport *storeutil.Transport
}

type (
	locks  = cas.Provider[*version]
	pruner = cas.Pruner[*version]
	runs   = cas.Runs
	item   = cas.Item[*version]
)

// An Option changes a default of [New].
type Option func(*Provider)

// WithPartitionKey names the table's partition key, a string that holds the
// lock's name. The default, as in Java, is "_id".
func WithPartitionKey(attribute string) Option {
	return func(p *Provider) { p.store.partitionKey = attribute }
}

// WithSortKey names the table's sort key, a string that holds the lock's name
// followed by "_SortKey", as in Java. By default the table has none.
func WithSortKey(attribute string) Option {
	return func(p *Provider) { p.store.sortKey = attribute }
}

// New returns a provider that uses client and the table of that name or ARN.
// It makes no call; see [Provider.CreateTable]. An error wraps [shedlock.ErrConfig].
func New(client *dynamodb.Client, table string, options ...Option) (*Provider, error) {
	if client == nil {
		return nil, fmt.Errorf("%w: the DynamoDB client is nil", shedlock.ErrConfig)
	}
	p, err := configure(table, options)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", shedlock.ErrConfig, err)
	}
	p.store.client = client
	return p, nil
}

func configure(table string, options []Option) (*Provider, error) {
	s := &store{table: table, partitionKey: "_id"}
	l := cas.New(s)
	p := &Provider{locks: l, pruner: cas.NewPruner(l, s), runs: cas.NewRuns(s), store: s}
	for _, option := range options {
		option(p)
	}
	switch {
	case table == "":
		return nil, errors.New("the table's name is empty")
	case s.partitionKey == "":
		return nil, errors.New("the partition key's name is empty")
	case s.partitionKey == s.sortKey:
		return nil, fmt.Errorf("%q cannot be both the partition key and the sort key", s.sortKey)
	}
	return p, nil
}

// Close closes the client's connections if it was opened from a URL.
func (p *Provider) Close() error {
	if p.transport != nil {
		p.transport.Close()
	}
	return nil
}
