package providertest

import (
	"context"
	"errors"
	"time"

	"github.com/shedlock-go/shedlock"
)

func checkLockAndUnlock(f *fixture) {
	other := f.take(f.b, f.name+"-other", long)
	var token int64
	for i := range 10 {
		p := []shedlock.Provider{f.a, f.b}[i%2]
		g := f.take(p, f.name, long)
		if g.Token <= token {
			f.Fatalf("token %d follows %d", g.Token, token)
		}
		token = g.Token
		f.refused(p, f.name)
		if left := f.refused(f.c, f.name).Left; left < 0 || left > long+f.traits.Slack+rounding {
			f.Fatalf("a refusal says that a lock of %v has %v left", long, left)
		}
		f.release(p, g)
	}
	f.refused(f.a, other.Name)
	f.release(f.b, other)
}

func checkExpiry(f *fixture) {
	for _, d := range []time.Duration{50 * time.Millisecond, 1500 * time.Millisecond} {
		name, from := f.name+d.String(), time.Now()
		first := f.take(f.a, name, d)
		if next := f.takeOver(name, from, time.Now(), d); next.Token <= first.Token {
			f.Fatalf("token %d follows %d after an expiry", next.Token, first.Token)
		}
	}
}

func checkAtLeastFor(f *fixture) {
	const least = 2 * time.Second
	from := time.Now()
	l, err := f.executor(f.a).Acquire(f.ctx, shedlock.Config{Name: f.name, AtMostFor: long, AtLeastFor: least})
	f.ok(err)
	f.ok(l.Extend(f.ctx, 2*long))
	f.ok(l.Release(f.ctx))
	f.takeOver(f.name, from, time.Now(), least)
}

func checkHoldOutlastsLease(f *fixture) {
	f.untilInTime(func(name string, lease time.Duration) bool {
		start := time.Now()
		g := f.take(f.a, name, lease)
		from, hold := time.Now(), lease+1500*time.Millisecond
		err := f.a.Release(f.ctx, shedlock.Release{Grant: g, Hold: hold})
		if tooSlow(err, start, lease) {
			return false
		}
		f.ok(err)
		f.takeOver(name, from, time.Now(), hold)
		return true
	})
}

func checkStaleHolder(f *fixture) {
	// The successor is on another node, then on the same one.
	for i, next := range []shedlock.Provider{f.b, f.a} {
		name := f.name + string(rune('a'+i))
		stale := f.take(f.a, name, 100*time.Millisecond)
		f.awaitExpiry(name)
		live := f.take(next, name, long)
		before := f.inspect(name)
		f.is(f.a.Extend(f.ctx, shedlock.Extension{Grant: stale, For: 10 * long}), shedlock.ErrLost, "a stale extension")
		for _, r := range []shedlock.Release{{Grant: stale, Hold: time.Millisecond}, {Grant: stale}, {Grant: stale, Abandon: true}} {
			f.is(f.a.Release(f.ctx, r), shedlock.ErrLost, "a stale release")
		}
		after := f.inspect(name)
		if !after.Held || after.Owner != before.Owner || (after.Left-before.Left).Abs() > long/2 {
			f.Fatalf("a stale holder changed its successor's record from %+v to %+v", before, after)
		}
		f.refused(f.c, name)
		f.release(next, live)
	}
}

func checkExtend(f *fixture) {
	f.untilInTime(func(name string, lease time.Duration) bool {
		start := time.Now()
		g := f.take(f.a, name, lease)
		var from time.Time
		// The same length twice may write the same value, which is still a success.
		for _, d := range []time.Duration{lease, lease, lease, lease + 1500*time.Millisecond} {
			from = time.Now()
			err := f.a.Extend(f.ctx, shedlock.Extension{Grant: g, For: d})
			if tooSlow(err, start, lease) {
				return false
			}
			f.ok(err)
		}
		f.takeOver(name, from, time.Now(), lease+1500*time.Millisecond)
		return true
	})
}

func checkExtendNeverShortens(f *fixture) {
	g := f.take(f.a, f.name, long)
	before := f.inspect(f.name)
	f.ok(f.a.Extend(f.ctx, shedlock.Extension{Grant: g, For: 2 * long}))
	f.ok(f.a.Extend(f.ctx, shedlock.Extension{Grant: g, For: time.Millisecond}))
	time.Sleep(100*time.Millisecond + f.traits.Slack)
	f.refused(f.b, f.name)
	after := f.inspect(f.name)
	if after.Left != 0 && after.Left <= long+f.traits.Slack || after.Owner != before.Owner || !after.Since.Equal(before.Since) || after.Token != before.Token {
		f.Fatalf("extensions by %v and by 1ms changed %+v to %+v", 2*long, before, after)
	}
	f.release(f.a, g)
	f.take(f.b, f.name, long)
}

func checkExtendAfterEnd(f *fixture) {
	released := f.take(f.a, f.name+"r", long)
	f.release(f.a, released)
	expired := f.take(f.a, f.name+"e", 50*time.Millisecond)
	f.awaitExpiry(expired.Name)
	for _, g := range []shedlock.Grant{released, expired} {
		f.is(f.a.Extend(f.ctx, shedlock.Extension{Grant: g, For: long}), shedlock.ErrLost, "extending a lock that has ended")
		f.is(f.a.Release(f.ctx, shedlock.Release{Grant: g, Hold: long}), shedlock.ErrLost, "a hold on a lock that has ended")
		f.take(f.b, g.Name, long)
	}
}

