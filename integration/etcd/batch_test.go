package etcd_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

func TestBatches(t *testing.T) {
	t.Parallel()
	runAll(t, versions, map[string]serverTest{
		"FullSize":    testFullBatch,
		"SmallLimits": testSmallLimits,
		"Mixed":       testMixedBatch,
	})
}

func takeBatch(t *testing.T, b shedlock.Batcher, claims []shedlock.Claim) (grants []shedlock.Grant) {
	t.Helper()
	answers, err := b.AcquireBatch(t.Context(), claims)
	ok(t, err)
	for i, a := range answers {
		if a.Err != nil || a.Verdict != shedlock.Granted {
			t.Fatalf("claim %d of the batch got %+v", i, a)
		}
		grants = append(grants, shedlock.Grant{Name: claims[i].Name, Owner: claims[i].Owner, Token: a.Token, State: a.State})
	}
	return grants
}

// largestCycle takes, extends and releases a full batch of the longest names,
// with ticks.
func largestCycle(t *testing.T, b shedlock.Batcher) {
	size, _ := b.BatchLimits()
	var claims []shedlock.Claim
	for range size {
		claims = append(claims, ticked(unique()+strings.Repeat("x", shedlock.MaxNameBytes-12), 1))
	}
	var extensions []shedlock.Extension
	var releases []shedlock.Release
	for _, g := range takeBatch(t, b, claims) {
		extensions, releases = append(extensions, shedlock.Extension{Grant: g, For: 2 * long}), append(releases, shedlock.Release{Grant: g})
	}
	errs, err := b.ExtendBatch(t.Context(), extensions)
	ok(t, errors.Join(append(errs, err)...))
	errs, err = b.ReleaseBatch(t.Context(), releases)
	ok(t, errors.Join(append(errs, err)...))
}

func testFullBatch(t *testing.T, s *servers.Server) {
	p := newSpy(t, s.URL)
	want := []string{"LeaseGrant", "Txn", "LeaseGrant", "Txn", "Txn"}
	if got := p.during(func() { largestCycle(t, p) }); !slices.Equal(got, want) {
		t.Fatalf("three batches sent %v, want %v", got, want)
	}
}

func testSmallLimits(t *testing.T, shared *servers.Server) {
	p := open(t, servers.Private(t, shared.Store, "--max-txn-ops=24", "--max-request-bytes=40000").URL)
	largestCycle(t, p)
	largestCycle(t, p)
}

// A call that fails decides only itself.
func testMixedBatch(t *testing.T, s *servers.Server) {
	p, prefix := open(t, s.URL), unique()
	fresh := func(names ...int) (claims []shedlock.Claim) {
		for _, n := range names {
			claims = append(claims, claim(fmt.Sprint(prefix, n), long))
		}
		return claims
	}
	grants := takeBatch(t, p, fresh(0, 1, 2, 3))
	answers, err := p.AcquireBatch(t.Context(), fresh(4, 3, 5))
	ok(t, err)
	if got := []shedlock.Verdict{answers[0].Verdict, answers[1].Verdict, answers[2].Verdict}; !slices.Equal(got, []shedlock.Verdict{shedlock.Granted, shedlock.Held, shedlock.Granted}) {
		t.Fatalf("got %+v", answers)
	}
	errs, err := p.ReleaseBatch(t.Context(), []shedlock.Release{{Grant: grants[0]}, {Grant: grants[1]}})
	ok(t, errors.Join(append(errs, err)...))
	takeBatch(t, p, fresh(0))
	errs, err = p.ReleaseBatch(t.Context(), []shedlock.Release{{Grant: grants[0]}, {Grant: grants[2]}})
	ok(t, errors.Join(err, errs[1]))
	is(t, errs[0], shedlock.ErrLost)
	if !inspect(t, p, grants[0].Name).Held || inspect(t, p, grants[2].Name).Held {
		t.Fatal("the wrong lock was released")
	}
}
