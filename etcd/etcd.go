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
	"sync/atomic"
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
)

// Provider is a [shedlock.Provider] on etcd. A grant must be extended and
// released through the Provider that gave it.
type Provider struct {
	commit committer
	client *clientv3.Client
	leases *pool
	env    string
	// locks and ticks are the prefixes of a name's two keys.
	locks, ticks string
	ownsClient   bool
	streaks      struct{ acquire, extend, release atomic.Bool }
}

var (
	_ shedlock.Provider = (*Provider)(nil)
	_ shedlock.Batcher  = (*Provider)(nil)
	_ shedlock.Lister   = (*Provider)(nil)
	_ shedlock.Unlocker = (*Provider)(nil)
	_ shedlock.Checker  = (*Provider)(nil)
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
	p.commit, p.leases = newCommitter(client), newPool(clientv3.RetryLeaseClient(client))
	p.locks, p.ticks = "shedlock:"+p.env+":", "shedlock-tick:"+p.env+":"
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

// BatchLimits implements [shedlock.Batcher]. A call may read or compare two things.
func (*Provider) BatchLimits() (size, flights int) { return maxOps / 2, 1 }

// Acquire implements [shedlock.Provider].
func (p *Provider) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	a := p.acquire(ctx, []shedlock.Claim{c})[0]
	return a.Answer, a.Err
}

// AcquireBatch implements [shedlock.Batcher].
func (p *Provider) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	return unlessEnded(ctx, p.acquire(ctx, cs))
}

// Extend implements [shedlock.Provider]. A lock that was released with a hold
// counts as lost.
func (p *Provider) Extend(ctx context.Context, e shedlock.Extension) error {
	return p.extend(ctx, []shedlock.Extension{e})[0]
}

// ExtendBatch implements [shedlock.Batcher].
func (p *Provider) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	return unlessEnded(ctx, p.extend(ctx, es))
}

// Release implements [shedlock.Provider].
func (p *Provider) Release(ctx context.Context, r shedlock.Release) error {
	return p.release(ctx, []shedlock.Release{r})[0]
}

// ReleaseBatch implements [shedlock.Batcher].
func (p *Provider) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	return unlessEnded(ctx, p.release(ctx, rs))
}

func unlessEnded[R any](ctx context.Context, results []R) ([]R, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return results, nil
}
