package providertest

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

const (
	// overdue is how long after its deadline a request is let through, and landing
	// how long it is then given to take effect.
	overdue = 200 * time.Millisecond
	landing = 500 * time.Millisecond
)

// timesOut sends a claim that the store cannot answer within limit.
func (f *fixture) timesOut(p shedlock.Provider, c shedlock.Claim, limit time.Duration) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.ctx, limit)
	defer cancel()
	start := time.Now()
	if a, err := p.Acquire(ctx, c); err == nil || time.Since(start) > limit+patience {
		f.Fatalf("a claim that could not be written returned %+v, error %v, after %v", a, err, time.Since(start))
	}
	<-ctx.Done()
}

// checkLateClaim has a claim arrive after its sender gave up, on a new name and on
// a used one. If it took effect, its tick would be spent and never run.
func checkLateClaim(f *fixture) {
	if f.OpenThroughLink == nil {
		f.Skip("Options.OpenThroughLink is not set")
	}
	slow, link := f.OpenThroughLink(f.T)
	defer link.Heal()
	for _, used := range []bool{false, true} {
		f.untilInTime(func(name string, limit time.Duration) bool {
			// This also readies the client, so that the claim is what it sends next.
			ready := name + "-other"
			if used {
				ready = name
			}
			f.release(slow, f.takeTick(slow, ready, long, f.tickOrNone(1)))

			c := newClaim(name, long, f.tickOrNone(2))
			var held atomic.Bool
			link.OnRequest(c.Owner, func() {
				link.HoldRequests()
				held.Store(true)
			})
			f.timesOut(slow, c, limit)
			if !f.ClaimsCarryDeadline {
				// The abandonment overtakes the claim, as it may on another connection.
				f.is(f.a.Release(f.ctx, shedlock.Release{Grant: grantOf(c, shedlock.Answer{}), Abandon: true}), shedlock.ErrLost, "abandoning a claim that is on its way")
			}
			time.Sleep(overdue)
			sent := held.Load()
			link.Heal()
			time.Sleep(landing)
			if sent {
				f.takeTick(f.b, name, long, c.Tick)
			}
			return sent
		})
	}
}

// checkStalledWrites has a tick fall due during a backup. It must be free to run
// once the store takes writes again.
func checkStalledWrites(f *fixture) {
	if f.StallWrites == nil {
		f.Skip("Options.StallWrites is not set")
	}
	const limit = time.Second
	f.release(f.a, f.takeTick(f.a, f.name, long, f.tickOrNone(1)))
	resume, err := f.StallWrites(f.ctx, f.name)
	f.ok(err)
	resume = sync.OnceFunc(resume)
	defer resume()

	c := newClaim(f.name, long, f.tickOrNone(2))
	if f.ClaimsCarryDeadline {
		// Nothing abandons this claim, as when a one-shot process has exited.
		f.timesOut(f.a, c, limit)
	} else {
		exec := shedlock.New(f.a, shedlock.WithStoreTimeout(limit), shedlock.WithLogger(slog.New(slog.DiscardHandler)))
		_, err := exec.Acquire(f.ctx, shedlock.Config{Name: c.Name, AtMostFor: c.For, Tick: c.Tick})
		if _, failed := errors.AsType[*shedlock.StoreError](err); !failed {
			f.Fatalf("a claim on a stalled store: got error %v, want a store error", err)
		}
	}
	time.Sleep(overdue)
	resume()
	time.Sleep(landing)
	if !f.ClaimsCarryDeadline {
		f.eventually("the claim was abandoned", func() bool { return !f.inspect(f.name).Held })
	}
	f.takeTick(f.b, f.name, long, c.Tick)
}

// oneShot calls do with a new client, and closes that client.
func (f *fixture) oneShot(do func(f *fixture, p shedlock.Provider)) {
	if !f.Run("client", func(t *testing.T) {
		inner := *f
		inner.T = t
		do(&inner, f.open(t))
	}) {
		f.FailNow()
	}
}

// checkOneShotClients has a long-lived node take turns with clients that have
// seen nothing before, and whose locks must outlast them.
func checkOneShotClients(f *fixture) {
	f.needStrict()
	f.needTicks()
	tokens := []int64{0}
	run := func(f *fixture, p shedlock.Provider, n int) {
		g := f.takeTick(p, f.name, long, tick(n))
		if f.release(p, g); g.Token <= tokens[n-1] {
			f.Fatalf("token %d follows %v", g.Token, tokens)
		}
		tokens = append(tokens, g.Token)
	}
	running, waiting, killed := f.take(f.a, f.name+"running", long), f.name+"waiting", f.name+"killed"
	run(f, f.a, 1)
	f.oneShot(func(f *fixture, p shedlock.Provider) {
		f.refused(p, running.Name)
		f.tickDone(p, tick(1), tick(1))
		run(f, p, 2)
	})
	f.tickDone(f.a, tick(2), tick(2))
	run(f, f.a, 3)
	f.oneShot(func(f *fixture, p shedlock.Provider) {
		run(f, p, 4)
		f.ok(p.Release(f.ctx, shedlock.Release{Grant: f.take(p, waiting, long), Hold: long}))
		f.take(p, killed, long)
	})
	f.refused(f.a, waiting)
	f.refused(f.a, killed)
	f.tickDone(f.a, tick(3), tick(4))
	f.release(f.a, running)
}
