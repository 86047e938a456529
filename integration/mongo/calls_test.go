package mongo_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/mongo"
)

// A watcher counts a client's commands, and can step in before one.
type watcher struct {
	commands, failures atomic.Int32
	beforeRead         atomic.Pointer[func()]
}

func (w *watcher) options() *options.ClientOptions {
	return options.Client().SetMonitor(&event.CommandMonitor{
		Started: func(_ context.Context, e *event.CommandStartedEvent) {
			w.commands.Add(1)
			if e.CommandName == "aggregate" {
				if do := w.beforeRead.Swap(nil); do != nil {
					(*do)()
				}
			}
		},
		Succeeded: func(_ context.Context, e *event.CommandSucceededEvent) {
			if !e.Reply.Lookup("writeErrors").IsZero() {
				w.failures.Add(1)
			}
		},
		Failed: func(context.Context, *event.CommandFailedEvent) { w.failures.Add(1) },
	})
}

// beforeNextRead calls do between a batch's write and its read.
func (w *watcher) beforeNextRead(do func()) { w.beforeRead.Store(&do) }

func TestOneRoundTripEach(t *testing.T) {
	t.Parallel()
	var w watcher
	f := standalone(t, w.options())
	f.inspect("job") // The first call of a provider also reads the server's clock.
	one := func(what string, call func()) {
		before := w.commands.Load()
		call()
		if n := w.commands.Load() - before; n != 1 {
			t.Errorf("%s took %d commands", what, n)
		}
	}
	for _, tick := range []time.Time{{}, time.Unix(1, 0)} {
		c := withTick(newClaim("job"), tick)
		one("acquiring", func() { f.expect(c, shedlock.Granted) })
		one("skipping", func() { f.expect(newClaim("job"), shedlock.Held) })
		one("skipping a tick", func() { f.expect(withTick(newClaim("job"), time.Unix(2, 0)), shedlock.Held) })
		one("extending", func() { must(t, f.Extend(f.ctx, shedlock.Extension{Grant: grantOf(c), For: 2 * long})) })
		one("releasing", func() { f.release(grantOf(c)) })
	}
}

// Each round starts without the collection. In the first, twenty nodes race for
// each name alone; in the second, in batches of opposite orders.
func TestRacesRaiseNoServerError(t *testing.T) {
	t.Parallel()
	const nodes, names = 20, 20
	for _, batched := range []bool{false, true} {
		var w watcher
		var wins [names]atomic.Int32
		f := standalone(t, w.options())
		var wg sync.WaitGroup
		for node := range nodes {
			wg.Go(func() {
				p := mongo.New(f.locks.Database(), mongo.WithCollection(f.locks.Name()))
				claims, answers, index := make([]shedlock.Claim, names), make([]shedlock.BatchAnswer, names), make([]int, names)
				var err error
				for i := range claims {
					if index[i] = i; batched && node%2 == 1 {
						index[i] = names - 1 - i
					}
					if claims[i] = newClaim(fmt.Sprint(index[i])); !batched {
						answers[i].Answer, answers[i].Err = p.Acquire(f.ctx, claims[i])
					}
				}
				if batched {
					answers, err = p.AcquireBatch(f.ctx, claims)
				}
				for i, a := range answers {
					if err = errors.Join(err, a.Err); a.Verdict == shedlock.Granted {
						wins[index[i]].Add(1)
					}
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		for i := range wins {
			if n := wins[i].Load(); n != 1 {
				t.Errorf("name %d has %d winners", i, n)
			}
		}
		if n := w.failures.Load(); n > 0 {
			t.Errorf("%d commands failed", n)
		}
	}
}

func TestFullBatchOfLongestNames(t *testing.T) {
	t.Parallel()
	f := standalone(t)
	size, _ := f.BatchLimits()
	for round := range int64(2) {
		var claims []shedlock.Claim
		var releases []shedlock.Release
		for i := range size {
			c := withTick(newClaim(fmt.Sprintf("%0*d", shedlock.MaxNameBytes, i)), time.Unix(round+1, int64(i)*1e6))
			c.Owner += strings.Repeat("x", 120-len(c.Owner))
			c.For += time.Duration(i) * time.Second
			claims, releases = append(claims, c), append(releases, shedlock.Release{Grant: grantOf(c)})
		}
		_, err := f.AcquireBatch(f.ctx, claims)
		must(t, err)
		results, err := f.ReleaseBatch(f.ctx, releases)
		must(t, errors.Join(append(results, err)...))
	}
}

// Were it answered TickDone, the tick would be dropped with no task run.
func TestWinThatExpiresBeforeItIsReadIsNoRefusal(t *testing.T) {
	t.Parallel()
	var w watcher
	f := standalone(t, w.options())
	f.release(f.take("job"))
	c := withTick(newClaim("job"), time.Unix(1, 0))
	c.For = 20 * time.Millisecond
	w.beforeNextRead(func() { time.Sleep(2 * c.For) })
	if a := f.inBatch(c); a.Err == nil {
		t.Fatalf("got %+v", a)
	}
}

func TestReleaseThatIsOvertakenIsNotLost(t *testing.T) {
	t.Parallel()
	var w watcher
	f := standalone(t, w.options())
	releases := []shedlock.Release{{Grant: f.take("job")}, {Grant: grantOf(newClaim("never taken"))}}
	w.beforeNextRead(func() { f.release(f.take("job")) })
	results, err := f.ReleaseBatch(f.ctx, releases)
	must(t, err)
	if errors.Is(results[0], shedlock.ErrLost) || results[1] == nil {
		t.Fatalf("got %v", results)
	}
}
