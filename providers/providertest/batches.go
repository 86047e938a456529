package providertest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
)

func (f *fixture) batcher() shedlock.Batcher {
	f.Helper()
	b := optional[shedlock.Batcher](f, f.a)
	if size, _ := b.BatchLimits(); size < 2 {
		f.Skip("the provider has batching off")
	}
	return b
}

// batchSize is the most names in one call, on any provider.
func (f *fixture) batchSize() int {
	if b, ok := f.a.(shedlock.Batcher); ok {
		size, _ := b.BatchLimits()
		return max(size, 1)
	}
	return 1
}

// inBatches sends calls through node a's method, as many at a time as it takes.
func inBatches[Q, R any](f *fixture, calls []Q, send func(context.Context, []Q) ([]R, error)) []R {
	f.Helper()
	var results []R
	for size := f.batchSize(); len(results) < len(calls); {
		part := calls[len(results):min(len(calls), len(results)+size)]
		got, err := send(f.ctx, part)
		f.ok(err)
		if len(got) != len(part) {
			f.Fatalf("got %d results for %d calls", len(got), len(part))
		}
		results = append(results, got...)
	}
	return results
}

func (f *fixture) acquireBatch(claims []shedlock.Claim, want ...shedlock.Verdict) []shedlock.BatchAnswer {
	f.Helper()
	answers := inBatches(f, claims, f.batcher().AcquireBatch)
	for i := range answers {
		a := &answers[i]
		if errors.Is(a.Err, shedlock.ErrSendAlone) {
			a.Answer, a.Err = f.a.Acquire(f.ctx, claims[i])
		}
		f.ok(a.Err)
		if a.Verdict != want[i] {
			f.Fatalf("claim %d of the batch, %q: got verdict %q, want %q", i, claims[i].Name, verdicts[a.Verdict], verdicts[want[i]])
		}
	}
	return answers
}

func expectBatch[Q any](f *fixture, calls []Q, many func(context.Context, []Q) ([]error, error), one func(context.Context, Q) error, want ...error) {
	f.Helper()
	for i, err := range inBatches(f, calls, many) {
		if errors.Is(err, shedlock.ErrSendAlone) {
			err = one(f.ctx, calls[i])
		}
		f.is(err, want[i], fmt.Sprintf("call %d of the batch", i))
	}
}

func (f *fixture) lasts(name string, d time.Duration) {
	f.Helper()
	if r := f.inspect(name); !r.Held || r.Left != 0 && (r.Left-d).Abs() > long/4+f.traits.Slack {
		f.Fatalf("want a lock with %v left, got %+v", d, r)
	}
}

func checkBatch(f *fixture) {
	b := f.batcher()
	// The names are out of order, and the lengths differ.
	fresh, held, used, odd := f.name+"z", f.name+"m", f.name+"a", f.name+`{'",\}`
	stale := f.take(f.a, held, long)
	f.release(f.a, stale)
	f.take(f.b, held, long)
	before := f.take(f.b, used, long)
	f.release(f.b, before)

	claims := []shedlock.Claim{
		newClaim(fresh, long, time.Time{}), newClaim(held, 5*long, time.Time{}),
		newClaim(used, 3*long, time.Time{}), newClaim(odd, long, time.Time{}),
	}
	want := []shedlock.Verdict{shedlock.Granted, shedlock.Held, shedlock.Granted, shedlock.Granted}
	f.acquireBatch(claims, want...)
	answers := f.acquireBatch(claims, want...) // As after a lost reply.
	if answers[2].Token <= before.Token {
		f.Fatalf("token %d follows %d", answers[2].Token, before.Token)
	}
	f.lasts(fresh, long)
	f.lasts(used, 3*long)
	g := []shedlock.Grant{grantOf(claims[0], answers[0].Answer), stale, grantOf(claims[2], answers[2].Answer), grantOf(claims[3], answers[3].Answer)}

	expectBatch(f, []shedlock.Extension{{Grant: g[0], For: 2 * long}, {Grant: g[1], For: 5 * long}, {Grant: g[2], For: long}},
		b.ExtendBatch, f.a.Extend, nil, shedlock.ErrLost, nil)
	f.lasts(fresh, 2*long)
	f.lasts(used, 3*long)
	f.lasts(odd, long)

	expectBatch(f, []shedlock.Release{{Grant: g[0]}, {Grant: g[1]}, {Grant: g[2], Hold: long}},
		b.ReleaseBatch, f.a.Release, nil, shedlock.ErrLost, nil)
	f.lasts(held, long)
	f.lasts(used, long)
	f.lasts(odd, long)

	// One lock has just been freed and another is freed now: only the second counts.
	expectBatch(f, []shedlock.Release{{Grant: g[3]}, {Grant: g[0], Hold: long}}, b.ReleaseBatch, f.a.Release, nil, shedlock.ErrLost)
	f.take(f.b, fresh, long)
	f.take(f.b, odd, long)
}

