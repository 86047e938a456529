package volatile

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

// A server is a Store that a test can restart. It has no grace period, and
// restores only locks.
type server struct {
	*memory.Provider
	guard *Guard

	mu        sync.Mutex
	restarted bool
	down      error
	probes    int
	restored  []Entry
	// beforeReply runs once, between a claim and its reply, and beforeWrite
	// between a restore's reading of the memos and its write.
	beforeReply, beforeWrite func()
}

func newServer() *server {
	s := &server{Provider: memory.New()}
	s.guard = New(s)
	return s
}

func runOnce(f *func()) {
	if do := *f; do != nil {
		*f = nil
		do()
	}
}

func (s *server) BatchLimits() (int, int) { return 1000, 1 }

func (s *server) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	defer runOnce(&s.beforeReply)
	return s.Provider.AcquireBatch(ctx, cs)
}

func (s *server) WriteRuns(ctx context.Context, records []shedlock.RunRecord) ([]int64, error) {
	defer runOnce(&s.beforeReply)
	if _, err := s.SwapRuns(ctx, records); err != nil {
		return nil, err
	}
	stored, err := s.ReadRuns(ctx, []string{records[0].Name})
	return []int64{stored[0].Version}, err
}

func (s *server) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Provider.Unlock(ctx, seen, forgetTick)
}

func (s *server) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Provider, s.restarted = memory.New(), true
}

func (s *server) Probe(ctx context.Context) error {
	s.mu.Lock()
	s.probes++
	restarted, down := s.restarted, s.down
	s.restarted = restarted && down != nil
	s.mu.Unlock()
	if !restarted || down != nil {
		return down
	}
	return s.guard.Restore(ctx, Restart{Write: func(ctx context.Context, entries []Entry) ([]bool, error) {
		runOnce(&s.beforeWrite)
		s.restored = append(s.restored, entries...)
		for _, e := range entries {
			if e.Left > 0 {
				if _, err := s.Acquire(ctx, shedlock.Claim{Name: e.Name, Owner: e.Owner, For: e.Left}); err != nil {
					return nil, err
				}
			}
		}
		return make([]bool, len(entries)), nil
	}})
}

// probesIn returns how many probes come in the next d.
func (s *server) probesIn(d time.Duration) int {
	count := func() int {
		synctest.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.probes
	}
	before := count()
	time.Sleep(d)
	return count() - before
}

func (s *server) take(t *testing.T, name string, tick time.Time) shedlock.Grant {
	t.Helper()
	c := shedlock.Claim{Name: name, Owner: "test:1:" + name, For: time.Hour, Tick: tick}
	if a, err := s.guard.Acquire(t.Context(), c); err != nil || a.Verdict != shedlock.Granted {
		t.Fatalf("got %+v, %v", a, err)
	}
	return shedlock.Grant{Name: name, Owner: c.Owner}
}

func (s *server) release(t *testing.T, r shedlock.Release) {
	if err := s.guard.Release(t.Context(), r); err != nil {
		t.Error(err)
	}
}

func (s *server) held(t *testing.T, name string) bool {
	r, err := s.Inspect(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return r.Held
}

func inBubble(t *testing.T, test func(*server, *testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		defer s.guard.Close()
		test(s, t)
	})
}

func TestChecksOnlyWhileItRemembers(t *testing.T) {
	inBubble(t, func(s *server, t *testing.T) {
		expect := func(when string, want int) {
			if got := s.probesIn(10 * time.Second); got != want {
				t.Errorf("%s: %d probes in ten seconds, want %d", when, got, want)
			}
		}
		s.release(t, shedlock.Release{Grant: s.take(t, "brief", time.Time{})})
		expect("after a brief lock", 0)
		for i := range 300 {
			s.take(t, strconv.Itoa(i), time.Time{})
		}
		expect("with many locks", 10)
		time.Sleep(time.Hour)
		expect("after they expired", 0)
		s.release(t, shedlock.Release{Grant: s.take(t, "job", time.Now())})
		expect("with a tick", 10)
		s.guard.Close()
		expect("after Close", 0)
	})
}

func TestUnclosedGuardIsCollected(t *testing.T) {
	s := newServer()
	s.take(t, "job", time.Now().Truncate(time.Second))
	guard := weak.Make(s.guard)
	for start := time.Now(); guard.Value() != nil; runtime.GC() {
		if time.Since(start) > 10*time.Second {
			t.Fatal("the Guard is still in memory")
		}
	}
}

