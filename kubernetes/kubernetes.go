// Package kubernetes keeps locks in the Leases (coordination.k8s.io) of one
// namespace. Importing it registers the URL scheme:
//
//	kubernetes:                                          in a pod
//	kubernetes://NAMESPACE?kubeconfig=PATH&context=NAME  elsewhere
//
// The account needs the verbs get, list, create, update and delete on leases.
//
// The API server does not expire a Lease, so the provider follows the server's
// clock by the Date header of its replies, and never uses the node's. That header
// counts whole seconds: a lock ends up to three seconds late, and not early.
package kubernetes

import (
	"fmt"

	coordination "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
)

// Provider is a [shedlock.Provider] over the Leases of one namespace. It is also a
// [shedlock.Prefetcher], [shedlock.Lister], [shedlock.Unlocker], [shedlock.Pruner],
// [shedlock.RunStore] and [shedlock.Checker].
type Provider struct {
	*locks
	pruner
	runs   cas.Runs
	client *client
	// claims and records each have a limit, so that neither waits for the other.
	claims, records limit
}

// A lock's version is the Lease as it was read, so that a write keeps what others
// have added to it, such as labels.
type (
	lease  = coordination.Lease
	locks  = cas.Provider[*lease]
	pruner = cas.Pruner[*lease]
	item   = cas.Item[*lease]
)

// New returns a provider that keeps its locks in namespace. It makes no call, and
// does not change config. An error wraps [shedlock.ErrConfig].
//
// The provider ignores config's QPS, Burst and RateLimiter, as a lock that waits
// behind a rate limit can run out. It bounds its requests in flight instead, and
// waits when the server tells it to.
func New(config *rest.Config, namespace string) (*Provider, error) {
	// Without a host, client-go would use localhost.
	if config == nil || config.Host == "" {
		return nil, fmt.Errorf("%w: the Kubernetes configuration names no API server", shedlock.ErrConfig)
	}
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil, fmt.Errorf("%w: namespace %q must be 1 to 63 lower-case letters, digits and inner hyphens", shedlock.ErrConfig, namespace)
	}
	c, err := newClient(config, namespace)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", shedlock.ErrConfig, err)
	}
	s := store{c}
	l := cas.New(s)
	return &Provider{
		locks: l, pruner: cas.NewPruner(l, s), runs: cas.NewRuns(s), client: c,
		claims: limit{free: maxClaims}, records: limit{free: maxRecords},
	}, nil
}

// Close closes the provider's connections. It leaves alone a Transport that was
// set in the configuration.
func (p *Provider) Close() error {
	p.client.own.Close()
	return nil
}
