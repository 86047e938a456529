package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A leaseServer takes a second for each request, and never lets a lease expire,
// like an etcd that keeps having elections.
type leaseServer struct {
	clientv3.Lease
	mu       sync.Mutex
	last     clientv3.LeaseID
	ttls     map[clientv3.LeaseID]int64
	down     bool
	refusals int
}

func (s *leaseServer) Grant(_ context.Context, ttl int64) (*clientv3.LeaseGrantResponse, error) {
	time.Sleep(time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	s.ttls[s.last] = ttl
	return &clientv3.LeaseGrantResponse{ID: s.last}, nil
}

func (s *leaseServer) Revoke(_ context.Context, id clientv3.LeaseID) (*clientv3.LeaseRevokeResponse, error) {
	time.Sleep(time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		s.refusals++
		return nil, rpctypes.ErrNoLeader
	}
	delete(s.ttls, id)
	return nil, nil
}

type leaseTest struct {
	*testing.T
	*leaseTable
	server *leaseServer
}

func withLeases(t *testing.T, test func(leaseTest)) {
	synctest.Test(t, func(t *testing.T) {
		server := &leaseServer{ttls: make(map[clientv3.LeaseID]int64)}
		table := newLeaseTable(server)
		defer table.close()
		test(leaseTest{t, table, server})
	})
}

func (l leaseTest) take(needs ...need) []*lease {
	l.Helper()
	leases, err := l.grant(l.Context(), needs)
	if err != nil {
		l.Fatal(err)
	}
	return leases
}

// after checks how many leases the server has once d has passed.
func (l leaseTest) after(d time.Duration, want int) {
	l.Helper()
	time.Sleep(d)
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	if len(l.server.ttls) != want {
		l.Fatalf("the server has leases %v, want %d", l.server.ttls, want)
	}
}

var alice, bob = holder{name: "a", owner: "alice"}, holder{name: "b", owner: "bob"}

func TestLeasesRoundUpAndAreShared(t *testing.T) {
	withLeases(t, func(l leaseTest) {
		times := []time.Duration{time.Millisecond, time.Second, 2 * time.Second, 0, math.MaxInt64}
		leases := l.take(storeutil.Map(times, func(d time.Duration) need { return need{holder{name: d.String()}, d} })...)
		l.after(0, 3)
		for i, want := range []int64{1, 1, 3, 0, clientv3.MaxLeaseTTL} {
			if (leases[i] == nil) != (want == 0) || want != 0 && l.server.ttls[leases[i].id] != want {
				l.Errorf("%v got lease %+v, want %d seconds", times[i], leases[i], want)
			}
		}
	})
}

func TestLeaseIsRevokedAfterItsLastUserOrItsTime(t *testing.T) {
	withLeases(t, func(l leaseTest) {
		l.take(need{alice, time.Hour}, need{bob, time.Hour})
		l.forget(alice)
		l.after(time.Minute, 1)
		l.forget(bob)
		l.after(2*time.Second, 0)

		l.take(need{alice, time.Hour})
		l.after(time.Hour+time.Second+overdue, 1)
		l.after(2*time.Second, 0)
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.holders) != 0 {
			l.Errorf("the table keeps %v", l.holders)
		}
	})
}

// A lease with keys, or whose transaction could still land, is never handed out again.
func TestOnlyAnIdleLeaseThatSuitsIsUsedAgain(t *testing.T) {
	withLeases(t, func(l leaseTest) {
		// Each request takes a second, which leaves a new lease an hour.
		first := l.take(need{alice, time.Hour})[0]
		first.finish()
		l.forget(alice)
		for d, want := range map[time.Duration]bool{time.Hour + 1: false, time.Hour: true, time.Hour - maxExcess - 1: false} {
			if first.suits(time.Now(), d) != want {
				l.Errorf("a lease with an hour left suits %v: %t", d, !want)
			}
		}
		if again := l.take(need{bob, time.Hour})[0]; again.id != first.id {
			l.Fatalf("got lease %d while %d was idle", again.id, first.id)
		}
		l.forget(bob)
		next := l.take(need{alice, time.Hour - time.Second})[0]
		next.finish()
		if beside := l.take(need{bob, time.Hour - time.Second})[0]; next.id == first.id || beside.id == next.id {
			l.Fatalf("got the leases %d, %d and %d", first.id, next.id, beside.id)
		}
		l.forget(alice)
		l.after(idleTime/2, 2)
		l.after(idleTime+time.Second, 1)
	})
}

// The key may be on any lease that ends later than the one that it was seen on.
func TestRepliesOutOfOrderKeepTheLatestLease(t *testing.T) {
	withLeases(t, func(l leaseTest) {
		leases := storeutil.Map([]time.Duration{1, 2, 3}, func(hours time.Duration) *lease { return l.take(need{alice, hours * time.Hour})[0] })
		l.seenOn(alice, leases[1].id)
		l.seenOn(alice, leases[0].id)
		l.unused(alice, leases[1])
		l.after(time.Minute, 2)
		if id, _ := l.current(alice); id != leases[1].id || l.server.ttls[leases[0].id] != 0 {
			l.Errorf("the current lease is %d of %v", id, l.server.ttls)
		}
	})
}

func TestGrantThatOutlivesItsCallerServesTheRetry(t *testing.T) {
	withLeases(t, func(l leaseTest) {
		ctx, cancel := context.WithTimeout(l.Context(), time.Millisecond)
		defer cancel()
		if _, err := l.grant(ctx, []need{{alice, time.Hour}}); !errors.Is(err, context.DeadlineExceeded) {
			l.Fatalf("got error %v", err)
		}
		l.after(1500*time.Millisecond, 1)
		if retry := l.take(need{alice, time.Hour - time.Second})[0]; retry.id != 1 {
			l.Errorf("the retry got lease %d", retry.id)
		}
		l.forget(alice)
		l.after(2*time.Second, 0)
	})
}

func TestRevocationsWaitOutAnOutageAtABoundedRate(t *testing.T) {
	withLeases(t, func(l leaseTest) {
		var needs []need
		for i := range 200 {
			needs = append(needs, need{holder{name: fmt.Sprint(i)}, time.Hour + time.Duration(i)*time.Minute})
		}
		leases := l.take(needs...)
		l.server.down = true
		l.discard(leases...)
		l.after(10*time.Second, 200)
		l.server.mu.Lock()
		if l.server.down = false; l.server.refusals > 5*maxRevoking {
			l.Errorf("%d requests in ten seconds", l.server.refusals)
		}
		l.server.mu.Unlock()
		l.after(time.Minute, 0)
	})
}

func TestCloseRevokesOnlyEmptyLeases(t *testing.T) {
	withLeases(t, func(l leaseTest) {
		l.take(need{alice, time.Hour}, need{bob, 2 * time.Hour})[0].finish()
		l.forget(alice)
		l.close()
		l.after(0, 1)
		l.after(3*time.Hour, 1)
		if _, err := l.grant(l.Context(), []need{{alice, time.Hour}}); !errors.Is(err, errClosed) {
			l.Errorf("got error %v after Close", err)
		}
	})
}
