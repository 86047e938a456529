package etcd_test

import (
	"context"
	"path"
	"slices"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shedlock-go/shedlock/etcd"
)

var errLinkDown = status.Error(codes.Unavailable, "the test cut the link")

// A spy is a provider on a user's own client, whose requests are recorded.
type spy struct {
	*etcd.Provider
	client *clientv3.Client

	mu    sync.Mutex
	calls []string
	fault func(send func() error) error
}

func newSpy(t *testing.T, url string) *spy {
	t.Helper()
	s := &spy{client: dial(t, url)}
	p, err := etcd.New(dial(t, url, func(c *clientv3.Config) {
		c.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(s.intercept)}
	}))
	ok(t, err)
	t.Cleanup(func() { ok(t, p.Close()) })
	s.Provider = p
	return s
}

func (s *spy) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	name := path.Base(method)
	s.mu.Lock()
	s.calls = append(s.calls, name)
	var fault func(func() error) error
	if name == "Txn" {
		fault, s.fault = s.fault, nil
	}
	s.mu.Unlock()
	if fault == nil {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	return fault(func() error { return invoke(context.WithoutCancel(ctx), method, request, reply, conn, options...) })
}

// onNextTxn hands the sending of the next transaction to fault.
func (s *spy) onNextTxn(fault func(send func() error) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

func dropReply(send func() error) error {
	if err := send(); err != nil {
		return err
	}
	return errLinkDown
}

// holdBack makes the next transaction fail, and returns a function that sends it after all.
func (s *spy) holdBack() (land func() error) {
	var send func() error
	s.onNextTxn(func(f func() error) error {
		send = f
		return errLinkDown
	})
	return func() error { return send() }
}

// during returns the requests that were sent while do ran, but for revocations,
// which go on in the background.
func (s *spy) during(do func()) []string {
	s.mu.Lock()
	s.calls = nil
	s.mu.Unlock()
	do()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(call string) bool { return call == "LeaseRevoke" })
}

// leaseOf returns the lease of a live lock.
func (s *spy) leaseOf(t *testing.T, name string) clientv3.LeaseID {
	t.Helper()
	reply, err := s.client.Get(t.Context(), lockKey(name))
	ok(t, err)
	if len(reply.Kvs) == 0 {
		t.Fatalf("lock %q is gone", name)
	}
	return clientv3.LeaseID(reply.Kvs[0].Lease)
}

// awaitRevocations returns once leases that are empty now would have been revoked.
func (s *spy) awaitRevocations(t *testing.T) {
	t.Helper()
	g := take(t, s, claim(unique(), 777*long))
	id := s.leaseOf(t, g.Name)
	release(t, s, g)
	eventually(t, "an empty lease is revoked", func() bool {
		reply, err := s.client.TimeToLive(t.Context(), id)
		ok(t, err)
		return reply.TTL < 0
	})
}
