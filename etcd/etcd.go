// Package etcd keeps locks in etcd 3.4 or later, under the keys that Java's
// ShedLock uses. Importing it registers the scheme "etcd" with providers.Open:
//
//	etcd://user:password@host1:2379,host2:2379?env=production
//
// A lock is a key on a lease. etcd counts leases in whole seconds and starts
// them anew at an election, so a lock that is not released may end late, but
// never early. Fencing tokens are etcd's revisions.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
)

const (
	defaultEnv  = "default"
	maxEnvBytes = 255
	// slack is the most that a lock outlasts its time while the leader stays:
	// etcd grants no lease under 2 s by default, and sweeps every 500 ms.
	slack = 2500 * time.Millisecond
	// maxParallel is how many requests of one call may be in flight.
	maxParallel = 32
)

// Provider is a [shedlock.Provider] on etcd. A grant must be extended through
// the Provider that gave it.
type Provider struct {
	client *clientv3.Client
	leases *leaseTable
	env    string
	// locks, ticks and runs are the prefixes of a name's three keys.
	locks, ticks, runs string
	ownsClient         bool
}

var (
	_ shedlock.Provider       = (*Provider)(nil)
	_ shedlock.Batcher        = (*Provider)(nil)
	_ shedlock.BatchInspector = (*Provider)(nil)
	_ shedlock.RunStore       = (*Provider)(nil)
	_ shedlock.Pruner         = (*Provider)(nil)
	_ shedlock.Lister         = (*Provider)(nil)
	_ shedlock.Unlocker       = (*Provider)(nil)
	_ shedlock.Checker        = (*Provider)(nil)
)

// An Option configures [New].
type Option func(*Provider)

// WithEnv sets the environment, of 1 to 255 bytes, in the key
// "shedlock:ENV:NAME". The default is "default", as in Java.
func WithEnv(env string) Option { return func(p *Provider) { p.env = env } }

// New returns a Provider that works through client, which must come from
// [clientv3.New] and may have a namespace. It makes no call to the server.
// Close the Provider before the client.
func New(client *clientv3.Client, options ...Option) (*Provider, error) {
	p := &Provider{client: client, env: defaultEnv}
	for _, option := range options {
		option(p)
	}
	if p.env == "" || len(p.env) > maxEnvBytes {
		return nil, fmt.Errorf("%w: etcd's env must have 1 to %d bytes", shedlock.ErrConfig, maxEnvBytes)
	}
	if client == nil || client.ActiveConnection() == nil {
		return nil, fmt.Errorf("%w: the etcd client has no connection; make it with clientv3.New", shedlock.ErrConfig)
	}
	p.leases = newLeaseTable(client.Lease)
	p.locks, p.ticks, p.runs = "shedlock:"+p.env+":", "shedlock-tick:"+p.env+":", "shedlock-run:"+p.env+":"
	return p, nil
}

// Close revokes the leases that no lock is on, waiting up to two seconds for
// the server. Locks and holds that are live stay until their time is up. It
// closes the client only if that was opened from a URL.
func (p *Provider) Close() error {
	if first := p.leases.close(); !first || !p.ownsClient {
		return nil
	}
	// The client reports the end of its own context.
	if err := p.client.Close(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// Traits implements [shedlock.Provider]: etcd tells no time, and ends locks late.
func (*Provider) Traits() shedlock.Traits { return shedlock.Traits{Slack: slack, NoClock: true} }

// BatchLimits implements [shedlock.Batcher]. etcd allows 128 operations in a
// transaction by default, from which each level of nesting takes its own width.
func (*Provider) BatchLimits() (size, inFlight int) { return 120, 3 }
