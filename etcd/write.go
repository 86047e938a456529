package etcd

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// A step is the transaction of one call.
type step struct {
	conditions      []clientv3.Cmp
	then, otherwise []clientv3.Op
}

func when(c clientv3.Cmp, then []clientv3.Op, otherwise ...clientv3.Op) step {
	return step{[]clientv3.Cmp{c}, then, otherwise}
}

func (s step) op() clientv3.Op { return clientv3.OpTxn(s.conditions, s.then, s.otherwise) }

func do(ops ...clientv3.Op) []clientv3.Op { return ops }

// write gets a lease for each use that needs one, and makes the step that
// build returns for each that is not idle. It sets the outcome of those that
// failed; the caller sets the others and settles them all.
func (p *Provider) write(ctx context.Context, uses []use, streak *atomic.Bool, build func(i int, lease clientv3.LeaseID) step) []result {
	results := make([]result, len(uses))
	p.leases.provide(uses)
	steps := make([]step, 0, len(uses))
	for i := range uses {
		u := &uses[i]
		if u.idle {
			continue
		}
		id, err := u.await(ctx)
		if err != nil {
			results[i].err, u.outcome = err, unused
			continue
		}
		steps = append(steps, build(i, id))
	}
	sent := p.run(ctx, steps, streak)
	for i := range uses {
		if u := &uses[i]; !u.idle && results[i].err == nil {
			results[i], sent = sent[0], sent[1:]
			if err := results[i].err; errors.Is(err, rpctypes.ErrLeaseNotFound) {
				u.outcome = missing
			} else if err != nil && harmless(err) {
				u.outcome = unused
			}
		}
	}
	return results
}

// run makes each step as if it had come alone. streak says that in the last
// batch of this kind all conditions held, and so are likely to again.
func (p *Provider) run(ctx context.Context, steps []step, streak *atomic.Bool) []result {
	if len(steps) > 1 && streak.Load() {
		if results := p.runAsOne(ctx, steps); results != nil {
			return results
		}
	}
	ops := make([]clientv3.Op, len(steps))
	for i, s := range steps {
		ops[i] = s.op()
	}
	results := p.send(ctx, ops)
	if len(results) > 0 {
		streak.Store(!slices.ContainsFunc(results, func(r result) bool { return !r.GetResponseTxn().GetSucceeded() }))
	}
	return results
}

// runAsOne makes all steps under all of their conditions, which costs both
// sides less than a transaction for each. It returns nil if that changed nothing.
func (p *Provider) runAsOne(ctx context.Context, steps []step) []result {
	conditions, then := make([]clientv3.Cmp, 0, len(steps)), make([]clientv3.Op, 0, len(steps))
	for _, s := range steps {
		conditions, then = append(conditions, s.conditions...), append(then, s.then...)
	}
	if max(len(conditions), len(then)) > maxOps {
		return nil
	}
	ctx, cancel := oneTry(ctx)
	defer cancel()
	reply, err := p.kv.Txn(ctx).If(conditions...).Then(then...).Commit()
	if err == nil && !reply.Succeeded || divisible(err) {
		return nil
	}
	results := make([]result, len(steps))
	for i, s := range steps {
		if err != nil {
			results[i].err = explain(err)
			continue
		}
		n := len(s.then)
		results[i].ResponseOp = nested(&pb.TxnResponse{Succeeded: true, Responses: reply.Responses[:n]})
		reply.Responses = reply.Responses[n:]
	}
	return results
}
