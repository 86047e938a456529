// Package hazelcast keeps locks in the Hazelcast map that Java's ShedLock uses.
// Importing it registers the URL scheme:
//
//	hazelcast://host1:5701,host2:5701?cluster=dev&map=shedlock_storage
//
// It speaks Hazelcast's client protocol itself, and needs no client library.
package hazelcast

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
	"github.com/shedlock-go/shedlock/providers/volatile"
)

func init() { providers.Register("hazelcast", open) }

// Config says where the locks are. Only Addrs is required.
type Config struct {
	// Addrs are members of one cluster, as "host:port". One is used at a time, and
	// the next when it fails.
	Addrs []string
	// Cluster is the cluster's name. The default, as in Hazelcast, is "dev".
	Cluster string
	// Map is the name of the map. The default, as in Java, is "shedlock_storage".
	// Three more maps have this name followed by "_ticks", "_runs" and "_cluster".
	Map string
	// Username and Password log in to Hazelcast Enterprise.
	Username, Password string
	// TLS, if set, encrypts the connection.
	TLS *tls.Config
}

// Provider is a [shedlock.Provider] over Hazelcast. It is also a
// [shedlock.Batcher], [shedlock.BatchInspector], [shedlock.Lister],
// [shedlock.Unlocker], [shedlock.Pruner], [shedlock.RunStore] and
// [shedlock.Checker].
type Provider struct {
	guarded
	store *store
}

// guarded are the calls whose outcome a [volatile.Guard] remembers.
type guarded interface {
	shedlock.Batcher
	shedlock.BatchInspector
	shedlock.Unlocker
	shedlock.RunStore
	Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error)
	Extend(ctx context.Context, e shedlock.Extension) error
	Release(ctx context.Context, r shedlock.Release) error
	Inspect(ctx context.Context, name string) (shedlock.Record, error)
	Prune(ctx context.Context, seen []shedlock.Record) (deleted []bool, err error)
}

// New returns a provider that connects when it is first used. Close it when its
// locks are released. An error wraps [shedlock.ErrConfig].
func New(c Config) (*Provider, error) {
	if len(c.Addrs) == 0 {
		return nil, storeurl.Invalid("no Hazelcast member's address is given")
	}
	for _, addr := range c.Addrs {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			return nil, storeurl.Invalid("write a member's address as HOST:PORT: %w", err)
		}
	}
	if (c.Username == "") != (c.Password == "") {
		return nil, storeurl.Invalid("a login needs both a user and a password")
	}
	c.Addrs, c.Cluster, c.Map = slices.Clone(c.Addrs), cmp.Or(c.Cluster, "dev"), cmp.Or(c.Map, "shedlock_storage")
	s := newStore(c)
	s.guard = volatile.New(s)
	return &Provider{s.guard, s}, nil
}

func open(ctx context.Context, u *url.URL) (providers.Store, error) {
	c, err := parseURL(u)
	if err != nil {
		return nil, err
	}
	p, err := New(c)
	if err != nil {
		return nil, err
	}
	if _, err := p.store.connected(ctx); err != nil {
		p.store.close()
		return nil, err
	}
	return p, nil
}

func parseURL(u *url.URL) (Config, error) {
	addrs, err := storeurl.Hosts(u, "5701")
	if err != nil {
		return Config{}, err
	}
	if u.Path != "" && u.Path != "/" {
		return Config{}, storeurl.Invalid("the URL takes no path; write ?cluster=NAME or ?map=NAME")
	}
	params := storeurl.Parse(u)
	c := Config{
		Addrs: addrs, Cluster: params.String("cluster", ""), Map: params.String("map", ""),
		Username: u.User.Username(), TLS: params.TLS(params.Bool("tls", false)),
	}
	c.Password, _ = u.User.Password()
	return c, params.Done()
}

// traits allows for a clock that shows whole seconds.
var traits = shedlock.Traits{Slack: 2500 * time.Millisecond}

// Traits implements [shedlock.Provider].
func (*Provider) Traits() shedlock.Traits { return traits }

// List implements [shedlock.Lister]. It reads the whole map, whatever the prefix.
func (p *Provider) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	s, err := p.store.admitted(ctx)
	if err != nil {
		return err
	}
	return s.locks.List(ctx, prefix, page)
}

// Prunable implements [shedlock.Pruner]. Any free lock's record may be deleted.
func (*Provider) Prunable(seen shedlock.Record) bool { return !seen.Held }

// Close ends the connection. Locks stay as they are.
func (p *Provider) Close() error {
	p.store.close()
	return nil
}
