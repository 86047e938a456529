package redis

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock/providers/storeutil"
	"github.com/shedlock-go/shedlock/providers/volatile"
)

const (
	// batchSize is small enough that the server works on one batch while the
	// client prepares the next.
	batchSize       = 128
	batchesInFlight = 4
)

// A store is the [volatile.Store] behind a [Provider].
type store struct {
	// Exactly one of client and cluster is set.
	client  *goredis.Client
	cluster *goredis.ClusterClient
	keys    keyspace
	// replicas is a number from WithReplicas, or automatic.
	replicas int
	guard    *volatile.Guard
	// primaries has a *primary for each *goredis.Client that was used.
	primaries sync.Map
	// closedGates counts the primaries that hold calls back after a start.
	closedGates atomic.Int32
}

// BatchLimits implements [volatile.Store].
func (*store) BatchLimits() (size, inFlight int) { return batchSize, batchesInFlight }

func (s *store) primary(client *goredis.Client) *primary {
	p, ok := s.primaries.Load(client)
	if !ok {
		p, _ = s.primaries.LoadOrStore(client, &primary{store: s, client: client})
	}
	return p.(*primary)
}

// send has op decide the calls, in one round trip to each server concerned, and
// sets the reply or error of each. After an error of its own, the calls may still
// be in use and must not be read: go-redis cannot cancel a read.
func (s *store) send(ctx context.Context, op *operation, calls []call) error {
	if len(calls) == 0 {
		return nil
	}
	err := await(ctx, func() error {
		if s.cluster != nil {
			s.sendToCluster(ctx, op, calls)
		} else {
			s.sendToServer(ctx, op, calls)
		}
		for i := range calls {
			if shared, ok := errors.AsType[sharedError](calls[i].err); ok {
				return shared.error
			}
		}
		return nil
	})
	if errors.Is(err, context.DeadlineExceeded) && s.closedGates.Load() > 0 {
		return fmt.Errorf("the server has just started, and grants nothing for %v: %w", volatile.Grace, err)
	}
	return err
}

// sendAll is send for an operation whose calls fail together.
func (s *store) sendAll(ctx context.Context, op *operation, calls []call) error {
	if err := s.send(ctx, op, calls); err != nil {
		return err
	}
	for i := range calls {
		if err := calls[i].err; err != nil {
			return err
		}
	}
	return nil
}

func (s *store) sendToServer(ctx context.Context, op *operation, calls []call) {
	e := s.group(calls)[0]
	s.primary(s.client).exchange(ctx, op, []*eval{e}, false)
	if _, moved := goredis.IsMovedError(e.err); moved {
		e.fail(errors.New("the server is a node of a Redis Cluster; use a redis+cluster:// URL or a ClusterClient"))
	}
}

// group makes an eval of the calls of each Cluster slot, or else one of all.
func (s *store) group(calls []call) []*eval {
	if s.cluster == nil && len(calls) > 0 {
		all := &eval{calls: make([]*call, len(calls))}
		for i := range calls {
			all.calls[i] = &calls[i]
		}
		return []*eval{all}
	}
	evals, bySlot := make([]*eval, 0, len(calls)), make(map[uint16]*eval, len(calls))
	for i := range calls {
		at := slot(calls[i].key)
		e := bySlot[at]
		if e == nil {
			e = new(eval)
			bySlot[at], evals = e, append(evals, e)
		}
		e.calls = append(e.calls, &calls[i])
	}
	return evals
}

// await is [storeutil.Await] for a function without a value.
func await(ctx context.Context, f func() error) error {
	_, err := storeutil.Await(ctx, func() (struct{}, error) { return struct{}{}, f() })
	return err
}
