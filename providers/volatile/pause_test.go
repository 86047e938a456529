package volatile

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/runs"
)

// A pause that meets a hold prolongs that lock, under its owner's name.
func TestPauseUnderARunsOwnerIsPutBack(t *testing.T) {
	for name, tc := range map[string]struct {
		ownRun bool
		length time.Duration
	}{
		"by the run's process":        {true, time.Hour},
		"by any, if it is open-ended": {false, runs.Forever},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(s *server, t *testing.T) {
				acquire, release := s.Acquire, s.Release
				if tc.ownRun {
					acquire, release = s.guard.Acquire, s.guard.Release
				}
				c := shedlock.Claim{Name: "job", Owner: "host:1:id" + runs.Mark(0), For: time.Minute}
				if _, err := acquire(t.Context(), c); err != nil {
					t.Fatal(err)
				}
				grant := shedlock.Grant{Name: c.Name, Owner: c.Owner}
				if err := errors.Join(
					release(t.Context(), shedlock.Release{Grant: grant, Hold: 200 * time.Millisecond}),
					s.Release(t.Context(), shedlock.Release{Grant: grant, Hold: tc.length}),
				); err != nil {
					t.Fatal(err)
				}
				// The job's run record keeps the name in memory.
				s.guard.rememberRuns([]shedlock.RunRecord{{Name: "job", Data: "paused"}}, []int64{1}, moment{})
				time.Sleep(200 * time.Millisecond)
				c.Owner = "host:1:next"
				if a, err := s.guard.Acquire(t.Context(), c); err != nil || a.Verdict != shedlock.Held {
					t.Fatalf("got %+v, %v", a, err)
				}
				synctest.Sleep(2500 * time.Millisecond)
				s.restart()
				if _ = s.Probe(t.Context()); !s.held(t, "job") {
					t.Error("the restart ended the pause")
				}
			})
		})
	}
}
