package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
		"ClaimBehindAbandon":   testClaimBehindAbandon,
		"LateClaim":            testLateClaim,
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
	var g shedlock.Grant
	sends := func(want string, call func()) {
		t.Helper()
		if got := strings.Join(p.during(call), " "); got != want {
			t.Errorf("sent %q, want %q", got, want)
		}
	}
	sends("LeaseGrant Txn", func() { g = take(t, p, ticked(name, 1)) })
	sends("LeaseGrant Txn", func() { expect(t, p, claim(name, long), shedlock.Held) })
	sends("LeaseGrant Txn", func() { ok(t, p.Extend(t.Context(), shedlock.Extension{Grant: g, For: 2 * long})) })
	sends("Txn LeaseTimeToLive", func() { inspect(t, p, name) })
	sends("LeaseGrant Txn", func() { ok(t, p.Release(t.Context(), shedlock.Release{Grant: g, Hold: time.Minute})) })
	sends("Txn", func() { release(t, p, g) })
	// A round that a busy machine slows down needs a new lease.
	eventually(t, "a claim uses the lease of the one before", func() bool {
		release(t, p, take(t, p, claim(name, long)))
		return slices.Equal(p.during(func() { release(t, p, take(t, p, claim(name, long))) }), []string{"Txn", "Txn"})
	})
}

// Claims that are abandoned while they are on their way must not spend their
// ticks, nor take a lock for nobody.
func testLateClaim(t *testing.T, s *servers.Server) {
	p, other, used := newSpy(t, s.URL), open(t, s.URL), unique()
	release(t, p, take(t, p, ticked(used, 1)))
	claims := []shedlock.Claim{ticked(used, 2), ticked(unique(), 2), claim(unique(), long)}
	land := p.holdBack()
	answers, err := p.AcquireBatch(t.Context(), claims)
	if err == nil {
		err = answers[0].Err
	}
	is(t, err, errLinkDown)
	var abandons []shedlock.Release
	for _, c := range claims {
		abandons = append(abandons, shedlock.Release{Name: c.Name, Owner: c.Owner, Abandon: true})
	}
	errs, err := p.ReleaseBatch(t.Context(), abandons)
	ok(t, err)
	is(t, errs[0], shedlock.ErrLost)
	// On a busy machine the revocation can take longer than an abandon waits.
	p.awaitRevocations(t)
	landLate(t, land)
	for _, c := range claims {
		c.Owner = "test:2:" + unique()
		take(t, other, c)
	}
}

// The claim arrives just after its abandon has looked for it in vain.
func testClaimBehindAbandon(t *testing.T, s *servers.Server) {
	p := newSpy(t, s.URL)
	// On a busy machine the revocation can take longer than an abandon waits.
	eventually(t, "a claim that was abandoned is refused", func() bool {
		c, land := ticked(unique(), 1), p.holdBack()
		_, err := p.Acquire(t.Context(), c)
		is(t, err, errLinkDown)
		p.onNextTxn(func(read func() error) error {
			defer land() //nolint:errcheck // The last tick tells whether it landed.
			return read()
		})
		is(t, p.Release(t.Context(), shedlock.Release{Name: c.Name, Owner: c.Owner, Abandon: true}), shedlock.ErrLost)
		return inspect(t, p, c.Name).LastTick.IsZero()
	})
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

// The holds begin over more than a second, at different points of etcd's sweep.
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
	p.onNextTxn(dropReply)
	_, err := p.Acquire(t.Context(), c)
	is(t, err, errLinkDown)
	take(t, p, c)

	twice := claim(unique(), 5*long)
	p.onNextTxn(func(send func() error) error { return errors.Join(send(), send()) })
	take(t, p, twice)

	p.awaitRevocations(t)
	wantLeft(t, p, twice.Name, 5*long)
	wantLeft(t, p, extended.Name, 2*long)
	wantLeft(t, p, held.Name, 3*long)
	wantLeft(t, p, c.Name, 4*long)

	// The next extension finds the key on the lease of the one that got no reply.
	ok(t, p.Extend(t.Context(), shedlock.Extension{Grant: extended, For: time.Second}))
	wantLeft(t, p, extended.Name, 2*long)
	p.onNextTxn(dropReply)
	is(t, p.Extend(t.Context(), shedlock.Extension{Grant: extended, For: 3 * long}), errLinkDown)
	ok(t, p.Extend(t.Context(), shedlock.Extension{Grant: extended, For: 4 * long}))
	wantLeft(t, p, extended.Name, 4*long)
	is(t, p.Extend(t.Context(), shedlock.Extension{Grant: held, For: 4 * long}), shedlock.ErrLost)
	p.awaitRevocations(t)
	wantLeft(t, p, held.Name, 3*long)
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
