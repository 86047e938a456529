package etcd

import (
	"context"
	"errors"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
)

// conclude settles the uses of extensions or releases, and returns their errors.
func (p *Provider) conclude(uses []use, results []result, success outcome) []error {
	errs := make([]error, len(uses))
	for i, r := range results {
		switch u := &uses[i]; {
		case u.idle:
		case r.err != nil:
			errs[i] = r.err
		case r.GetResponseTxn().GetSucceeded():
			u.outcome = success
		default:
			u.outcome, errs[i] = lost, shedlock.ErrLost
		}
	}
	p.leases.settle(uses)
	return errs
}

func stillOurs(key string, g *shedlock.Grant) *pb.Compare {
	value, _ := g.State.(lockValue)
	return valueIs(key, pb.Compare_EQUAL, string(value))
}

// extend moves locks to leases that end later. Since IDs rise with the end, the
// server can tell an extension that would shorten a lock, or that comes after
// its release, in whatever order the calls land.
func (p *Provider) extend(ctx context.Context, es []shedlock.Extension) []error {
	now, uses := time.Now(), make([]use, len(es))
	for i, e := range es {
		uses[i] = use{holder: holder{e.Name, e.Owner}, end: now.Add(e.For)}
	}
	results := p.apply(ctx, uses, &p.streaks.extend, func(i int, lease clientv3.LeaseID) step {
		key := p.locks + es[i].Name
		running := []*pb.Compare{stillOurs(key, &es[i].Grant), leaseBelow(key, p.leases.firstHoldID())}
		return &pb.TxnRequest{Compare: running, Success: do(nest(when(leaseBelow(key, lease), do(move(key, lease)))))}
	})
	return p.conclude(uses, results, extended)
}

// release deletes locks, or moves them to a lease that ends with their hold.
func (p *Provider) release(ctx context.Context, rs []shedlock.Release) []error {
	now, uses := time.Now(), make([]use, len(rs))
	var abandoning sync.WaitGroup
	abandoned := make([]error, len(rs))
	for i, r := range rs {
		uses[i] = use{holder: holder{r.Name, r.Owner}, idle: r.Abandon}
		if r.Abandon {
			abandoning.Go(func() { abandoned[i] = p.abandon(ctx, holder{r.Name, r.Owner}) })
		} else if r.Hold > 0 {
			uses[i].end, uses[i].hold = now.Add(r.Hold), true
		}
	}
	results := p.apply(ctx, uses, &p.streaks.release, func(i int, lease clientv3.LeaseID) step {
		key := p.locks + rs[i].Name
		if lease == clientv3.NoLease {
			return when(stillOurs(key, &rs[i].Grant), do(remove(key)))
		}
		return when(stillOurs(key, &rs[i].Grant), do(move(key, lease)))
	})
	errs := p.conclude(uses, results, released)
	abandoning.Wait()
	for i, r := range rs {
		if r.Abandon {
			errs[i] = abandoned[i]
		}
	}
	return errs
}

// abandon undoes a claim, of which only the owner may be known.
func (p *Provider) abandon(ctx context.Context, h holder) error {
	err := p.amend(ctx, h.name, func(e entry) ([]op, error) {
		var ops []op
		if e.lock != nil {
			if _, owner, _ := java.ParseAdded(string(e.lock.Value)); owner != h.owner {
				return nil, shedlock.ErrLost
			}
			ops = append(ops, remove(p.locks+h.name))
		}
		if _, owner, _ := parseTick(e.tick); owner == h.owner {
			reopen, err := p.reopenTick(ctx, p.ticks+h.name, e)
			return append(ops, reopen), err
		}
		if ops == nil {
			return nil, shedlock.ErrLost
		}
		return ops, nil
	})
	if err == nil || errors.Is(err, shedlock.ErrLost) {
		p.leases.settle([]use{{holder: h, outcome: lost}})
	}
	return err
}

// reopenTick returns the operation that puts back the tick before e's.
func (p *Provider) reopenTick(ctx context.Context, key string, e entry) (op, error) {
	before, err := p.tickBefore(ctx, key, e.tick)
	if before == nil {
		return remove(key), err
	}
	value := string(before.Value)
	// It goes back without its owner, who can no longer abandon it.
	if tick, _, err := parseTick(before); err == nil {
		value = tickValue(tick, "")
	}
	return write(&pb.PutRequest{Key: []byte(key), Value: []byte(value)}), err
}

// amend reads a name's keys and makes the changes that decide returns for them,
// starting again if the keys were written meanwhile.
func (p *Provider) amend(ctx context.Context, name string, decide func(entry) ([]op, error)) error {
	for {
		e, err := p.fetch(ctx, name)
		if err != nil {
			return err
		}
		ops, err := decide(e)
		if err != nil || len(ops) == 0 {
			return err
		}
		same := []*pb.Compare{writtenAt(p.locks+name, e.lock.GetModRevision()), writtenAt(p.ticks+name, e.tick.GetModRevision())}
		if r := p.send(ctx, do(nest(&pb.TxnRequest{Compare: same, Success: ops})))[0]; r.err != nil || r.GetResponseTxn().GetSucceeded() {
			return r.err
		}
	}
}
