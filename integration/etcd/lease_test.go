package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

func nothing(context.Context) error { return nil }

func TestLeases(t *testing.T) {
	t.Parallel()
	runAll(t, versions, map[string]serverTest{
		"NoneLeak":             testNoLeaseLeaks,
		"RoundTrips":           testRoundTrips,
		"SkipCostsNone":        testSkipCostsNoLease,
		"ReleaseFreesNoOther":  testReleaseFreesNoOther,
		"HoldNeverEndsEarly":   testHoldNeverEndsEarly,
		"LateExtension":        testLateExtension,
		"ExtensionAfterHold":   testExtensionAfterHold,
		"LostReplies":          testLostReplies,
		"RevokedByAnOperator":  testRevokedLease,
		"HoldSurvivesItsOwner": testHoldSurvivesClose,
	})
}

func testNoLeaseLeaks(t *testing.T, shared *servers.Server) {
	s := servers.Private(t, shared.Store)
	client, p := dial(t, s.URL), open(t, s.URL)
	count := func() int {
		reply, err := client.Leases(t.Context())
		ok(t, err)
		return len(reply.Leases)
	}
	take(t, open(t, s.URL), claim("held", long))
	before, exec := count(), executor(p)
	work := func(callers, cancelled int) {
		together(callers, func(i int) {
			c := shedlock.Config{Name: fmt.Sprint(i), AtMostFor: []time.Duration{long, 24 * time.Hour}[i%2]}
			for range 10 {
				ran, err := exec.Run(t.Context(), c, func(ctx context.Context) error {
					if l, _ := shedlock.FromContext(ctx); i%10 == 0 {
						return l.Extend(ctx, 2*c.AtMostFor)
					}
					return nil
				})
				skipped, skipErr := exec.Run(t.Context(), shedlock.Config{Name: "held", AtMostFor: c.AtMostFor}, nothing)
				if !ran || skipped || err != nil || skipErr != nil {
					t.Errorf("got %t, %v for a free lock and %t, %v for a held one", ran, err, skipped, skipErr)
				}
			}
		})
		together(cancelled, func(i int) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*100*time.Microsecond)
			defer cancel()
			_, _ = exec.Run(ctx, shedlock.Config{Name: fmt.Sprint(i), AtMostFor: 3 * long}, nothing)
		})
	}
	work(100, 100)
	eventually(t, "the leases are gone", func() bool { return count() == before })

	work(2, 0)
	ok(t, p.Close())
	if after := count(); after != before {
		t.Fatalf("%d leases after Close, want %d", after, before)
	}
}

func testRoundTrips(t *testing.T, s *servers.Server) {
	p, name := newSpy(t, s.URL), unique()
	second := int64(0)
	// A round that a busy machine slows down needs new leases.
	eventually(t, "six calls take six requests", func() bool {
		second++
		calls := p.during(func() {
			g := take(t, p, ticked(name, second))
			expect(t, p, claim(name, long), shedlock.Held)
			ok(t, p.Extend(t.Context(), shedlock.Extension{Grant: g, For: 2 * long}))
			release(t, p, g)
			ok(t, p.Release(t.Context(), shedlock.Release{Grant: take(t, p, claim(unique(), long)), Hold: time.Minute}))
		})
		return slices.Equal(calls, slices.Repeat([]string{"Txn"}, 6))
	})
}

func testSkipCostsNoLease(t *testing.T, s *servers.Server) {
	p, other, held, done := newSpy(t, s.URL), open(t, s.URL), unique(), unique()
	take(t, other, claim(held, long))
	release(t, other, take(t, other, ticked(done, 1)))
	calls := p.during(func() {
		expect(t, p, claim(held, long), shedlock.Held)
		expect(t, p, ticked(done, 1), shedlock.TickDone)
	})
	if !slices.Equal(calls, []string{"Txn", "Txn"}) {
		t.Fatalf("two skips sent %v", calls)
	}
}

func testReleaseFreesNoOther(t *testing.T, s *servers.Server) {
	p := newSpy(t, s.URL)
	claims := []shedlock.Claim{claim(unique(), long), claim(unique(), long), claim(unique(), long), claim(unique(), long)}
	grants := takeBatch(t, p, claims)
	shared := p.leaseOf(t, claims[0].Name)
	release(t, p, grants[0])
	ok(t, p.Unlock(t.Context(), inspect(t, p, claims[3].Name), false))
	p.awaitRevocations(t)
	for _, g := range grants[1:3] {
		if id := p.leaseOf(t, g.Name); id != shared {
			t.Fatalf("like expiries are on leases %x and %x", id, shared)
		}
		release(t, p, g)
	}
}

