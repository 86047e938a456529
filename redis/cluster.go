package redis

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// sendToCluster sends each primary the evals of its slots. It routes by itself,
// since WAIT must share a connection with the writes.
func (s *store) sendToCluster(ctx context.Context, op *operation, calls []call) {
	byClient := make(map[*goredis.Client][]*eval)
	for _, e := range s.group(calls) {
		if client, err := s.clientFor(ctx, e.calls[0].key); err != nil {
			e.fail(s.unreachable(ctx, err))
		} else {
			byClient[client] = append(byClient[client], e)
		}
	}
	clients := slices.Collect(maps.Keys(byClient))
	storeutil.Parallel(len(clients), len(clients), func(i int) {
		s.sendToShard(ctx, s.primary(clients[i]), op, byClient[clients[i]])
	})
}

// clientFor returns the client of the primary that has a key.
func (s *store) clientFor(ctx context.Context, key string) (*goredis.Client, error) {
	if s.cluster == nil {
		return s.client, nil
	}
	return s.cluster.MasterForKey(ctx, key)
}

func (s *store) sendToShard(ctx context.Context, p *primary, op *operation, evals []*eval) {
	p.exchange(ctx, op, evals, false)
	for _, e := range evals {
		if e.err == nil {
			continue
		}
		if addr, migrating := goredis.IsAskError(e.err); migrating {
			s.followAsk(ctx, addr, op, e)
		} else if refused(e.err) {
			s.cluster.ReloadState(ctx)
		} else {
			e.fail(s.unreachable(ctx, e.err))
		}
	}
}

// followAsk sends e to the primary that is importing its slot. The client knows
// no primary that has no slot yet; e then keeps its error, which is transient.
func (s *store) followAsk(ctx context.Context, addr string, op *operation, e *eval) {
	primaries, _ := s.allPrimaries(ctx)
	for _, p := range primaries {
		if p.client.NodeAddress() == addr || p.client.Options().Addr == addr {
			p.exchange(ctx, op, []*eval{e}, true)
			return
		}
	}
}

// unreachable handles a failure to reach the owner of a slot, which may be about
// to change.
func (s *store) unreachable(ctx context.Context, err error) error {
	s.cluster.ReloadState(ctx)
	if refused(err) || errors.Is(err, context.Canceled) {
		return err
	}
	return shedlock.Transient(err)
}

// allPrimaries returns that of each shard, in the order of their addresses.
func (s *store) allPrimaries(ctx context.Context) ([]*primary, error) {
	if s.cluster == nil {
		return []*primary{s.primary(s.client)}, nil
	}
	var mu sync.Mutex
	var primaries []*primary
	err := await(ctx, func() error {
		return s.cluster.ForEachMaster(ctx, func(_ context.Context, client *goredis.Client) error {
			mu.Lock()
			defer mu.Unlock()
			primaries = append(primaries, s.primary(client))
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	if len(primaries) == 0 {
		return nil, errors.New("the cluster has no primary that serves a slot")
	}
	slices.SortFunc(primaries, func(a, b *primary) int { return cmp.Compare(a.client.Options().Addr, b.client.Options().Addr) })
	return primaries, nil
}
