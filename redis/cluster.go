package redis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
)

// sendToCluster makes a run for each slot and sends each primary its runs. It
// routes by itself, since WAIT must share a connection with the writes.
func (p *Provider) sendToCluster(ctx context.Context, s *script, calls []call) {
	bySlot := make(map[uint16]*run, len(calls))
	byNode := make(map[*goredis.Client][]*run)
	for i := range calls {
		c := &calls[i]
		at := slot(c.key)
		if r := bySlot[at]; r != nil {
			r.calls = append(r.calls, c)
			continue
		}
		node, err := p.cluster.MasterForKey(ctx, c.key)
		if err != nil {
			c.err = p.lostTrack(ctx, err)
			continue
		}
		r := &run{calls: []*call{c}}
		bySlot[at], byNode[node] = r, append(byNode[node], r)
	}
	var wg sync.WaitGroup
	left := len(byNode)
	for node, runs := range byNode {
		if left--; left == 0 {
			p.sendToShard(ctx, node, s, runs)
		} else {
			wg.Go(func() { p.sendToShard(ctx, node, s, runs) })
		}
	}
	wg.Wait()
}

func (p *Provider) sendToShard(ctx context.Context, node *goredis.Client, s *script, runs []*run) {
	p.exchange(ctx, node, s, runs, false)
	for _, r := range runs {
		err := r.cmd.Err()
		if err == nil {
			continue
		}
		if addr, migrating := goredis.IsAskError(err); migrating {
			p.follow(ctx, addr, s, r)
		} else if !refused(err) {
			r.fail(p.lostTrack(ctx, err))
		} else {
			p.cluster.ReloadState(ctx)
		}
	}
}

// follow sends r to the primary that is importing its slot. The client knows no
// primary that has no slot yet; r then keeps its error, which passes.
func (p *Provider) follow(ctx context.Context, addr string, s *script, r *run) {
	nodes, _ := p.primaries(ctx)
	for _, node := range nodes {
		if node.NodeAddress() == addr || node.Options().Addr == addr {
			p.exchange(ctx, node, s, []*run{r}, true)
			return
		}
	}
}

// lostTrack handles a failure to reach the owner of a slot, which may be about
// to change.
func (p *Provider) lostTrack(ctx context.Context, err error) error {
	p.cluster.ReloadState(ctx)
	if refused(err) || errors.Is(err, context.Canceled) {
		return explain(err, false)
	}
	return shedlock.Transient(err)
}

// primaries returns a client for each shard, in the order of their addresses.
func (p *Provider) primaries(ctx context.Context) ([]*goredis.Client, error) {
	if p.cluster == nil {
		return []*goredis.Client{p.server}, nil
	}
	var mu sync.Mutex
	var nodes []*goredis.Client
	err := await(ctx, func(ctx context.Context) error {
		return p.cluster.ForEachMaster(ctx, func(_ context.Context, node *goredis.Client) error {
			mu.Lock()
			defer mu.Unlock()
			nodes = append(nodes, node)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		return nil, errors.New("the cluster has no primary that serves a slot")
	}
	slices.SortFunc(nodes, func(a, b *goredis.Client) int { return cmp.Compare(a.Options().Addr, b.Options().Addr) })
	return nodes, nil
}