// The holds begin over more than a second, so that some get a lease that is new
// and some one that is nearly too short.
func testHoldNeverEndsEarly(t *testing.T, s *servers.Server) {
	const hold = 1500 * time.Millisecond
	p := open(t, s.URL)
	together(12, func(i int) {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			time.Sleep(time.Duration(i) * 130 * time.Millisecond)
			g := take(t, p, claim(unique(), long))
			from := time.Now()
			ok(t, p.Release(t.Context(), shedlock.Release{Grant: g, Hold: hold}))
			time.Sleep(hold * 2 / 3)
			eventually(t, "the hold ends", func() bool { return !inspect(t, p, g.Name).Held })
			if lasted := time.Since(from); lasted < hold {
				t.Fatalf("a hold of %v ended after %v", hold, lasted)
			}
		})
	})
}

// landLate sends a request that was held back, whose lease may be gone by now.
func landLate(t *testing.T, land func() error) {
	t.Helper()
	if err := land(); err != nil {
		mentions(t, err, "lease not found")
	}
}

func wantLeft(t *testing.T, p shedlock.Provider, name string, d time.Duration) {
	t.Helper()
	if r := inspect(t, p, name); !r.Held || (r.Left-d).Abs() > long/4 {
		t.Fatalf("got %+v, want a lock with %v left", r, d)
	}
}

func testLateExtension(t *testing.T, s *servers.Server) {
	p := newSpy(t, s.URL)
	g := take(t, p, claim(unique(), long))
	land := p.holdBack()
	is(t, p.Extend(t.Context(), shedlock.Extension{Grant: g, For: 2 * long}), errLinkDown)
	ok(t, p.Extend(t.Context(), shedlock.Extension{Grant: g, For: 3 * long}))
	landLate(t, land)
	p.awaitRevocations(t)
	wantLeft(t, p, g.Name, 3*long)
}

func testExtensionAfterHold(t *testing.T, s *servers.Server) {
	p := newSpy(t, s.URL)
	g := take(t, p, claim(unique(), long))
	land := p.holdBack()
	is(t, p.Extend(t.Context(), shedlock.Extension{Grant: g, For: 3 * long}), errLinkDown)
	ok(t, p.Release(t.Context(), shedlock.Release{Grant: g, Hold: 2 * long}))
	landLate(t, land)
	is(t, p.Extend(t.Context(), shedlock.Extension{Grant: g, For: 3 * long}), shedlock.ErrLost)
	p.awaitRevocations(t)
	wantLeft(t, p, g.Name, 2*long)
}

// A lease must stay if a call whose reply was lost has put a key on it.
func testLostReplies(t *testing.T, s *servers.Server) {
	p := newSpy(t, s.URL)
	extended, held := take(t, p, claim(unique(), long)), take(t, p, claim(unique(), long))
	p.onNextTxn(dropReply)
	is(t, p.Extend(t.Context(), shedlock.Extension{Grant: extended, For: 2 * long}), errLinkDown)
	p.onNextTxn(dropReply)
	is(t, p.Release(t.Context(), shedlock.Release{Grant: held, Hold: 3 * long}), errLinkDown)

	c := claim(unique(), 4*long)
	p.onNextTxn(func(look func() error) error {
		p.onNextTxn(dropReply)
		return look()
	})
	_, err := p.Acquire(t.Context(), c)
	is(t, err, errLinkDown)
	take(t, p, c)

	twice := claim(unique(), 5*long)
	p.onNextTxn(func(look func() error) error {
		p.onNextTxn(func(send func() error) error { return errors.Join(send(), send()) })
		return look()
	})
	take(t, p, twice)

	p.awaitRevocations(t)
	wantLeft(t, p, twice.Name, 5*long)
	wantLeft(t, p, extended.Name, 2*long)
	wantLeft(t, p, held.Name, 3*long)
	wantLeft(t, p, c.Name, 4*long)
}

func testRevokedLease(t *testing.T, s *servers.Server) {
	p := newSpy(t, s.URL)
	g := take(t, p, claim(unique(), long))
	_, err := p.client.Revoke(t.Context(), p.leaseOf(t, g.Name))
	ok(t, err)
	next := takeBatch(t, p, []shedlock.Claim{claim(g.Name, long), claim(unique(), 2*long)})
	is(t, p.Release(t.Context(), shedlock.Release{Grant: g}), shedlock.ErrLost)
	p.awaitRevocations(t)
	wantLeft(t, p, g.Name, long)
	wantLeft(t, p, next[1].Name, 2*long)
}

func testHoldSurvivesClose(t *testing.T, s *servers.Server) {
	p, name := open(t, s.URL), unique()
	_, err := executor(p).Run(t.Context(), shedlock.Config{Name: name, AtMostFor: 2 * long, AtLeastFor: long}, nothing)
	ok(t, err)
	running := take(t, p, claim(unique(), 3*long))
	ok(t, p.Close())
	other := newSpy(t, s.URL)
	wantLeft(t, other, name, long)
	wantLeft(t, other, running.Name, 3*long)
	if other.leaseOf(t, name) == clientv3.NoLease {
		t.Fatal("the hold has no lease")
	}
}