func checkBatchTicks(f *fixture) {
	b := f.batcher()
	f.needTicks()
	names := []string{f.name + "d", f.name + "c", f.name + "b", f.name + "a"}
	for _, name := range names {
		f.release(f.b, f.takeTick(f.b, name, long, tick(5)))
	}
	claims := []shedlock.Claim{
		newClaim(names[0], long, tick(6)), newClaim(names[1], long, tick(5)),
		newClaim(names[2], long, time.Time{}), newClaim(names[3], long, tick(7)), newClaim(f.name, long, tick(1)),
	}
	want := []shedlock.Verdict{shedlock.Granted, shedlock.TickDone, shedlock.Granted, shedlock.Granted, shedlock.Granted}
	if !f.traits.NoClock {
		claims = append(claims, newClaim(f.name+"w", long, tick(0).Add(48*time.Hour)))
		want = append(want, shedlock.TickAhead)
	}
	a := f.acquireBatch(claims, want...)
	f.sameTick(a[0].LastTick, tick(5), "a grant in a batch")
	f.sameTick(a[1].LastTick, tick(5), "a refusal in a batch")
	expectBatch(f, []shedlock.Release{
		{Grant: grantOf(claims[0], shedlock.Answer{}), Abandon: true},
		{Grant: grantOf(claims[1], shedlock.Answer{}), Abandon: true},
		{Grant: grantOf(claims[2], a[2].Answer)},
		{Grant: grantOf(claims[3], a[3].Answer)},
	}, b.ReleaseBatch, f.a.Release, nil, shedlock.ErrLost, nil, nil)
	for i, last := range []time.Time{tick(5), tick(5), tick(5), tick(7)} {
		f.sameTick(f.inspect(names[i]).LastTick, last, names[i])
		f.take(f.b, names[i], long)
	}
}

func checkInspectBatch(f *fixture) {
	f.batcher()
	inspector := optional[shedlock.BatchInspector](f, f.a)
	names := []string{f.name + "z", f.name + "unused", f.name + `{'",\}`, f.name + "a"}
	first, second := f.takeTick(f.b, names[0], long, f.tickOrNone(1)), f.take(f.b, names[2], long)
	f.release(f.b, f.takeTick(f.b, names[3], long, f.tickOrNone(2)))
	records := inBatches(f, names, inspector.InspectBatch)
	f.shows(records[0], first)
	f.shows(records[2], second)
	for i, got := range records {
		want := f.inspect(names[i])
		if got.Name != want.Name || got.Held != want.Held || got.Owner != want.Owner || got.Token != want.Token ||
			!got.Since.Equal(want.Since) || !got.LastTick.Equal(want.LastTick) {
			f.Fatalf("a batch shows %+v, and Inspect %+v", got, want)
		}
		if !f.traits.NoClock {
			f.near(got.Now, "Record.Now")
		}
	}
}

// checkBatchBadName mixes in names that many stores find too long.
func checkBatchBadName(f *fixture) {
	f.batcher()
	exec := f.executor(f.a)
	f.together(60, func(i int, _ shedlock.Provider) {
		name, suspect := fmt.Sprint(f.name, i, "-"), i%10 == 5
		if suspect {
			name += strings.Repeat("x", 900)
		}
		ran, err := exec.Run(f.ctx, shedlock.Config{Name: name, AtMostFor: long}, func(context.Context) error { return nil })
		_, failed := errors.AsType[*shedlock.StoreError](err)
		if tooLong := suspect && (failed || errors.Is(err, shedlock.ErrConfig)); (!ran || err != nil) && !tooLong {
			f.Errorf("caller %d: ran: %t, error: %v", i, ran, err)
		}
	})
}

// checkBatchContention has three nodes ask, each twice and in its own order, for
// many new names, and then again for the same ones.
func checkBatchContention(f *fixture) {
	f.batcher()
	const names = 150
	execs := []*shedlock.Executor{f.executor(f.a), f.executor(f.b), f.executor(f.c)}
	for round := range 2 {
		order := rand.New(rand.NewPCG(1, uint64(round))).Perm(6 * names)
		var winners [names]atomic.Pointer[shedlock.Lock]
		f.together(len(order), func(i int, _ shedlock.Provider) {
			n := order[i] % names
			l, err := execs[order[i]/names%3].Acquire(f.ctx, shedlock.Config{Name: fmt.Sprint(f.name, n), AtMostFor: long})
			if err != nil && !errors.Is(err, shedlock.ErrHeld) {
				f.Errorf("a caller failed: %v", err)
			} else if err == nil && winners[n].Swap(l) != nil {
				f.Errorf("name %d has two winners", n)
			}
		})
		f.together(names, func(n int, _ shedlock.Provider) {
			if l := winners[n].Load(); l == nil {
				f.Errorf("name %d has no winner", n)
			} else if err := errors.Join(l.Extend(f.ctx, 2*long), l.Release(f.ctx)); err != nil {
				f.Errorf("name %d: %v", n, err)
			}
		})
	}
}
