package providertest

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

const (
	// long is a lock that does not end during a check.
	long = 10 * time.Minute
	// patience bounds what should happen soon, generously for a busy machine.
	patience = 30 * time.Second
	// rounding allows for stores that cut their clock to milliseconds.
	rounding = 5 * time.Millisecond
	poll     = 25 * time.Millisecond
)

// A fixture is what one check works with: three nodes and fresh names.
type fixture struct {
	*testing.T
	Options
	ctx     context.Context
	open    func(*testing.T) shedlock.Provider
	a, b, c shedlock.Provider
	traits  shedlock.Traits
	// name is unused so far, and a prefix for more such names.
	name string
}

func newFixture(t *testing.T, open func(*testing.T) shedlock.Provider, nodes [3]shedlock.Provider, options Options) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), long/2)
	t.Cleanup(cancel)
	return &fixture{t, options, ctx, open, nodes[0], nodes[1], nodes[2], nodes[0].Traits(), "t" + unique()}
}

func unique() string { return strings.ToLower(rand.Text()[:12]) }

func newClaim(name string, d time.Duration, tick time.Time) shedlock.Claim {
	return shedlock.Claim{Name: name, Owner: "suite.example:1:" + unique(), For: d, Tick: tick}
}

func grantOf(c shedlock.Claim, a shedlock.Answer) shedlock.Grant {
	return shedlock.Grant{Name: c.Name, Owner: c.Owner, Token: a.Token, State: a.State}
}

// tick returns the n-th of a series of ticks in the recent past.
func tick(n int) time.Time { return firstTick.Add(time.Duration(n) * time.Millisecond) }

var firstTick = time.Now().Add(-time.Hour).Truncate(time.Millisecond)

var verdicts = map[shedlock.Verdict]string{
	shedlock.Granted: "Granted", shedlock.Held: "Held", shedlock.TickDone: "TickDone", shedlock.TickAhead: "TickAhead",
}

func (f *fixture) executor(p shedlock.Provider) *shedlock.Executor {
	return shedlock.New(p, shedlock.WithStoreTimeout(patience), shedlock.WithLogger(slog.New(slog.DiscardHandler)))
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("unexpected error: %v", err)
	}
}

func (f *fixture) is(err, want error, what string) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("%s: got error %v, want %v", what, err, want)
	}
}

func (f *fixture) expect(p shedlock.Provider, c shedlock.Claim, want shedlock.Verdict) shedlock.Answer {
	f.Helper()
	a, err := p.Acquire(f.ctx, c)
	f.ok(err)
	if a.Verdict != want {
		f.Fatalf("claim of %q with tick %v: got verdict %q, want %q", c.Name, c.Tick, verdicts[a.Verdict], verdicts[want])
	}
	if want == shedlock.Granted && a.Token <= 0 {
		f.Fatalf("token %d is not positive", a.Token)
	}
	return a
}

func (f *fixture) take(p shedlock.Provider, name string, d time.Duration) shedlock.Grant {
	f.Helper()
	return f.takeTick(p, name, d, time.Time{})
}

func (f *fixture) takeTick(p shedlock.Provider, name string, d time.Duration, tick time.Time) shedlock.Grant {
	f.Helper()
	c := newClaim(name, d, tick)
	return grantOf(c, f.expect(p, c, shedlock.Granted))
}

func (f *fixture) refused(p shedlock.Provider, name string) shedlock.Answer {
	f.Helper()
	return f.expect(p, newClaim(name, long, time.Time{}), shedlock.Held)
}

func (f *fixture) release(p shedlock.Provider, g shedlock.Grant) {
	f.Helper()
	f.ok(p.Release(f.ctx, shedlock.Release{Grant: g}))
}

func (f *fixture) inspect(name string) shedlock.Record {
	f.Helper()
	r, err := f.c.Inspect(f.ctx, name)
	f.ok(err)
	return r
}

// eventually polls until done reports true.
func (f *fixture) eventually(what string, done func() bool) {
	f.Helper()
	for start := time.Now(); !done(); time.Sleep(poll) {
		if time.Since(start) > patience+f.traits.Slack {
			f.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (f *fixture) awaitExpiry(name string) {
	f.Helper()
	f.eventually("the lock expired", func() bool { return !f.inspect(name).Held })
}

// takeOver has node b claim a lock until it wins. The lock was set to last d by
// a call between from and to. A slow machine cannot fail this check: a win must
// not arrive before the earliest end, and a claim sent after the latest must win.
func (f *fixture) takeOver(name string, from, to time.Time, d time.Duration) shedlock.Grant {
	f.Helper()
	// A store that sweeps expired locks may itself be starved of CPU.
	late := 50 * time.Millisecond
	if f.traits.Slack > 0 {
		late = f.traits.Slack + 5*time.Second
	}
	for ; ; time.Sleep(poll) {
		c, sent := newClaim(name, long, time.Time{}), time.Now()
		a, err := f.b.Acquire(f.ctx, c)
		f.ok(err)
		won := a.Verdict == shedlock.Granted
		switch lasted := time.Since(from); {
		case won && lasted < d-rounding:
			f.Fatalf("a lock of %v was taken over after %v", d, lasted)
		case won:
			return grantOf(c, a)
		case sent.Sub(to) > d+late:
			f.Fatalf("a lock of %v is still refused after %v", d, sent.Sub(to))
		}
	}
}

// untilInTime calls try with longer and longer leases, until the machine is
// fast enough for try to report true.
func (f *fixture) untilInTime(try func(name string, lease time.Duration) bool) {
	f.Helper()
	for lease := time.Second; !try(f.name+unique(), lease); lease *= 2 {
		if lease > patience/2 {
			f.Fatalf("calls do not fit in a lease of %v", lease)
		}
	}
}

// tooSlow reports whether err may be due to a lease that began at start and ran out.
func tooSlow(err error, start time.Time, lease time.Duration) bool {
	return err != nil && time.Since(start) > lease*8/10
}

// needTicks skips the check on a store without ticks, once that is seen to be an error.
func (f *fixture) needTicks() {
	f.Helper()
	if f.traits.NoTicks {
		_, err := f.executor(f.a).Acquire(f.ctx, shedlock.Config{Name: f.name, Tick: tick(0)})
		f.is(err, shedlock.ErrConfig, "a tick on a store without ticks")
		f.Skip("the provider declares NoTicks")
	}
}

// needStrict skips the check unless [Options.Strict] is set.
func (f *fixture) needStrict() {
	f.Helper()
	if !f.Strict {
		f.Skip("Options.Strict is not set")
	}
}

// optional returns p as the optional interface T, or skips the check.
func optional[T any](f *fixture, p shedlock.Provider) T {
	f.Helper()
	t, ok := p.(T)
	if !ok {
		f.Skipf("the provider does not implement %T", new(T))
	}
	return t
}
