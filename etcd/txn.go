package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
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
func (p *Provider) send(ctx context.Context, ops []op) []result {
	results := make([]result, len(ops))
	if len(ops) > 0 {
		ctx, cancel := oneTry(ctx)
		defer cancel()
		p.sendInto(ctx, ops, results)
	}
	return results
}

func (p *Provider) sendInto(ctx context.Context, ops []op, results []result) {
	if len(ops) <= maxOps {
		responses, err := p.sendTogether(ctx, ops)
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

func (p *Provider) sendTogether(ctx context.Context, ops []op) ([]*pb.ResponseOp, error) {
	if lone := ops[0].GetRequestTxn(); lone != nil && len(ops) == 1 {
		reply, err := p.commit(ctx, lone)
		return []*pb.ResponseOp{nested(reply)}, explain(err)
	}
	reply, err := p.commit(ctx, &pb.TxnRequest{Success: ops})
	return reply.GetResponses(), explain(err)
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

// divisible reports whether err refused a request, unmade, of which parts may succeed.
func divisible(err error) bool {
	return errors.Is(err, rpctypes.ErrTooManyOps) || errors.Is(err, rpctypes.ErrRequestTooLarge) ||
		errors.Is(err, rpctypes.ErrPermissionDenied) || oversized(err)
}

// oversized reports whether gRPC refused a request before etcd saw it.
func oversized(err error) bool {
	return status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max")
}

// explain marks the errors that may pass, and adds a remedy to some others.
func explain(err error) error {
	switch {
	case err == nil:
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf(`%w; the user needs readwrite on the prefixes "shedlock:" and "shedlock-tick:"`, err)
	case errors.Is(err, rpctypes.ErrUserEmpty):
		return fmt.Errorf("%w; the server wants a user and a password", err)
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w; %s", err, noSpaceRemedy)
	case status.Code(err) == codes.DeadlineExceeded:
		// gRPC can see the deadline before the context does.
		return fmt.Errorf("%w: %s", context.DeadlineExceeded, status.Convert(err).Message())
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
