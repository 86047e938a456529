package joblocks

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shedlock-go/shedlock"
)

// FuzzVersion checks that a new version rises above any version, reads back as a
// lock of Go's, and stops doing so when the scheme's own code takes the job.
func FuzzVersion(f *testing.F) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ahead := (now.UnixMilli() + 5000 - epochMilli) / stepMilli << stampShift
	for i, version := range []int64{0, -1, 1 << 16, ahead, ahead - 1, 1<<63 - 1} {
		f.Add(version, uint8(i*51), uint16(i*13107), i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, version int64, serial uint8, runs uint16, pause bool) {
		r := row{version: version, now: now, serial: int64(max(serial, 1))}
		m, err := r.taken(time.Second, pause)
		if err != nil {
			if version <= ahead {
				t.Fatal(err)
			}
			return
		}
		r.state = m
		if record := r.record(); m.version <= version || record.Token != m.version || record.Paused() != pause || record.Since.Before(now) {
			t.Fatalf("version %d is followed by %+v", version, record)
		}
		r.version, r.now = r.version+int64(max(runs, 1)), now.AddDate(1, 0, 0)
		if !r.live() {
			t.Fatalf("the old code's hold with version %d has expired", r.version)
		}
	})
}

func TestAttemptsOfLocksNeverReleasedAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries attempts
		tries.add(shedlock.Claim{Owner: "long", For: 24 * time.Hour}, 1)
		for i := range 5000 {
			tries.add(shedlock.Claim{Owner: fmt.Sprint(i), For: time.Second}, 2)
			time.Sleep(time.Second)
		}
		if n := len(tries.byOwner); n > 500 || !tries.made("long", 1) || tries.made("long", 2) {
			t.Fatalf("%d entries are kept, and the long lock's is %v", n, tries.byOwner["long"])
		}
	})
}

func TestSweeperForgetsItsTimers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sweeper sweeper
		var swept atomic.Int32
		for id := range int64(100) {
			sweeper.after(fmt.Sprint(id/2), time.Second, func() { swept.Add(1) })
		}
		sweeper.after("late", time.Hour, func() { t.Error("a sweep came after the stop") })
		time.Sleep(time.Minute)
		sweeper.mu.Lock()
		kept := len(sweeper.timers)
		sweeper.mu.Unlock()
		sweeper.stop()
		if time.Sleep(2 * time.Hour); kept != 1 || swept.Load() != 50 {
			t.Fatalf("%d timers were kept after %d sweeps, want 1 after 50", kept, swept.Load())
		}
	})
}
