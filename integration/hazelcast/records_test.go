package hazelcast_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

// onNewMap opens a map of the shared member that no other test uses.
func onNewMap(t *testing.T) (s *servers.Server, mapName string, p providers.Store) {
	t.Helper()
	s, mapName = servers.Shared(t, servers.Hazelcast), rand.Text()
	return s, mapName, open(t, s.URL+"?map="+mapName)
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func TestForeignValuesAreErrors(t *testing.T) {
	s, mapName, p := onNewMap(t)
	c := shedlock.Config{Name: "job", AtMostFor: time.Hour}
	lock, err := executor(p).Acquire(t.Context(), c)
	must(t, err)
	must(t, lock.Release(t.Context()))
	// The map of ticks holds Strings.
	_, err = executor(open(t, s.URL+"?map="+mapName+"_ticks")).Acquire(t.Context(), c)
	wantError(t, err, `entry "job" of map `+mapName+"_ticks is not an uncompressed HazelcastLock")

	_, err = javaNode(t, s, mapName+"_ticks").Lock(t.Context(), "other", time.Hour)
	must(t, err)
	_, err = p.Inspect(t.Context(), "other")
	wantError(t, err, "is not a token and a tick")

	for i := range 50 {
		_, err := executor(p).Acquire(t.Context(), shedlock.Config{Name: fmt.Sprint("more", i), AtMostFor: time.Hour})
		must(t, err)
	}
	listed := 0
	err = p.(shedlock.Lister).List(t.Context(), "", func(page []shedlock.Record) error { listed += len(page); return nil })
	if wantError(t, err, "is not a token and a tick"); listed != 51 {
		t.Errorf("listed %d of 51 locks", listed)
	}
}

func TestTickOutlivesJavasDeletionUntilPruned(t *testing.T) {
	s, mapName, p := onNewMap(t)
	exec, tick := executor(p), time.Now().Add(-time.Minute).Truncate(time.Second)
	lock, err := exec.Acquire(t.Context(), shedlock.Config{Name: "job", AtMostFor: time.Hour, Tick: tick})
	must(t, err)
	must(t, lock.Release(t.Context()))
	must(t, javaNode(t, s, mapName).Unlock(t.Context(), "job"))

	list := func() (records []shedlock.Record) {
		for r, err := range exec.List(t.Context(), "") {
			must(t, err)
			records = append(records, r)
		}
		return records
	}
	listed := list()
	if len(listed) != 1 || !listed[0].LastTick.Equal(tick) {
		t.Fatalf("listed %+v, want the tick %v", listed, tick)
	}
	deleted, err := p.(shedlock.Pruner).Prune(t.Context(), listed)
	must(t, err)
	if left := list(); !deleted[0] || len(left) > 0 {
		t.Fatalf("pruned: %t; left: %+v", deleted[0], left)
	}
}

func TestUnlockSparesJavasNextLock(t *testing.T) {
	s, mapName, p := onNewMap(t)
	java := javaNode(t, s, mapName)
	_, err := java.Lock(t.Context(), "job", time.Hour)
	must(t, err)
	seen, err := p.Inspect(t.Context(), "job")
	must(t, err)
	must(t, java.Unlock(t.Context(), "job"))
	_, err = java.Lock(t.Context(), "job", 2*time.Hour)
	must(t, err)
	if err := p.(shedlock.Unlocker).Unlock(t.Context(), seen, false); !errors.Is(err, shedlock.ErrHeld) {
		t.Fatalf("got %v, want ErrHeld", err)
	}
}

// Both sides see a free lock at once, and only the key's lock keeps them apart.
func TestRaceWithJavaHasOneWinner(t *testing.T) {
	s, mapName, p := onNewMap(t)
	java := javaNode(t, s, mapName)
	for i := range 200 {
		name, byJava := fmt.Sprint("job", i), make(chan bool)
		go func() {
			locked, err := java.Lock(t.Context(), name, time.Hour)
			if err != nil {
				t.Error(err)
			}
			byJava <- locked
		}()
		a, err := p.Acquire(t.Context(), shedlock.Claim{Name: name, Owner: "go", For: time.Hour})
		if locked := <-byJava; err != nil || locked == (a.Verdict == shedlock.Granted) {
			t.Fatalf("Java won: %t; Go got %+v, error %v", locked, a, err)
		}
	}
}
