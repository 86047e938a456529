// Package zookeeper keeps locks in ZooKeeper, in the nodes that Java's ShedLock
// uses. Importing it registers the URL scheme:
//
//	zookeeper://user:password@host1:2181,host2:2181/shedlock
//
// A lock is a persistent node, so it outlives connections and sessions, and it
// ends by the clock of ZooKeeper's leader.
package zookeeper

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
)

// Provider is a [shedlock.Provider] over ZooKeeper. It is also a
// [shedlock.Batcher], [shedlock.BatchInspector], [shedlock.Prefetcher],
// [shedlock.Lister], [shedlock.Unlocker], [shedlock.Pruner], [shedlock.RunStore] and
// [shedlock.Checker]. A token is the id of the transaction that took the lock.
type Provider struct {
	*locks
	pruner
	runs
	store *store
	// disconnect is nil if the connection is the caller's.
	disconnect func()
}

type (
	locks  = cas.Batcher[*node]
	pruner = cas.Pruner[*node]
	runs   = cas.Runs
	item   = cas.Item[*node]
	result = cas.Result[*node]
)

// A store is a [cas.BatchStore], [cas.Deleter] and [cas.RunStore] over one session.
type store struct {
	conn *zk.Conn
	base string
	acl  []zk.ACL

	clock clock
	// topology is what the session was found to be connected to.
	topology atomic.Pointer[topology]
}

// An Option changes a default of [New].
type Option func(*Provider)

// WithPath sets the node under which locks are kept. The default, as in Java,
// is "/shedlock".
func WithPath(path string) Option { return func(p *Provider) { p.store.base = path } }

// WithACL sets the access list of the nodes that the provider creates. The
// default, as in Java, lets anyone do anything.
func WithACL(acl []zk.ACL) Option { return func(p *Provider) { p.store.acl = acl } }

// New returns a provider that uses conn, which stays the caller's to close. It
// makes no call; missing nodes are created when they are needed. An error wraps
// [shedlock.ErrConfig].
func New(conn *zk.Conn, options ...Option) (*Provider, error) {
	if conn == nil {
		return nil, fmt.Errorf("%w: the ZooKeeper connection is nil", shedlock.ErrConfig)
	}
	p, err := configure(options)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", shedlock.ErrConfig, err)
	}
	p.store.conn = conn
	return p, nil
}

func configure(options []Option) (*Provider, error) {
	s := &store{base: "/shedlock", acl: anyone}
	l := cas.NewBatcher(s)
	p := &Provider{locks: l, pruner: cas.NewPruner(l.Provider, s), runs: cas.NewRuns(s), store: s}
	for _, option := range options {
		option(p)
	}
	if rest, rooted := strings.CutPrefix(s.base, "/"); !rooted || !plain(rest) || len(rest) > shedlock.MaxNameBytes {
		return nil, fmt.Errorf("%.64q cannot be the path of the locks; write one such as /shedlock", s.base)
	}
	if len(s.acl) == 0 {
		return nil, errors.New("the access list is empty")
	}
	return p, nil
}

// Traits allows for the estimate of the leader's clock, which lags by the time
// that the reply to a write takes.
func (*store) Traits() shedlock.Traits { return shedlock.Traits{Slack: 500 * time.Millisecond} }

func (*store) BatchLimits() (size, inFlight int) { return batchSize, 2 }

// Close ends the connection if it was opened from a URL. Locks stay as they are.
func (p *Provider) Close() error {
	if p.disconnect != nil {
		p.disconnect()
	}
	return nil
}

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// nodeError names the node that the client's error is about. Errors that end with
// the connection or session are transient.
func nodeError(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, zk.ErrNoAuth):
		return fmt.Errorf("node %s: %w; check the user, the password and the node's access list", path, err)
	case isAny(err, zk.ErrConnectionClosed, zk.ErrNoServer, zk.ErrSessionExpired, zk.ErrSessionMoved):
		return shedlock.Transient(err)
	}
	return fmt.Errorf("node %s: %w", path, err)
}
