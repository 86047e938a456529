package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shedlock-go/shedlock"
)

// shortCall is a time limit too short to be split between two tries.
const shortCall = 3 * time.Second

// A response is etcd's reply to one operation of a transaction.
type response = *etcdserverpb.ResponseOp

// when returns a transaction that can be an operation of another.
func when(conditions []clientv3.Cmp, then []clientv3.Op, otherwise ...clientv3.Op) clientv3.Op {
	return clientv3.OpTxn(conditions, then, otherwise)
}

func all(conditions ...clientv3.Cmp) []clientv3.Cmp { return conditions }

func then(ops ...clientv3.Op) []clientv3.Op { return ops }

// writtenAt holds for a key that does not exist if revision is zero.
func writtenAt(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

// found returns the key that a read found, or nil.
func found(r response) *mvccpb.KeyValue {
	if kvs := r.GetResponseRange().GetKvs(); len(kvs) > 0 {
		return kvs[0]
	}
	return nil
}

// succeeded reports whether the conditions of a nested transaction held.
func succeeded(r response) bool { return r.GetResponseTxn().GetSucceeded() }

// commit runs ops in one transaction.
func (p *Provider) commit(ctx context.Context, ops ...clientv3.Op) ([]response, error) {
	ctx, cancel := oneTry(ctx)
	defer cancel()
	reply, err := p.client.Txn(ctx).Then(ops...).Commit()
	if err != nil {
		return nil, classify(err)
	}
	return reply.Responses, nil
}

// commitWithLeases gets a lease for each need, and commits the operation that op
// returns for it. Where no lease is needed, op gets [clientv3.NoLease].
func (p *Provider) commitWithLeases(ctx context.Context, needs []need, op func(i int, id clientv3.LeaseID) clientv3.Op) ([]response, []*lease, error) {
	leases, err := p.leases.grant(ctx, needs)
	if err != nil {
		return nil, nil, err
	}
	ops := make([]clientv3.Op, len(needs))
	for i, l := range leases {
		id := clientv3.NoLease
		if l != nil {
			id = l.id
		}
		ops[i] = op(i, id)
	}
	responses, err := p.commit(ctx, ops...)
	if tooLarge(err) || errors.Is(err, rpctypes.ErrPermissionDenied) {
		// After any other error the write may have landed, even on a full database.
		p.leases.discard(leases...)
	}
	if err != nil {
		return nil, nil, err
	}
	finishAll(leases)
	return responses, leases, nil
}

// inParts sends a batch, in halves if the server's --max-txn-ops or
// --max-request-bytes is too low for it.
func inParts[C, R any](ctx context.Context, calls []C, send func(context.Context, []C) ([]R, error)) ([]R, error) {
	results, err := send(ctx, calls)
	if len(calls) < 2 || !tooLarge(err) {
		return results, err
	}
	half := len(calls) / 2
	if results, err = inParts(ctx, calls[:half], send); err != nil {
		return nil, err
	}
	rest, err := inParts(ctx, calls[half:], send)
	if err != nil {
		return nil, err
	}
	return append(results, rest...), nil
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

// tooLarge reports whether etcd, or gRPC before it, refused a request for its size.
func tooLarge(err error) bool {
	return errors.Is(err, rpctypes.ErrTooManyOps) || errors.Is(err, rpctypes.ErrRequestTooLarge) ||
		status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max")
}

const noSpaceRemedy = "compact and defragment etcd, then run etcdctl alarm disarm"

// classify marks transient errors, and adds a remedy to some others.
func classify(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf(`%w; the user needs readwrite on the prefixes "shedlock:" and "shedlock-tick:"`, err)
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w; the server wants a user and a password", err)
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w; %s", err, noSpaceRemedy)
	case status.Code(err) == codes.DeadlineExceeded:
		// gRPC can see the deadline before the context does.
		return fmt.Errorf("%w: %s", context.DeadlineExceeded, status.Convert(err).Message())
	case transient(err), errors.Is(err, rpctypes.ErrLeaseNotFound):
		return shedlock.Transient(err)
	}
	return err
}

// transient reports whether err is due to the network, an election or overload.
func transient(err error) bool {
	s := status.Convert(err)
	code := s.Code()
	if known, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = known.Code()
	}
	// The server gives the last two no code.
	return code == codes.Unavailable || code == codes.DeadlineExceeded || errors.Is(err, rpctypes.ErrTooManyRequests) ||
		s.Message() == "raft proposal dropped" || s.Message() == context.DeadlineExceeded.Error()
}
