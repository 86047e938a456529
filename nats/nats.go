// Package nats keeps locks in a key-value bucket of NATS JetStream 2.10 or later.
// The bucket, keys and values are those of Java's ShedLock, so both can share it.
//
// Importing it registers this URL with package providers:
//
//	nats://user:password@host1:4222,host2:4222?bucket=shedlock-locks
//
// A missing bucket is created on file, with three replicas in a cluster. If a bucket
// is lost, as one in memory is in a restart, each process puts back the locks and
// ticks that it knows, while claims wait for three seconds.
package nats

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/volatile"
)

const (
	defaultBucket = "shedlock-locks"
	// maxReplicas is the server's limit.
	maxReplicas = 5
)

var validBucket = regexp.MustCompile(`^[\w-]{1,250}$`)

// Provider is a [shedlock.Provider] over a NATS bucket. It is also a
// [shedlock.Batcher], [shedlock.BatchInspector], [shedlock.Lister],
// [shedlock.Unlocker], [shedlock.Pruner], [shedlock.RunStore] and [shedlock.Checker].
//
// While it knows of a live lock or a last tick it asks the server every second
// whether the bucket was lost, until it is closed or collected as garbage.
type Provider struct {
	guarded
	store *store
	// ownsConn is set if the connection was opened for this Provider.
	ownsConn bool
}

// guarded has the methods that a Provider takes from its [volatile.Guard].
type guarded interface {
	shedlock.Batcher
	shedlock.BatchInspector
	shedlock.RunStore
	shedlock.Unlocker
	Acquire(context.Context, shedlock.Claim) (shedlock.Answer, error)
	Extend(context.Context, shedlock.Extension) error
	Release(context.Context, shedlock.Release) error
	Inspect(context.Context, string) (shedlock.Record, error)
	Prune(context.Context, []shedlock.Record) ([]bool, error)
}

var _ shedlock.Pruner = (*Provider)(nil)

// An Option configures a [Provider].
type Option func(*settings)

type settings struct {
	bucket   string
	replicas int
}

// WithBucket names the bucket. The default is Java's, "shedlock-locks".
func WithBucket(name string) Option { return func(s *settings) { s.bucket = name } }

// WithReplicas sets the number of replicas, up to five, for a bucket that has to be
// created. The default, zero, means three in a cluster and one otherwise.
func WithReplicas(n int) Option { return func(s *settings) { s.replicas = n } }

func (s settings) validate() error {
	if !validBucket.MatchString(s.bucket) {
		return fmt.Errorf(`%w: the NATS bucket name %q must have 1 to 250 ASCII letters, digits, "-" and "_"`, shedlock.ErrConfig, s.bucket)
	}
	if s.replicas < 0 || s.replicas > maxReplicas {
		return fmt.Errorf("%w: a NATS bucket has 1 to %d replicas, not %d", shedlock.ErrConfig, maxReplicas, s.replicas)
	}
	return nil
}

// New returns a Provider over js, in its domain or under its API prefix. The caller
// still owns the connection, which should reconnect without limit and within a
// second. New does not contact the server. An error wraps [shedlock.ErrConfig].
func New(js jetstream.JetStream, options ...Option) (*Provider, error) {
	s := settings{bucket: defaultBucket}
	for _, option := range options {
		option(&s)
	}
	if js == nil || js.Conn() == nil {
		return nil, fmt.Errorf("%w: no NATS connection was given", shedlock.ErrConfig)
	}
	if err := s.validate(); err != nil {
		return nil, err
	}
	return newProvider(js, s), nil
}

func newProvider(js jetstream.JetStream, s settings) *Provider {
	st := newStore(newBucket(js, s))
	st.guard = volatile.New(st)
	return &Provider{guarded: st.guard, store: st}
}

// Traits implements [shedlock.Provider].
func (*Provider) Traits() shedlock.Traits { return traits }

// The server's time is known to within the round trip that showed it.
var traits = shedlock.Traits{Slack: 500 * time.Millisecond}

// List implements [shedlock.Lister].
func (p *Provider) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	if err := p.store.awaitOpen(ctx); err != nil {
		return err
	}
	return p.store.gated.List(ctx, prefix, page)
}

// Prunable implements [shedlock.Pruner]. Java keeps nothing for a free lock.
func (*Provider) Prunable(seen shedlock.Record) bool { return !seen.Held }

// Close ends the checks for a lost bucket. It also closes the connection of a
// Provider that was opened from a URL, and leaves one that was given to [New] open.
func (p *Provider) Close() error {
	p.store.guard.Close()
	if p.ownsConn {
		p.store.bucket.conn.Close()
	}
	return nil
}
