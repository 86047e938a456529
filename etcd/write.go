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
type step = *pb.TxnRequest

// A builder returns the step of the call at index i.
type builder func(i int, lease clientv3.LeaseID) step

// apply gets a lease for each use that needs one, and makes the step of each
// that is not idle. It sets the outcome of those that failed; the caller sets
// the others and settles them all.
func (p *Provider) apply(ctx context.Context, uses []use, streak *atomic.Bool, build builder) []result {
	results := make([]result, len(uses))
	p.attempt(ctx, uses, results, streak, build)
	// A lease that expired on the way, or was revoked, fails its whole request.
	again := false
	for i := range uses {
		if u := &uses[i]; u.outcome == missing {
			p.leases.settle(uses[i : i+1])
			u.lease, u.outcome, results[i], again = nil, attached, result{}, true
		}
	}
	if again {
		p.attempt(ctx, uses, results, streak, build)
	}
	return results
}

// attempt is apply's one try of the calls that have no result yet.
func (p *Provider) attempt(ctx context.Context, uses []use, results []result, streak *atomic.Bool, build builder) {
	p.leases.provide(uses)
	steps, sent := make([]step, 0, len(uses)), make([]int, 0, len(uses))
	for i := range uses {
		u := &uses[i]
		if u.idle || results[i].ResponseOp != nil || results[i].err != nil {
			continue
		}
		id, err := u.await(ctx)
		if err != nil {
			results[i].err, u.outcome = err, unused
			continue
		}
		steps, sent = append(steps, build(i, id)), append(sent, i)
	}
	for n, r := range p.run(ctx, steps, streak) {
		i := sent[n]
		if results[i] = r; errors.Is(r.err, rpctypes.ErrLeaseNotFound) {
			uses[i].outcome = missing
		} else if r.err != nil && divisible(r.err) {
			// After any other error the write may have landed, even on a full database.
			uses[i].outcome = unused
		}
	}
}

// run makes each step as if it had come alone. streak says that in the last
// batch of this kind all conditions held, and so are likely to again.
func (p *Provider) run(ctx context.Context, steps []step, streak *atomic.Bool) []result {
	if len(steps) > 1 && streak.Load() {
		if results := p.runAsOne(ctx, steps); results != nil {
			return results
		}
	}
	results := p.send(ctx, each(steps, nest))
	if len(results) > 0 {
		streak.Store(!slices.ContainsFunc(results, func(r result) bool { return !r.GetResponseTxn().GetSucceeded() }))
	}
	return results
}

// runAsOne makes all steps under all of their conditions, which costs both
// sides less than a transaction for each. It returns nil if that changed nothing.
func (p *Provider) runAsOne(ctx context.Context, steps []step) []result {
	all := &pb.TxnRequest{Compare: make([]*pb.Compare, 0, len(steps)), Success: make([]op, 0, len(steps))}
	for _, s := range steps {
		all.Compare, all.Success = append(all.Compare, s.Compare...), append(all.Success, s.Success...)
	}
	if max(len(all.Compare), len(all.Success)) > maxOps {
		return nil
	}
	ctx, cancel := oneTry(ctx)
	defer cancel()
	reply, err := p.commit(ctx, all)
	if err == nil && !reply.Succeeded || divisible(err) {
		return nil
	}
	results := make([]result, len(steps))
	for i, s := range steps {
		if err != nil {
			results[i].err = explain(err)
			continue
		}
		n := len(s.Success)
		results[i].ResponseOp = nested(&pb.TxnResponse{Succeeded: true, Responses: reply.Responses[:n]})
		reply.Responses = reply.Responses[n:]
	}
	return results
}
