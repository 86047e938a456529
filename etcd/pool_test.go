package etcd

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
)

// A lessor stands in for the server's leases. They end only when revoked.
type lessor struct {
	pb.LeaseClient
	mu     sync.Mutex
	ends   map[int64]time.Time
	grants int
	// grantErr is returned by grants that succeed, revokeErr by revocations that fail.
	grantErr, revokeErr error
}

func (s *lessor) LeaseGrant(_ context.Context, r *pb.LeaseGrantRequest, _ ...grpc.CallOption) (*pb.LeaseGrantResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ends[r.ID] = time.Now().Add(time.Duration(r.TTL) * time.Second)
	s.grants++
	return nil, s.grantErr
}

func (s *lessor) LeaseRevoke(_ context.Context, r *pb.LeaseRevokeRequest, _ ...grpc.CallOption) (*pb.LeaseRevokeResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.revokeErr == nil {
		delete(s.ends, r.ID)
	}
	return nil, s.revokeErr
}

type poolTest struct {
	*testing.T
	*pool
	*lessor
}

func withPool(t *testing.T, test func(poolTest)) {
	synctest.Test(t, func(t *testing.T) {
		s := &lessor{ends: map[int64]time.Time{}}
		p := newPool(s)
		defer p.close()
		test(poolTest{t, p, s})
	})
}

// call makes one call for a lock of length d, with the given outcome.
func (t poolTest) call(name string, d time.Duration, hold bool, o outcome) *lease {
	uses := []use{{holder: holder{name: name}, hold: hold, outcome: o}}
	if d > 0 {
		uses[0].end = time.Now().Add(d)
	}
	t.provide(uses)
	if _, err := uses[0].await(t.Context()); err != nil {
		uses[0].outcome = unused
	}
	t.settle(uses)
	return uses[0].lease
}

// after returns the ends of the server's leases once d has passed.
func (t poolTest) after(d time.Duration) map[int64]time.Time {
	time.Sleep(d)
	synctest.Wait()
	t.lessor.mu.Lock()
	defer t.lessor.mu.Unlock()
	return maps.Clone(t.ends)
}

func (t poolTest) wantLeases(d time.Duration, n int) {
	t.Helper()
	if got := len(t.after(d)); got != n {
		t.Fatalf("the server has %d leases, want %d", got, n)
	}
}

func (t poolTest) failRevocations(err error) {
	t.lessor.mu.Lock()
	defer t.lessor.mu.Unlock()
	t.revokeErr = err
}

// Under random calls, every lock is on a lease that lasts long enough and not
// much longer, IDs order the leases, and nothing stays behind.
func TestPoolKeepsItsPromises(t *testing.T) {
	for seed := range uint64(10) {
		withPool(t, func(t poolTest) {
			random := rand.New(rand.NewPCG(seed, 0))
			type lock struct {
				on  *lease
				end time.Time
			}
			locks := map[string]lock{}
			for i := range 400 {
				name := fmt.Sprint(random.IntN(20))
				d := []time.Duration{time.Second, 1500 * time.Millisecond, time.Minute, 24 * time.Hour}[random.IntN(4)] + time.Duration(random.IntN(3))*400*time.Millisecond
				old, held := locks[name]
				next, action := lock{end: time.Now().Add(d)}, random.IntN(3)
				switch {
				case !held || !time.Now().Before(old.end):
					t.call(name, 0, false, lost)
					next.on = t.call(name, d, false, attached)
					locks[name] = next
				case action == 0:
					t.call(name, 0, false, released)
					delete(locks, name)
				case action == 1:
					next.on = t.call(name, d, true, released)
					delete(locks, name)
					locks[fmt.Sprint("hold", i)] = next
				default:
					if next.on = t.call(name, d, false, extended); next.on.id > old.on.id {
						old.on = next.on
					}
					if next.end.After(old.end) {
						old.end = next.end
					}
					locks[name] = old
				}
				if next.on != nil && t.after(0)[int64(next.on.id)].Sub(next.end) > maxExcess {
					t.Fatalf("seed %d: a lock of %v got a lease of %v", seed, d, next.on.ttl)
				}
				ends := t.after(time.Duration(random.IntN(300)) * time.Millisecond)
				for name, l := range locks {
					if time.Now().Before(l.end) && ends[int64(l.on.id)].Before(l.end) {
						t.Fatalf("seed %d, call %d: lock %s ends early", seed, i, name)
					}
				}
			}
			t.wantLeases(25*time.Hour, 0)
			if len(t.held)+len(t.leases)+len(t.offers) > 0 {
				t.Fatalf("seed %d: the pool keeps %v, %v and %v", seed, t.held, t.leases, t.offers)
			}
		})
	}
}

func TestLeaseIsSharedUpToALimit(t *testing.T) {
	withPool(t, func(t poolTest) {
		for i := range maxUsers + 1 {
			t.call(fmt.Sprint(i), time.Hour, false, attached)
			t.wantLeases(time.Millisecond, 1+i/maxUsers)
		}
		for i := range maxUsers - 1 {
			t.call(fmt.Sprint(i), 0, false, released)
		}
		t.wantLeases(offerTime, 2)
		t.call(fmt.Sprint(maxUsers-1), 0, false, released)
		t.wantLeases(0, 1)
	})
}

func TestOnlyFrequentHoldsGetSpareTime(t *testing.T) {
	withPool(t, func(t poolTest) {
		first := t.call("a", 4*time.Second, true, released)
		time.Sleep(time.Millisecond)
		second := t.call("b", 4*time.Second, true, released)
		time.Sleep(900 * time.Millisecond)
		if third := t.call("c", 4*time.Second, true, released); first.ttl != 4*time.Second || second.ttl != 5*time.Second || third != second {
			t.Fatalf("got leases of %v, %v and %v", first.ttl, second.ttl, third.ttl)
		}
	})
}

func TestRefusalLeavesAnOverlappingGrant(t *testing.T) {
	withPool(t, func(t poolTest) {
		t.call("a", time.Hour, false, attached)
		t.call("a", time.Hour, false, unused)
		t.wantLeases(time.Minute, 1)
	})
}

func TestLostHoldKeepsNoLease(t *testing.T) {
	withPool(t, func(t poolTest) {
		t.call("a", time.Hour, true, lost)
		t.wantLeases(offerTime, 0)
	})
}

func TestGrantWithoutReplyIsRevoked(t *testing.T) {
	withPool(t, func(t poolTest) {
		t.grantErr = rpctypes.ErrGRPCTimeout
		t.failRevocations(rpctypes.ErrGRPCNoLeader)
		t.call("a", time.Hour, false, attached)
		t.wantLeases(10*time.Second, 1)
		t.failRevocations(nil)
		t.wantLeases(revokePause, 0)
	})
}

func TestCloseRevokesOnlyEmptyLeases(t *testing.T) {
	withPool(t, func(t poolTest) {
		t.call("running", time.Hour, false, attached)
		t.call("held", 2*time.Hour, true, released)
		t.call("skipped", 3*time.Hour, false, unused)
		t.close()
		t.wantLeases(0, 2)
		if t.call("late", 3*time.Hour, false, attached) != nil || t.grants != 3 {
			t.Fatal("a closed pool gave a lease")
		}
	})
}