func TestGrantFromBeforeTheRestart(t *testing.T) {
	inBubble(t, func(s *server, t *testing.T) {
		s.beforeReply = func() {
			s.restart()
			_ = s.Probe(t.Context())
		}
		if s.take(t, "job", time.Time{}); !s.held(t, "job") {
			t.Error("a lock was granted that the store does not have")
		}
	})
}

func TestRunRecordFromBeforeTheRestart(t *testing.T) {
	inBubble(t, func(s *server, t *testing.T) {
		s.beforeReply = func() {
			s.restart()
			_ = s.Probe(t.Context())
		}
		if swapped, err := s.guard.SwapRuns(t.Context(), []shedlock.RunRecord{{Name: "job", Data: "succeeded"}}); err != nil || swapped[0] {
			t.Errorf("got %v, %v for a record that the store does not have", swapped, err)
		}
	})
}

func TestReleaseBesideARestore(t *testing.T) {
	inBubble(t, func(s *server, t *testing.T) {
		g := s.take(t, "job", time.Time{})
		s.restart()
		var wg sync.WaitGroup
		s.beforeWrite = func() {
			wg.Go(func() { s.release(t, shedlock.Release{Grant: g}) })
			time.Sleep(time.Millisecond)
		}
		_ = s.Probe(t.Context())
		if wg.Wait(); s.held(t, "job") {
			t.Error("the restore undid a release")
		}
	})
}

func TestLossIsNotReportedUnlessCertain(t *testing.T) {
	inBubble(t, func(s *server, t *testing.T) {
		e := shedlock.Extension{Grant: s.take(t, "job", time.Time{}), For: time.Hour}
		s.restart()
		s.down = errors.New("down")
		if err := s.guard.Extend(t.Context(), e); !errors.Is(err, s.down) {
			t.Errorf("got %v", err)
		}
		s.down = nil
		if err := s.guard.Extend(t.Context(), e); err != nil {
			t.Errorf("got %v", err)
		}
		// The lock goes without a restart.
		s.Provider = memory.New()
		if err := s.guard.Extend(t.Context(), e); !errors.Is(err, shedlock.ErrLost) {
			t.Errorf("got %v", err)
		}
		s.restart()
		if _ = s.Probe(t.Context()); s.held(t, "job") {
			t.Error("a lost lock was put back")
		}
	})
}

func TestAbandonedTickIsNotPutBack(t *testing.T) {
	inBubble(t, func(s *server, t *testing.T) {
		first := time.Now()
		s.release(t, shedlock.Release{Grant: s.take(t, "job", first)})
		s.release(t, shedlock.Release{Grant: s.take(t, "job", first.Add(time.Second)), Abandon: true})
		s.restart()
		if _ = s.Probe(t.Context()); len(s.restored) != 1 || !s.restored[0].LastTick.Equal(first) {
			t.Errorf("restored %+v", s.restored)
		}
	})
}

func TestMemoryIsBounded(t *testing.T) {
	inBubble(t, func(s *server, t *testing.T) {
		s.take(t, "live", time.Time{})
		const n = 100
		data := strings.Repeat("x", 1<<20)
		for i := range n {
			time.Sleep(time.Millisecond)
			s.guard.rememberRuns([]shedlock.RunRecord{{Name: strconv.Itoa(i), Data: data}}, []int64{2}, moment{})
		}
		s.guard.sweep()
		kept := s.guard.memos
		if len(kept)*len(data) > maxBytes || kept["live"] == nil || kept["0"] != nil || kept[strconv.Itoa(n/2)] == nil {
			t.Errorf("%d names are kept, or the wrong ones", len(kept))
		}
	})
}

func TestRestartJustAfterAnUnlockDoesNotBringThePauseBack(t *testing.T) {
	for _, after := range []time.Duration{time.Millisecond, 900 * time.Millisecond, 1900 * time.Millisecond} {
		inBubble(t, func(s *server, t *testing.T) {
			// The node knows of the pause, and another process ends it.
			pause := shedlock.Claim{Name: "job", Owner: "operator:1:a:pause", For: time.Hour}
			if _, err := s.guard.Acquire(t.Context(), pause); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Minute + time.Millisecond)
			operator := New(s)
			defer operator.Close()
			unlocked := make(chan error)
			go func() {
				unlocked <- operator.Unlock(t.Context(), shedlock.Record{Name: "job", Held: true, Owner: pause.Owner}, false)
			}()
			synctest.Sleep(after)
			s.restart()
			if err := <-unlocked; err != nil {
				t.Fatal(err)
			}
			if time.Sleep(time.Minute); s.held(t, "job") {
				t.Errorf("a restart %v after the unlock brought the pause back", after)
			}
		})
	}
}
