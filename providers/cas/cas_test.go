package cas_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

// The node that inspects knows the time best, and finds locks free first.
func TestConformance(t *testing.T) {
	s, doubt := newServer(), 300*time.Millisecond
	providertest.Run(t, func(*testing.T) shedlock.Provider {
		doubt -= 100 * time.Millisecond
		_, p := s.node(doubt, doubt/2)
		return p
	}, providertest.Options{})
}

func TestNoAbilityThatWasNotAskedFor(t *testing.T) {
	var p any = cas.New[int](nil)
	_, batches := p.(shedlock.Batcher)
	_, inspects := p.(shedlock.BatchInspector)
	_, prunes := p.(shedlock.Pruner)
	_, records := p.(shedlock.RunStore)
	if batches || inspects || prunes || records {
		t.Errorf("Batcher: %t, BatchInspector: %t, Pruner: %t, RunStore: %t", batches, inspects, prunes, records)
	}
}

func claim(owner string, d time.Duration) shedlock.Claim {
	return shedlock.Claim{Name: "job", Owner: owner, For: d}
}

func expect(t *testing.T, p shedlock.Provider, c shedlock.Claim, want shedlock.Verdict) (shedlock.Grant, shedlock.Answer) {
	t.Helper()
	a, err := p.Acquire(t.Context(), c)
	if err != nil || a.Verdict != want {
		t.Fatalf("claim %+v: got %+v, error %v; want verdict %d", c, a, err, want)
	}
	return shedlock.Grant{Name: c.Name, Owner: c.Owner, Token: a.Token, State: a.State}, a
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func TestRequests(t *testing.T) {
	s, p := newServer().node(0, 0)
	g, _ := expect(t, p, claim("a", time.Minute), shedlock.Granted)
	expect(t, p, claim("b", time.Minute), shedlock.Held)
	is(t, p.Extend(t.Context(), shedlock.Extension{Grant: g, For: time.Hour}), nil)
	is(t, p.Release(t.Context(), shedlock.Release{Grant: g}), nil)
	if got := strings.Join(s.requests, " "); got != "read write read write write" {
		t.Errorf("a claim, a refusal, an extension and a release took: %s", got)
	}
}

func TestHolderTrustsNothingThatItWrote(t *testing.T) {
	s, p := newServer().node(0, 0)
	g, _ := expect(t, p, claim("a", time.Hour), shedlock.Granted)
	clear(s.items)
	// By its own last write, the holder would have nothing to do.
	is(t, p.Extend(t.Context(), shedlock.Extension{Grant: g, For: time.Second}), shedlock.ErrLost)
}

func TestAbandonedClaimCannotLandLater(t *testing.T) {
	for _, used := range []bool{false, true} {
		server := newServer()
		slow, sender := server.node(0, 0)
		_, p := server.node(0, 0)
		if used {
			g, _ := expect(t, p, claim("earlier", time.Minute), shedlock.Granted)
			is(t, p.Release(t.Context(), shedlock.Release{Grant: g}), nil)
		}
		c := claim("late", time.Minute)
		c.Tick = time.Now().Truncate(time.Second)
		ctx, giveUp := context.WithCancel(t.Context())
		slow.beforeWrite = func([]item) {
			giveUp()
			is(t, p.Release(t.Context(), shedlock.Release{Name: c.Name, Owner: c.Owner, Abandon: true}), shedlock.ErrLost)
		}
		_, err := sender.Acquire(ctx, c)
		is(t, err, context.Canceled)
		c.Owner = "next"
		expect(t, p, c, shedlock.Granted)
	}
}

func TestClaimWaitsOutItsDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer()
		_, exact := server.node(0, 0)
		_, rough := server.node(time.Second, time.Second)
		start := time.Now()
		expect(t, exact, claim("a", time.Minute), shedlock.Granted)
		time.Sleep(58 * time.Second)
		expect(t, rough, claim("b", time.Minute), shedlock.Held)
		time.Sleep(2 * time.Second)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if a, err := rough.Acquire(ctx, claim("b", time.Minute)); err != nil || a.Verdict != shedlock.Held || time.Since(start) != time.Minute {
			t.Fatalf("a claim with no time to wait got %+v, error %v, at %v", a, err, time.Since(start))
		}
		_, a := expect(t, rough, claim("b", time.Minute), shedlock.Granted)
		if at := time.Since(start); at < 61*time.Second || at > 62*time.Second || !a.Sent.Equal(time.Now()) {
			t.Errorf("the lock was taken at %v, and counts from %v", at, a.Sent.Sub(start))
		}
	})
}

func TestSlowReadDoesNotCallARenewedLockFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer()
		_, holder := server.node(0, 0)
		slow, reader := server.node(0, 0)
		g, _ := expect(t, holder, claim("a", time.Second), shedlock.Granted)
		slow.afterRead = func() {
			is(t, holder.Extend(t.Context(), shedlock.Extension{Grant: g, For: time.Minute}), nil)
			time.Sleep(2 * time.Second)
		}
		if r, err := reader.Inspect(t.Context(), "job"); err != nil || !r.Held {
			t.Errorf("got %+v, error %v", r, err)
		}
	})
}

func TestExpiryIsWrittenAgainIfTheClockWasBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, p := newServer().node(time.Hour, -time.Hour)
		s.beforeWrite = func([]item) { s.behind, s.ahead = 0, 0 }
		g, _ := expect(t, p, claim("a", time.Minute), shedlock.Granted)
		if r, err := p.Inspect(t.Context(), "job"); err != nil || r.Left != time.Minute || r.Token != g.Token {
			t.Errorf("grant %+v shows as %+v, error %v", g, r, err)
		}
	})
}

func TestBusyNameDoesNotStarveItsBatch(t *testing.T) {
	s, p := newServer().node(0, 0)
	shared := 0
	s.beforeWrite = func(items []item) {
		if len(items) > 1 {
			if shared++; shared > 100 {
				t.Fatal("the batch keeps failing as a whole")
			}
			s.items["job"] = item{Version: -shared}
		}
	}
	answers, err := p.AcquireBatch(t.Context(), []shedlock.Claim{claim("a", time.Minute), {Name: "other", Owner: "b", For: time.Minute}})
	if err != nil || answers[0].Verdict != shedlock.Granted || answers[1].Verdict != shedlock.Granted {
		t.Errorf("got %+v, error %v", answers, err)
	}
}
