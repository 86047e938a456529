package common_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

// A spy tells of the first claim that it passes on.
type spy struct {
	shedlock.Provider
	once    sync.Once
	onClaim func(shedlock.Claim)
}

func (s *spy) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	s.once.Do(func() { s.onClaim(c) })
	return s.Provider.Acquire(ctx, c)
}

// claimInto has A run an empty task, and starts fault with the request that
// carries the claim's owner. It returns once the claim has landed.
func (s *scene) claimInto(fault func(), c shedlock.Config) (wait func() outcome) {
	s.Helper()
	a := &spy{Provider: s.a, onClaim: func(c shedlock.Claim) { s.network.OnRequest(c.Owner, fault) }}
	wait = s.start(newExecutor(a, shedlock.WithStoreTimeout(patience)), c, nothing)
	eventually(s.T, "the claim landed", s.held)
	return wait
}

func TestLateGrantStartsNothingAndLeavesItsTick(t *testing.T) {
	t.Parallel()
	onScenes(t, func(s *scene) {
		tick := time.Now()
		wait := s.claimInto(s.network.HoldReplies, shedlock.Config{Name: s.name, AtMostFor: 3 * time.Second, Tick: tick})
		eventually(s.T, "the lock expired", func() bool { return !s.held() })
		s.network.Heal()
		if o := wait(); o.calls > 0 || o.ran || !isStoreError(o.err) {
			s.Fatalf("%+v, want a store error", o)
		}
		eventually(s.T, "B ran the tick", func() bool { return s.runs(s.b, tick) })
	})
}

func TestLostGrantRunsOnceOrFails(t *testing.T) {
	t.Parallel()
	onScenes(t, func(s *scene) {
		tick := time.Now()
		wait := s.claimInto(s.network.DropReplies, shedlock.Config{Name: s.name, AtMostFor: time.Hour, Tick: tick})
		eventually(s.T, "the reply was dropped", func() bool { return s.network.Dropped() > 0 })
		s.network.Heal()
		switch o := wait(); {
		case o.ran && o.calls == 1 && o.err == nil:
			if s.runs(s.b, tick) {
				s.Error("B ran the tick again")
			}
			if s.held() {
				s.Error("the lock was not released")
			}
		case !o.ran && o.calls == 0 && isStoreError(o.err):
			s.Log(o.err)
			eventually(s.T, "B ran the tick", func() bool { return s.runs(s.b, tick) })
		default:
			s.Errorf("%+v, want one run or a store error", o)
		}
	})
}

func TestLostReplyToAReleaseIsNoFailure(t *testing.T) {
	t.Parallel()
	onScenes(t, func(s *scene) {
		a := newExecutor(s.a, shedlock.WithStoreTimeout(patience))
		wait := s.start(a, shedlock.Config{Name: s.name, AtMostFor: time.Hour}, func(context.Context) error {
			s.network.DropReplies()
			return nil
		})
		eventually(s.T, "the reply was dropped", func() bool { return s.network.Dropped() > 0 })
		s.network.Heal()
		if o := wait(); !o.ran || o.calls != 1 || o.err != nil {
			s.Errorf("%+v, want one clean run", o)
		}
		eventually(s.T, "B ran", func() bool { return s.runs(s.b, time.Time{}) })
	})
}
