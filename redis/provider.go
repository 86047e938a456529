// Package redis keeps locks in Redis: on one server, behind Sentinel or in a
// Cluster. Its keys are those of Java's ShedLock, so both can share a store.
//
// Importing it registers these URLs with package providers, each also with
// "rediss" for TLS and with "valkey" for "redis":
//
//	redis://user:password@host:6379/db
//	redis+sentinel://user:password@host1:26379,host2:26379/master/db
//	redis+cluster://user:password@host1:6379,host2:6379
//	redis+unix:///path/to/socket?db=0
//
// Redis replicates asynchronously, so a failover can lose a write. By default a
// lock therefore counts only once the primary's replicas have it; see
// [WithReplicas]. After a restart, each process puts back the locks and ticks that
// it knows, while claims wait for three seconds. Eviction still loses locks.
package redis

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/volatile"
)

const (
	defaultPrefix = "job-lock"
	defaultEnv    = "default"
)

// Provider is a [shedlock.Provider] over Redis. It is also a [shedlock.Batcher],
// [shedlock.BatchInspector], [shedlock.Lister], [shedlock.Unlocker],
// [shedlock.Pruner], [shedlock.RunStore] and [shedlock.Checker].
//
// While it knows of a live lock or a last tick it asks the server every second
// whether it has restarted, until it is closed or collected as garbage.
type Provider struct {
	guarded
	store *store
	// closeClient is set if the client was opened for this Provider.
	closeClient func() error
}

// guarded has the methods that a Provider takes from its [volatile.Guard].
type guarded interface {
	Acquire(context.Context, shedlock.Claim) (shedlock.Answer, error)
	Extend(context.Context, shedlock.Extension) error
	Release(context.Context, shedlock.Release) error
	Inspect(context.Context, string) (shedlock.Record, error)
	Prune(context.Context, []shedlock.Record) ([]bool, error)
	shedlock.Batcher
	shedlock.BatchInspector
	shedlock.Unlocker
	shedlock.RunStore
}

var _ shedlock.Pruner = (*Provider)(nil)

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
	st := &store{keys: newKeyspace(s.prefix, s.env), replicas: automatic}
	if s.replicas != nil {
		if st.replicas = *s.replicas; st.replicas < 0 {
			return nil, fmt.Errorf("%w: the number of Redis replicas must not be negative", shedlock.ErrConfig)
		}
	}
	st.client, _ = client.(*goredis.Client)
	st.cluster, _ = client.(*goredis.ClusterClient)
	if st.client == nil && st.cluster == nil {
		return nil, fmt.Errorf("%w: got %T, need a *redis.Client or *redis.ClusterClient that is not nil; "+
			"a client that moves keys between independent servers, as a Ring does, would grant a lock twice", shedlock.ErrConfig, client)
	}
	st.guard = volatile.New(st)
	return &Provider{guarded: st.guard, store: st}, nil
}

// Traits implements [shedlock.Provider].
func (*Provider) Traits() shedlock.Traits { return shedlock.Traits{} }

// Prunable implements [shedlock.Pruner]. Java keeps nothing for a free lock.
func (*Provider) Prunable(shedlock.Record) bool { return true }

// Close ends the checks for a restart. It also closes the client of a Provider
// that was opened from a URL, and leaves one that was given to [New] open.
func (p *Provider) Close() error {
	p.store.guard.Close()
	if p.closeClient == nil {
		return nil
	}
	return p.closeClient()
}
