package shedlock_test

import (
	"context"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

func TestAPauseThatWasNotAcceptedIsWithdrawn(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		l := w.acquire(w.b, w.ticked(time.Hour))
		ctx, cancel := context.WithTimeout(w.ctx, time.Minute)
		defer cancel()
		w.is(w.a.PauseWith(ctx, "job", shedlock.PauseConfig{Accepted: func() { w.Error("a plain run cannot meet a pause") }}), context.DeadlineExceeded)
		w.is(l.Release(w.ctx), nil)
		if status, err := w.b.Status(w.ctx, "job"); err != nil || status.Pause != nil || status.Held {
			w.Fatalf("Status = %+v, %v", status, err)
		}
		w.is(w.a.PauseWith(w.ctx, "job", shedlock.PauseConfig{Reason: "two\nlines"}), shedlock.ErrConfig)
	})
}

func TestPausingAgainLeavesNoGap(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		w.is(w.a.Pause(w.ctx, "job", time.Hour), nil)
		w.link.set(func(_ context.Context, op string, _ []string, land func()) error {
			if land(); !w.record("job").Paused() {
				w.Errorf("after %s the job is not paused", op)
			}
			return nil
		})
		for _, d := range []time.Duration{time.Minute, 5 * time.Hour} {
			w.is(w.a.Pause(w.ctx, "job", d), nil)
			w.wantLeft(d)
		}
	})
}

func TestASlowPauseDoesNotUndoWhatCameAfterIt(t *testing.T) {
	for _, next := range []time.Duration{0, time.Hour} {
		inWorldOf(t, 0, func(w *world) {
			w.is(w.b.Pause(w.ctx, "job", time.Minute), nil)
			w.link.set(once("acquire", func(_ context.Context, _ string, _ []string, land func()) error {
				if next > 0 {
					w.is(w.b.Pause(w.ctx, "job", next), nil)
				} else if _, err := w.b.Unlock(w.ctx, "job", false); err != nil {
					w.Error(err)
				}
				land()
				return nil
			}))
			_ = w.a.PauseWith(w.ctx, "job", shedlock.PauseConfig{})
			if left := w.record("job").Left; left > next || left < next-time.Second {
				w.Errorf("the lock has %v left, want %v", left, next)
			}
		})
	}
}

func TestAPauseThatItsRecordHasLostIsStillOne(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		c := w.tickConfig(0)
		c.AtLeastFor = time.Minute
		w.wantRun(c, nothing, true, nil)
		before, _ := w.store.ReadRuns(w.ctx, []string{"job"})
		w.is(w.b.PauseWith(w.ctx, "job", shedlock.PauseConfig{}), nil)
		after, _ := w.store.ReadRuns(w.ctx, []string{"job"})
		_, err := w.store.SwapRuns(w.ctx, []shedlock.RunRecord{{Name: "job", Data: before[0].Data, Version: after[0].Version}})
		w.is(err, nil)
		was, err := w.b.Unlock(w.ctx, "job", false)
		if w.is(err, nil); !was.Paused() {
			w.Errorf("it was %+v", was)
		}
		w.wantLeft(0)
	})
}
