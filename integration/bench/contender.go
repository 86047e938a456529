package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

// lockTime is how long every contender asks to hold a lock.
const lockTime = 20 * time.Minute

// The ways in which this library is used.
const (
	viaScheduler = "scheduler"
	viaRun       = "Run"
	viaOwnClient = "own-client"
)

// targets is filled by each store's file.
var targets []*target

// A target is a store, and the peers to beat on it.
type target struct {
	name   string
	server *servers.Store
	// url, if set, turns the server's URL into the one that this library opens.
	url   func(serverURL string) string
	peers []peer
	// overClient, if set, makes a provider over a client of the caller's own.
	overClient func(ctx context.Context, serverURL string) (shedlock.Provider, io.Closer, error)
	// floor is the least ratio wanted with 256 callers, if any.
	floor float64
	// noTicks is set for a store that keeps none, and so has no tick cases.
	noTicks bool
	// direct is set if clients learn addresses from the server, and so cannot be
	// put behind a slow link.
	direct bool
	// slow is set for a store that cannot serve thousands of calls at once
	// within the time limit; it skips the large cases.
	slow bool
	// jit is set for a server that compiles itself as it runs, and needs warming up.
	jit bool
	// plant, if set, adds n free locks to a store that keeps no ticks or run records.
	plant func(ctx context.Context, serverURL, prefix string, n int) error
}

func (t *target) String() string { return t.name }

// A peer is another way to lock on the same server.
type peer struct {
	name string
	// open connects to the server's URL, with this peer's best settings. The
	// peer makes whatever table it needs, apart from ours.
	open func(ctx context.Context, serverURL string) (locker, error)
}

// A locker is one node of a contender. It is used by many goroutines at once,
// each with its own names.
type locker interface {
	// tryLock makes one attempt for lockTime. It returns nil and no error if
	// the name is held.
	tryLock(ctx context.Context, name string) (unlock func(context.Context) error, err error)
	Close() error
}

// ours is this library with its default settings.
type ours struct {
	io.Closer
	exec *shedlock.Executor
}

func (t *target) ourURL(serverURL string) string {
	if t.url == nil {
		return serverURL
	}
	return t.url(serverURL)
}

func (t *target) openOurs(ctx context.Context, serverURL string) (*ours, error) {
	store, err := providers.Open(ctx, t.ourURL(serverURL))
	if err != nil {
		return nil, err
	}
	return &ours{store, shedlock.New(store)}, nil
}

func (o *ours) tryLock(ctx context.Context, name string) (func(context.Context) error, error) {
	l, err := o.exec.Acquire(ctx, shedlock.Config{Name: name, AtMostFor: lockTime})
	if errors.Is(err, shedlock.ErrHeld) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return l.Release, nil
}

// contenders returns this library first, and then the peers.
func (t *target) contenders() []peer {
	open := func(ctx context.Context, url string) (locker, error) { return t.openOurs(ctx, url) }
	return append([]peer{{viaRun, open}}, t.peers...)
}

// tickContenders puts the other ways to use this library before the contenders.
func (t *target) tickContenders() []peer {
	all := t.contenders()
	if t.overClient != nil {
		all = slices.Insert(all, 1, peer{viaOwnClient, func(ctx context.Context, url string) (locker, error) {
			provider, client, err := t.overClient(ctx, url)
			if err != nil {
				return nil, err
			}
			return &ours{client, shedlock.New(provider)}, nil
		}})
	}
	return slices.Insert(all, 0, peer{viaScheduler, all[0].open})
}

// runTask runs a task under a lock. Peers get only the name, and so do less.
func runTask(ctx context.Context, l locker, c shedlock.Config, task func(context.Context) error) (ran bool, err error) {
	if o, ok := l.(*ours); ok {
		return o.exec.Run(ctx, c, task)
	}
	unlock, err := l.tryLock(ctx, c.Name)
	if unlock == nil {
		return false, err
	}
	return true, errors.Join(task(ctx), unlock(ctx))
}

func emptyTask(context.Context) error { return nil }

var nameSets atomic.Int64

// newNames returns n lock names that were not used before.
func newNames(n int) []string {
	names, set := make([]string, n), nameSets.Add(1)
	for i := range names {
		names[i] = fmt.Sprintf("job-%d-%d", set, i)
	}
	return names
}
