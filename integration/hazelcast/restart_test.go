package hazelcast_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/restarts"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

// TestOwnMember has all that needs a member with other settings, or its restart.
func TestOwnMember(t *testing.T) {
	t.Parallel()
	s := servers.Private(t, servers.Hazelcast,
		"-Dhazelcast.partition.count=1",
		`<map name="objects"><in-memory-format>OBJECT</in-memory-format></map>`,
		`<map name="expiring"><time-to-live-seconds>600</time-to-live-seconds></map>`,
		`<map name="evicting_ticks"><eviction eviction-policy="LRU" size="1000"/></map>`,
		`<map name="alone"><backup-count>0</backup-count></map>`)

	t.Run("ObjectFormat", func(t *testing.T) {
		_, err := providers.Open(t.Context(), s.URL+"?map=objects")
		if wantError(t, err, "BINARY"); !errors.Is(err, shedlock.ErrConfig) {
			t.Errorf("%v does not wrap ErrConfig", err)
		}
	})
	t.Run("Check", func(t *testing.T) {
		for name, want := range map[string]string{"plain": "", "expiring": "eviction", "evicting": "eviction", "alone": "backups"} {
			var dangers []string
			for _, f := range open(t, s.URL+"?map="+name).(shedlock.Checker).Check(t.Context()) {
				if f.Severity == shedlock.Danger {
					dangers = append(dangers, f.Check)
				}
			}
			if got := strings.Join(dangers, ","); got != want {
				t.Errorf("map %s: the dangers are %q, want %q", name, got, want)
			}
		}
	})
	t.Run("LongListing", func(t *testing.T) { longListing(t, s) })
	t.Run("Restart", func(t *testing.T) { restart(t, s) })
}

// longListing has more locks in a partition than one reply holds.
func longListing(t *testing.T, s *servers.Server) {
	p := open(t, s.URL+"?map=many")
	defer p.Close()
	const batches, size = 5, 500
	for b := range batches {
		claims := make([]shedlock.Claim, size)
		for i := range claims {
			claims[i] = shedlock.Claim{Name: fmt.Sprint(b, "-", i), Owner: "go", For: time.Hour}
		}
		_, err := p.(shedlock.Batcher).AcquireBatch(t.Context(), claims)
		must(t, err)
	}
	listed := 0
	for _, err := range executor(p).List(t.Context(), "") {
		must(t, err)
		listed++
	}
	if listed != batches*size {
		t.Errorf("listed %d of %d locks", listed, batches*size)
	}
}

func restart(t *testing.T, s *servers.Server) {
	ctx, link := t.Context(), proxy.New(t, s.Addr)
	store := open(t, s.URL)
	holder, cutOff := executor(store), executor(open(t, link.URL(s.URL)))
	running := shedlock.Config{Name: "running", AtMostFor: time.Hour}
	done := shedlock.Config{Name: "done", AtMostFor: time.Hour, Tick: time.Now()}
	lock, err := holder.Acquire(ctx, running)
	must(t, err)
	finished, err := holder.Acquire(ctx, done)
	must(t, err)
	must(t, finished.Release(ctx))
	must(t, holder.Pause(ctx, "paused", time.Hour))
	_, err = store.(shedlock.RunStore).SwapRuns(ctx, []shedlock.RunRecord{{Name: "recorded", Data: "history"}})
	must(t, err)
	lapsed, err := cutOff.Acquire(ctx, shedlock.Config{Name: "lapsed", AtMostFor: time.Hour})
	must(t, err)
	defer restarts.LoseTicks(t, func() providers.Store { return open(t, s.URL) })()

	link.Refuse()
	must(t, s.Restart(ctx))

	fresh := open(t, s.URL)
	for want, configs := range map[error][]shedlock.Config{
		shedlock.ErrHeld:     {running, {Name: "paused", AtMostFor: time.Hour}},
		shedlock.ErrTickDone: {done},
	} {
		for _, c := range configs {
			if _, err := executor(fresh).Acquire(ctx, c); !errors.Is(err, want) {
				t.Errorf("%s after the restart: %v, want %v", c.Name, err, want)
			}
		}
	}
	runs, err := fresh.(shedlock.RunStore).ReadRuns(ctx, []string{"recorded"})
	if must(t, err); runs[0].Data != "history" {
		t.Errorf("the run record is %+v", runs[0])
	}
	must(t, lock.Extend(ctx, 2*time.Hour))
	must(t, lock.Release(ctx))
	next, err := executor(fresh).Acquire(ctx, running)
	if must(t, err); next.Token() <= lock.Token() {
		t.Errorf("token %d follows %d", next.Token(), lock.Token())
	}

	link.Heal()
	if err := lapsed.Extend(ctx, 2*time.Hour); !errors.Is(err, shedlock.ErrLost) {
		t.Errorf("a holder that came back after claims had begun: %v, want ErrLost", err)
	}
}

func TestClusterOutlivesAMemberAndStopsWithoutAMajority(t *testing.T) {
	t.Parallel()
	s := servers.Private(t, servers.HazelcastCluster)
	ctx, holder := t.Context(), executor(open(t, s.URL))
	// Nothing but the backups has these locks, which lie on every member.
	gone := open(t, s.URL)
	var configs []shedlock.Config
	for i := range 20 {
		configs = append(configs, shedlock.Config{Name: fmt.Sprint("job", i), AtMostFor: time.Hour})
		_, err := gone.Acquire(ctx, shedlock.Claim{Name: configs[i].Name, Owner: "gone", For: time.Hour})
		must(t, err)
	}
	must(t, gone.Close())
	lock, err := holder.Acquire(ctx, shedlock.Config{Name: "own", AtMostFor: time.Hour})
	must(t, err)
	last := open(t, s.Members[2].URL)

	must(t, s.Members[0].Kill())
	for _, c := range configs {
		if _, err := holder.Acquire(ctx, c); !errors.Is(err, shedlock.ErrHeld) {
			t.Fatalf("%s after a member's death: %v, want ErrHeld", c.Name, err)
		}
	}
	must(t, lock.Release(ctx))

	must(t, s.Members[1].Kill())
	for end := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		_, err := last.Inspect(ctx, "own")
		if err != nil && strings.Contains(err.Error(), "SplitBrainProtectionException") {
			break
		} else if time.Now().After(end) {
			t.Fatalf("a member that is alone: %v, want a refusal", err)
		}
	}
}
