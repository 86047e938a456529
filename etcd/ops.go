package etcd

import (
	"context"
	"math"
	"reflect"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// An op is an operation in a transaction. It is built as it goes on the wire,
// since the client's own types take several times the memory and get copied.
type op = *pb.RequestOp

func read(r *pb.RangeRequest) op {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestRange{RequestRange: r}}
}

func get(key string) op { return read(&pb.RangeRequest{Key: []byte(key)}) }

func write(r *pb.PutRequest) op {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: r}}
}

// move puts a key on another lease, and keeps its value and its token.
func move(key string, lease clientv3.LeaseID) op {
	return write(&pb.PutRequest{Key: []byte(key), Lease: int64(lease), IgnoreValue: true})
}

func remove(key string) op {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: []byte(key)}}}
}

func nest(txn *pb.TxnRequest) op {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestTxn{RequestTxn: txn}}
}

func when(c *pb.Compare, then []op, otherwise ...op) *pb.TxnRequest {
	return &pb.TxnRequest{Compare: []*pb.Compare{c}, Success: then, Failure: otherwise}
}

func do(ops ...op) []op { return ops }

// valueIs is false for a key that does not exist.
func valueIs(key string, result pb.Compare_CompareResult, value string) *pb.Compare {
	return &pb.Compare{Key: []byte(key), Target: pb.Compare_VALUE, Result: result, TargetUnion: &pb.Compare_Value{Value: []byte(value)}}
}

// writtenAt is true for a key that does not exist if revision is zero.
func writtenAt(key string, revision int64) *pb.Compare {
	return &pb.Compare{Key: []byte(key), Target: pb.Compare_MOD, Result: pb.Compare_EQUAL, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}
}

func leaseBelow(key string, id clientv3.LeaseID) *pb.Compare {
	return &pb.Compare{Key: []byte(key), Target: pb.Compare_LEASE, Result: pb.Compare_LESS, TargetUnion: &pb.Compare_Lease{Lease: int64(id)}}
}

func nested(reply *pb.TxnResponse) *pb.ResponseOp {
	return &pb.ResponseOp{Response: &pb.ResponseOp_ResponseTxn{ResponseTxn: reply}}
}

// found returns the key that a read found, or nil.
func found(r *pb.ResponseOp) *mvccpb.KeyValue {
	if kvs := r.GetResponseRange().GetKvs(); len(kvs) > 0 {
		return kvs[0]
	}
	return nil
}

// A committer sends a transaction.
type committer func(context.Context, *pb.TxnRequest) (*pb.TxnResponse, error)

// newCommitter goes straight to the client's connection, unless its KV was
// wrapped, as for a namespace.
func newCommitter(client *clientv3.Client) committer {
	if kv := client.KV; reflect.TypeOf(kv) != reflect.TypeOf(clientv3.NewKV(client)) {
		return func(ctx context.Context, txn *pb.TxnRequest) (*pb.TxnResponse, error) {
			reply, err := kv.Do(ctx, clientOp(nest(txn)))
			return (*pb.TxnResponse)(reply.Txn()), err
		}
	}
	server, anySize := clientv3.RetryKVClient(client), grpc.MaxCallRecvMsgSize(math.MaxInt32)
	return func(ctx context.Context, txn *pb.TxnRequest) (*pb.TxnResponse, error) {
		reply, err := server.Txn(ctx, txn, anySize)
		return reply, clientv3.ContextError(ctx, err)
	}
}

// clientOp translates the fields that this package sets.
func clientOp(o op) clientv3.Op {
	var options []clientv3.OpOption
	with := func(set bool, option clientv3.OpOption) {
		if set {
			options = append(options, option)
		}
	}
	if r := o.GetRequestRange(); r != nil {
		with(r.RangeEnd != nil, clientv3.WithRange(string(r.RangeEnd)))
		return clientv3.OpGet(string(r.Key), append(options, clientv3.WithRev(r.Revision), clientv3.WithLimit(r.Limit))...)
	}
	if r := o.GetRequestPut(); r != nil {
		with(r.PrevKv, clientv3.WithPrevKV())
		with(r.IgnoreValue, clientv3.WithIgnoreValue())
		return clientv3.OpPut(string(r.Key), string(r.Value), append(options, clientv3.WithLease(clientv3.LeaseID(r.Lease)))...)
	}
	if r := o.GetRequestDeleteRange(); r != nil {
		return clientv3.OpDelete(string(r.Key))
	}
	txn := o.GetRequestTxn()
	return clientv3.OpTxn(each(txn.Compare, clientv3.FromCompare), each(txn.Success, clientOp), each(txn.Failure, clientOp))
}

func each[A, B any](as []A, f func(A) B) []B {
	bs := make([]B, len(as))
	for i, a := range as {
		bs[i] = f(a)
	}
	return bs
}
