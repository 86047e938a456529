// Package redis keeps locks in Redis: on one server, behind Sentinel or in a
// Cluster. Its keys are those of Java's ShedLock, so both can share a store.
//
// Importing it registers these URLs with package providers, each also with
// "rediss" for TLS:
//
//	redis://user:password@host:6379/db
//	redis+sentinel://user:password@host1:26379,host2:26379/master/db
//	redis+cluster://user:password@host1:6379,host2:6379
//
// Redis replicates asynchronously, so a failover can lose a write. By default a
// lock therefore counts only once the primary's replicas have it; see
// [WithReplicas]. Eviction, and a restart without persistence, still lose locks.
package redis

import (
	"fmt"
	"strings"
	"sync"
	"unicode"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
)

const (
	defaultPrefix = "job-lock"
	defaultEnv    = "default"
	// batchSize is small enough that the server works on one batch while the
	// client prepares the next, and keeps a script's keys well below the
	// 8,000 values that Lua can pass to one command.
	batchSize = 128
	flights   = 1
)

// Provider is a [shedlock.Provider] over Redis. It is also a [shedlock.Batcher],
// [shedlock.Lister], [shedlock.Unlocker] and [shedlock.Checker].
type Provider struct {
	// Exactly one of server and cluster is set.
	server  *goredis.Client
	cluster *goredis.ClusterClient
	// closeClient is set if the client was opened for this Provider.
	closeClient func() error
	// sockets is set if the client dials through it.
	sockets *sockets
	keys    keyspace
	// replicas is a number from WithReplicas, or automatic.
	replicas int
	// quorums holds a *quorum for the address of each primary.
	quorums sync.Map
}

// An Option configures a [Provider].
type Option func(*settings)

type settings struct {
	prefix, env string
	replicas    *int
}

// WithEnv sets the middle part of the key "job-lock:default:NAME", which Java
// calls the environment.
func WithEnv(env string) Option { return func(s *settings) { s.env = env } }

// WithPrefix sets the first part of the key "job-lock:default:NAME".
func WithPrefix(prefix string) Option { return func(s *settings) { s.prefix = prefix } }

// WithReplicas makes a win, a renewal or a hold count only once n replicas have
// it; with fewer, the call is a store error. Zero waits for none.
//
// Without this option a call waits for all the replicas that the primary has.
// It goes on without one that has been gone for three seconds, so that the last
// server of a group can work alone. A fixed number gives that up, and in return
// holds on a primary that is cut off from its group for any length of time.
func WithReplicas(n int) Option { return func(s *settings) { s.replicas = &n } }

// New returns a Provider over a client from go-redis's NewClient,
// NewFailoverClient or NewClusterClient, which the caller still owns. It does
// not contact the server. Whatever the client's settings, calls go to a primary,
// end with their context and are not repeated by the client. An error wraps
// [shedlock.ErrConfig].
func New(client goredis.UniversalClient, options ...Option) (*Provider, error) {
	s := settings{prefix: defaultPrefix, env: defaultEnv}
	for _, option := range options {
		option(&s)
	}
	if s.prefix == "" || s.env == "" || strings.ContainsFunc(s.prefix+s.env, unicode.IsControl) {
		return nil, fmt.Errorf("%w: the Redis prefix %q and env %q must not be empty or have control characters", shedlock.ErrConfig, s.prefix, s.env)
	}
	p := &Provider{keys: keyspace(s.prefix + ":" + s.env + ":"), replicas: automatic}
	if s.replicas != nil {
		if p.replicas = *s.replicas; p.replicas < 0 {
			return nil, fmt.Errorf("%w: the number of Redis replicas must not be negative", shedlock.ErrConfig)
		}
	}
	p.server, _ = client.(*goredis.Client)
	p.cluster, _ = client.(*goredis.ClusterClient)
	if p.server == nil && p.cluster == nil {
		return nil, fmt.Errorf("%w: got %T, need a *redis.Client or *redis.ClusterClient that is not nil; "+
			"a client that moves keys between independent servers, as a Ring does, would grant a lock twice", shedlock.ErrConfig, client)
	}
	return p, nil
}

// Traits implements [shedlock.Provider].
func (*Provider) Traits() shedlock.Traits { return shedlock.Traits{} }

// BatchLimits implements [shedlock.Batcher].
func (*Provider) BatchLimits() (int, int) { return batchSize, flights }

// Close closes the client of a Provider that was opened from a URL. It leaves a
// client that was given to [New] open.
func (p *Provider) Close() error {
	if p.closeClient == nil {
		return nil
	}
	return p.closeClient()
}
