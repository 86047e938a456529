package etcd

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shedlock-go/shedlock"
)

const (
	// maxOps is the most operations in one request. etcd allows 128 by default,
	// from which each level of nesting takes its own width.
	maxOps = 120
	// shortCall is a time limit too short to be split between two tries.
	shortCall = 3 * time.Second
)

// A result is the outcome of one operation.
type result struct {
	*pb.ResponseOp
	err error
}

// send runs operations that do not depend on each other. They share a
// transaction as far as the server allows, and otherwise go side by side.
func (p *Provider) send(ctx context.Context, ops []clientv3.Op) []result {
	results := make([]result, len(ops))
	if len(ops) > 0 {
		ctx, cancel := oneTry(ctx)
		defer cancel()
		p.sendInto(ctx, ops, results)
	}
	return results
}

func (p *Provider) sendInto(ctx context.Context, ops []clientv3.Op, results []result) {
	if len(ops) <= maxOps {
		responses, err := p.commit(ctx, ops)
		if len(ops) == 1 || !divisible(err) {
			for i := range results {
				if results[i].err = err; err == nil {
					results[i].ResponseOp = responses[i]
				}
			}
			return
		}
	}
	half := len(ops) / 2
	var wg sync.WaitGroup
	wg.Go(func() { p.sendInto(ctx, ops[:half], results[:half]) })
	p.sendInto(ctx, ops[half:], results[half:])
	wg.Wait()
}

func (p *Provider) commit(ctx context.Context, ops []clientv3.Op) ([]*pb.ResponseOp, error) {
	if len(ops) == 1 && ops[0].IsTxn() {
		reply, err := p.kv.Do(ctx, ops[0])
		if err != nil {
			return nil, explain(err)
		}
		return []*pb.ResponseOp{nested((*pb.TxnResponse)(reply.Txn()))}, nil
	}
	reply, err := p.kv.Do(ctx, clientv3.OpTxn(nil, ops, nil))
	if err != nil {
		return nil, explain(err)
	}
	return reply.Txn().Responses, nil
}

// oneTry prepares ctx for a request. A member without a leader is to refuse it
// at once. A write that was passed on to a leader that died gets no answer at
// all, so half of the time is kept for another try.
func oneTry(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx = clientv3.WithRequireLeader(ctx)
	if deadline, ok := ctx.Deadline(); ok {
		if left := time.Until(deadline); left > shortCall {
			return context.WithTimeout(ctx, left/2)
		}
	}
	return ctx, func() {}
}

// divisible reports whether parts of a request that failed with err may succeed.
func divisible(err error) bool {
	return errors.Is(err, rpctypes.ErrTooManyOps) || errors.Is(err, rpctypes.ErrRequestTooLarge) ||
		errors.Is(err, rpctypes.ErrPermissionDenied) || status.Code(err) == codes.ResourceExhausted
}

// harmless reports whether a request that failed with err is known to have
// changed nothing. Others may have, even one that finds the database full.
func harmless(err error) bool {
	return divisible(err) || errors.Is(err, rpctypes.ErrLeaseNotFound)
}

// explain marks the errors that may pass, and adds a remedy to some others.
func explain(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf(`%w; the user needs readwrite on the prefixes "shedlock:" and "shedlock-tick:"`, err)
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w; the server wants a user and a password", err)
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w; %s", err, noSpaceRemedy)
	case passes(err), errors.Is(err, rpctypes.ErrLeaseNotFound):
		return shedlock.Transient(err)
	}
	return err
}

// passes reports whether err is due to the network, an election or overload.
func passes(err error) bool {
	s := status.Convert(err)
	code := s.Code()
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = known.Code()
	}
	// The server gives the last two no code.
	return code == codes.Unavailable || code == codes.DeadlineExceeded || errors.Is(err, rpctypes.ErrTooManyRequests) ||
		s.Message() == "raft proposal dropped" || s.Message() == context.DeadlineExceeded.Error()
}

const noSpaceRemedy = "compact and defragment etcd, then run etcdctl alarm disarm"

func nested(reply *pb.TxnResponse) *pb.ResponseOp {
	return &pb.ResponseOp{Response: &pb.ResponseOp_ResponseTxn{ResponseTxn: reply}}
}

// compare is [clientv3.Compare] without its deep copy.
func compare(key string, target pb.Compare_CompareTarget, result pb.Compare_CompareResult) (clientv3.Cmp, *pb.Compare) {
	var cmp clientv3.Cmp
	c := cmp.GetCompare()
	c.Key, c.Target, c.Result = []byte(key), target, result
	return cmp, c
}

// valueIs is false for a key that does not exist.
func valueIs(key string, result pb.Compare_CompareResult, value string) clientv3.Cmp {
	cmp, c := compare(key, pb.Compare_VALUE, result)
	c.TargetUnion = &pb.Compare_Value{Value: []byte(value)}
	return cmp
}

// writtenAt is true for a key that does not exist if revision is zero.
func writtenAt(key string, revision int64) clientv3.Cmp {
	cmp, c := compare(key, pb.Compare_MOD, pb.Compare_EQUAL)
	c.TargetUnion = &pb.Compare_ModRevision{ModRevision: revision}
	return cmp
}

func leaseBelow(key string, id clientv3.LeaseID) clientv3.Cmp {
	cmp, c := compare(key, pb.Compare_LEASE, pb.Compare_LESS)
	c.TargetUnion = &pb.Compare_Lease{Lease: int64(id)}
	return cmp
}

// found returns the key that a read found, or nil.
func found(r *pb.ResponseOp) *mvccpb.KeyValue {
	if kvs := r.GetResponseRange().GetKvs(); len(kvs) > 0 {
		return kvs[0]
	}
	return nil
}