func checkRepeatedClaim(f *fixture) {
	c := newClaim(f.name, long, time.Time{})
	if !f.traits.NoTicks {
		f.release(f.a, f.takeTick(f.a, f.name, long, tick(1)))
		c.Tick = tick(2)
	}
	first := f.expect(f.a, c, shedlock.Granted)
	again := f.expect(f.a, c, shedlock.Granted)
	if again.Token < first.Token || !again.LastTick.Equal(first.LastTick) {
		f.Fatalf("a repeated claim got %+v after %+v", again, first)
	}
	f.refused(f.b, f.name)
	f.ok(f.a.Extend(f.ctx, shedlock.Extension{Grant: grantOf(c, again), For: long}))
	f.release(f.a, grantOf(c, again))
	if next := f.take(f.b, f.name, long); next.Token <= again.Token {
		f.Fatalf("token %d follows %d", next.Token, again.Token)
	}
}

func checkAbandon(f *fixture) {
	never := shedlock.Release{Grant: grantOf(newClaim(f.name, long, time.Time{}), shedlock.Answer{}), Abandon: true}
	f.is(f.a.Release(f.ctx, never), shedlock.ErrLost, "abandoning a claim that never landed")
	g := f.take(f.a, f.name, long)
	f.is(f.a.Release(f.ctx, never), shedlock.ErrLost, "abandoning a claim that was refused")
	f.refused(f.b, f.name)
	// The answer never came, so the grant has no token or state.
	f.ok(f.a.Release(f.ctx, shedlock.Release{Name: g.Name, Owner: g.Owner, Abandon: true}))
	f.take(f.b, f.name, long)
}

func checkDeletedRecord(f *fixture) {
	if f.Delete == nil {
		f.Skip("Options.Delete is not set")
	}
	first := f.take(f.a, f.name, long)
	f.release(f.a, first)
	f.ok(f.Delete(f.ctx, f.name))
	time.Sleep(rounding)
	second := f.take(f.a, f.name, long)
	f.ok(f.Delete(f.ctx, f.name))
	f.is(f.a.Extend(f.ctx, shedlock.Extension{Grant: second, For: 2 * long}), shedlock.ErrLost, "extending a deleted lock")
	f.is(f.a.Release(f.ctx, shedlock.Release{Grant: second, Hold: long}), shedlock.ErrLost, "releasing a deleted lock")
	time.Sleep(rounding)
	third := f.take(f.b, f.name, long)
	if first.Token >= second.Token || second.Token >= third.Token {
		f.Fatalf("tokens %d, %d, %d do not rise across deletions", first.Token, second.Token, third.Token)
	}
	// A record made anew must not look like the one that was deleted.
	f.is(f.a.Extend(f.ctx, shedlock.Extension{Grant: second, For: long}), shedlock.ErrLost, "extending a deleted lock under a successor")
	f.is(f.a.Release(f.ctx, shedlock.Release{Grant: second}), shedlock.ErrLost, "releasing a deleted lock under a successor")
	f.refused(f.c, f.name)
}

func checkKeepAlive(f *fixture) {
	f.untilInTime(func(name string, lease time.Duration) bool {
		start := time.Now()
		ran, err := f.executor(f.a).Run(f.ctx, shedlock.Config{Name: name, KeepAlive: lease}, func(ctx context.Context) error {
			for time.Since(start) < 3*lease+f.traits.Slack && ctx.Err() == nil {
				a, err := f.b.Acquire(f.ctx, newClaim(name, long, time.Time{}))
				f.ok(err)
				if a.Verdict != shedlock.Held && ctx.Err() == nil {
					f.Fatalf("a rival got verdict %q while the task ran", verdicts[a.Verdict])
				}
				time.Sleep(100 * time.Millisecond)
			}
			return nil
		})
		if (!ran || errors.Is(err, shedlock.ErrLost)) && tooSlow(err, start, lease) {
			return false
		}
		f.ok(err)
		f.take(f.b, name, long)
		return true
	})
}

func checkToldBeforeLoss(f *fixture) {
	f.untilInTime(func(name string, lease time.Duration) bool {
		start := time.Now()
		ran, err := f.executor(f.a).Run(f.ctx, shedlock.Config{Name: name, AtMostFor: lease}, func(ctx context.Context) error {
			f.takeOver(name, start, time.Now(), lease)
			f.is(context.Cause(ctx), shedlock.ErrLost, "the task's context when a rival had won")
			return nil
		})
		if !ran && tooSlow(err, start, lease) {
			return false
		}
		f.is(err, shedlock.ErrLost, "a task that outlived its lock")
		f.refused(f.c, name)
		return true
	})
}

func checkReentry(f *fixture) {
	c := shedlock.Config{Name: f.name, AtMostFor: long}
	nothing := func(context.Context) error { return nil }
	_, err := f.executor(f.a).Run(f.ctx, c, func(ctx context.Context) error {
		ran, err := f.executor(f.a).Run(ctx, c, nothing)
		if !ran {
			f.Error("a task could not enter its own lock")
		}
		f.refused(f.b, f.name)
		return err
	})
	f.ok(err)
	f.take(f.b, f.name, long)
}
