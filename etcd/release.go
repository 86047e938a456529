package etcd

import (
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

func holderOf(g shedlock.Grant) holder { return holder{name: g.Name, owner: g.Owner} }

func valueOf(g shedlock.Grant) string {
	value, _ := g.State.(lockValue)
	return string(value)
}

// owns holds while the lock is live and g's.
func (p *Provider) owns(g shedlock.Grant) clientv3.Cmp {
	return clientv3.Compare(clientv3.Value(p.locks+g.Name), "=", valueOf(g))
}

// move puts a key on another lease, and keeps its value and its token.
func move(key string, id clientv3.LeaseID) clientv3.Op {
	return clientv3.OpPut(key, "", clientv3.WithIgnoreValue(), clientv3.WithLease(id))
}

// Extend implements [shedlock.Provider]. A lock that was released with a hold
// counts as lost.
func (p *Provider) Extend(ctx context.Context, e shedlock.Extension) error {
	return storeutil.Only(p.extend(ctx, []shedlock.Extension{e}))
}

// ExtendBatch implements [shedlock.Batcher].
func (p *Provider) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	return inParts(ctx, es, p.extend)
}

// extend moves each key to a lease that ends later, on condition that it is still
// on the one that it was last seen on. So an extension that arrives late can
// neither shorten a lock nor prolong the hold that followed it.
func (p *Provider) extend(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	needs, from := make([]need, len(es)), make([]clientv3.LeaseID, len(es))
	for i, e := range es {
		needs[i].holder = holderOf(e.Grant)
		var end time.Time
		if from[i], end = p.leases.current(needs[i].holder); time.Until(end) < e.For {
			needs[i].time = e.For
		}
	}
	responses, leases, err := p.commitWithLeases(ctx, needs, func(i int, id clientv3.LeaseID) clientv3.Op {
		key := p.locks + es[i].Name
		unmoved := all(p.owns(es[i].Grant), clientv3.Compare(clientv3.LeaseValue(key), "=", from[i]))
		if id == clientv3.NoLease {
			return when(unmoved, nil, clientv3.OpGet(key))
		}
		return when(unmoved, then(move(key, id)), clientv3.OpGet(key))
	})
	if err != nil {
		return nil, err
	}
	errs := make([]error, len(es))
	var moved []int
	for i, r := range responses {
		h := needs[i].holder
		if succeeded(r) {
			if leases[i] != nil {
				p.leases.seenOn(h, leases[i].id)
			}
			continue
		}
		// Another extension may have moved the key, such as one whose reply was lost.
		if kv := found(branchTaken(r)[0]); kv != nil && string(kv.Value) == valueOf(es[i].Grant) {
			p.leases.seenOn(h, clientv3.LeaseID(kv.Lease))
			if id, _ := p.leases.current(h); id != from[i] {
				p.leases.unused(h, leases[i])
				moved = append(moved, i)
				continue
			}
		}
		p.leases.forget(h)
		errs[i] = shedlock.ErrLost
	}
	if len(moved) == 0 {
		return errs, nil
	}
	again, err := p.extend(ctx, storeutil.Map(moved, func(i int) shedlock.Extension { return es[i] }))
	if err != nil {
		return nil, err
	}
	for n, i := range moved {
		errs[i] = again[n]
	}
	return errs, nil
}

// Release implements [shedlock.Provider].
func (p *Provider) Release(ctx context.Context, r shedlock.Release) error {
	return storeutil.Only(p.ReleaseBatch(ctx, []shedlock.Release{r}))
}

// ReleaseBatch implements [shedlock.Batcher].
func (p *Provider) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	var plain, abandoned []int
	for i, r := range rs {
		if r.Abandon {
			abandoned = append(abandoned, i)
		} else {
			plain = append(plain, i)
		}
	}
	errs := make([]error, len(rs))
	if len(plain) > 0 {
		results, err := inParts(ctx, storeutil.Map(plain, func(i int) shedlock.Release { return rs[i] }), p.release)
		if err != nil {
			return nil, err
		}
		for n, i := range plain {
			errs[i] = results[n]
		}
	}
	// All at once, since claims that shared a lease wait for each other.
	storeutil.Parallel(len(abandoned), len(abandoned), func(n int) {
		errs[abandoned[n]] = p.abandon(ctx, holderOf(rs[abandoned[n]].Grant))
	})
	if len(abandoned) > 0 && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return errs, nil
}

// release deletes keys, or moves them to a lease that ends with their hold.
func (p *Provider) release(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	needs := storeutil.Map(rs, func(r shedlock.Release) need { return need{holder{r.Name, r.Owner, true}, r.Hold} })
	responses, _, err := p.commitWithLeases(ctx, needs, func(i int, id clientv3.LeaseID) clientv3.Op {
		key := p.locks + rs[i].Name
		if id == clientv3.NoLease {
			return when(all(p.owns(rs[i].Grant)), then(clientv3.OpDelete(key)))
		}
		return when(all(p.owns(rs[i].Grant)), then(move(key, id)))
	})
	if err != nil {
		return nil, err
	}
	errs := make([]error, len(rs))
	for i, r := range rs {
		p.leases.forget(holderOf(r.Grant))
		if !succeeded(responses[i]) {
			p.leases.forget(needs[i].holder)
			errs[i] = shedlock.ErrLost
		}
	}
	return errs, nil
}

// abandon undoes a claim, of which only the owner may be known.
func (p *Provider) abandon(ctx context.Context, h holder) error {
	p.leases.cancelUnanswered(ctx, h)
	err := p.update(ctx, h.name, func(k keys) (ops []clientv3.Op, err error) {
		if k.lock != nil {
			if _, owner, _ := java.ParseAdded(string(k.lock.Value)); owner != h.owner {
				return nil, shedlock.ErrLost
			}
			ops = append(ops, clientv3.OpDelete(p.locks+h.name))
		}
		if _, owner, _ := parseTick(k.tick); owner == h.owner {
			reopen, err := p.reopenTick(ctx, h.name, k)
			return append(ops, reopen), err
		}
		if ops == nil {
			return nil, shedlock.ErrLost
		}
		return ops, nil
	})
	if err == nil || errors.Is(err, shedlock.ErrLost) {
		p.leases.forget(h)
	}
	return err
}

// reopenTick returns the operation that puts back the tick before k's.
func (p *Provider) reopenTick(ctx context.Context, name string, k keys) (clientv3.Op, error) {
	before, err := p.tickBefore(ctx, name, k.tick)
	if before == nil {
		return clientv3.OpDelete(p.ticks + name), err
	}
	value := string(before.Value)
	// It goes back without its owner, who can no longer abandon it.
	if tick, _, err := parseTick(before); err == nil {
		value = tickValue(tick, "")
	}
	return clientv3.OpPut(p.ticks+name, value), err
}
