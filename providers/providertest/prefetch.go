package providertest

import (
	"time"

	"github.com/shedlock-go/shedlock"
)

// checkPrefetch wants the same answers as without a prefetch, whatever has
// happened to the lock since.
func checkPrefetch(f *fixture) {
	prefetcher := optional[shedlock.Prefetcher](f, f.a)
	prefetched := func(name string, tick time.Time) shedlock.Claim {
		f.Helper()
		states, err := prefetcher.Prefetch(f.ctx, []string{name})
		if f.ok(err); len(states) != 1 {
			f.Fatalf("got %d results for one name", len(states))
		}
		c := newClaim(name, long, tick)
		c.Prefetched = states[0]
		return c
	}

	// The name is new, and then it is used and free.
	var token int64
	for n := range 2 {
		c := prefetched(f.name, f.tickOrNone(n))
		f.expect(f.a, c, shedlock.Granted)
		g := grantOf(c, f.expect(f.a, c, shedlock.Granted)) // As after a lost reply.
		if g.Token <= token {
			f.Fatalf("token %d follows %d", g.Token, token)
		}
		token = g.Token
		f.lasts(f.name, long)
		f.release(f.a, g)
	}

	// It is taken after the prefetch, and then it is freed after one.
	free := prefetched(f.name, time.Time{})
	g := f.take(f.b, f.name, long)
	f.expect(f.a, free, shedlock.Held)
	held := prefetched(f.name, time.Time{})
	f.release(f.b, g)
	f.release(f.a, grantOf(held, f.expect(f.a, held, shedlock.Granted)))

	if !f.traits.NoTicks {
		late := prefetched(f.name, tick(2))
		f.release(f.b, f.takeTick(f.b, f.name, long, tick(2)))
		f.expect(f.a, late, shedlock.TickDone)
	}
}
