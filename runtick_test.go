package shedlock_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

var errTask = errors.New("no luck")

func fail(context.Context) error { return errTask }

func (w *world) tickConfig(retries int) shedlock.TickConfig {
	return shedlock.TickConfig{Name: "job", Tick: w.start, Retries: retries}
}

// wantRun checks the result of a recorded run on node b.
func (w *world) wantRun(c shedlock.TickConfig, task func(context.Context) error, wantRan bool, want error) {
	w.Helper()
	if ran, err := w.b.RunTick(w.ctx, c, task); ran != wantRan || !errors.Is(err, want) {
		w.Fatalf("at %v RunTick = %t, %v; want %t, %v", w.now(), ran, err, wantRan, want)
	}
}

// wantOutcomes checks the job's history, newest first.
func (w *world) wantOutcomes(want ...shedlock.Outcome) []shedlock.Run {
	w.Helper()
	history, err := w.b.History(w.ctx, "job")
	w.is(err, nil)
	if !slices.EqualFunc(history, want, func(r shedlock.Run, o shedlock.Outcome) bool { return r.Outcome == o }) {
		w.Fatalf("at %v the history is %+v, want %v", w.now(), history, want)
	}
	return history
}

func TestALaterStartRetriesATick(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		c := w.tickConfig(1)
		w.wantRun(c, fail, true, errTask)
		// A start that is told to stop is no success, and uses up no retry.
		ctx, stop := context.WithCancel(w.ctx)
		_, err := w.b.RunTick(ctx, c, func(context.Context) error { stop(); return nil })
		w.is(err, shedlock.ErrInterrupted)
		w.wantRun(c, fail, true, errTask)
		w.wantRun(c, w.never, false, shedlock.ErrTickDone)
		if last := w.wantOutcomes(shedlock.Failed, shedlock.Interrupted, shedlock.Failed)[0]; last.Attempt != 3 || !last.GivenUp || last.Error != "no luck" {
			w.Fatalf("the last run is %+v", last)
		}

		c.Manual = true
		w.wantRun(c, nothing, true, nil)
		c.Tick = w.start.Add(time.Minute)
		w.wantRun(c, w.never, false, shedlock.ErrConfig)
		if got := w.record("job").LastTick; !got.Equal(w.start) {
			w.Fatalf("the last tick is %v", got)
		}
	})
}

func TestALaterTickEndsTheRetries(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		first, second := w.tickConfig(5), w.tickConfig(5)
		second.Tick = w.start.Add(time.Second)
		w.wantRun(first, fail, true, errTask)
		w.wantRun(second, nothing, true, nil)
		w.wantRun(first, w.never, false, shedlock.ErrTickDone)
		if !w.wantOutcomes(shedlock.Succeeded, shedlock.Failed)[1].GivenUp {
			w.Fatal("the first tick was not given up")
		}
	})
}

func TestAStaleHolderLeavesTheNextAttemptAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.tickConfig(1)
		ran, err := w.a.RunTick(w.ctx, c, func(context.Context) error {
			w.link.set(down)
			w.wantRun(c, nothing, true, nil)
			w.link.heal()
			return nil
		})
		if w.is(err, shedlock.ErrLost); !ran {
			w.Fatal("the first attempt did not run")
		}
		w.wantOutcomes(shedlock.Succeeded, shedlock.Interrupted)
	})
}

func TestARunWhoseLockWasTakenIsInterrupted(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		w.wantRun(w.tickConfig(0), func(context.Context) error {
			w.until(time.Second)
			w.wantOutcomes(shedlock.Running)
			_, err := w.b.Unlock(w.ctx, "job", true)
			w.wantOutcomes(shedlock.Interrupted)
			return err
		}, true, shedlock.ErrLost)
		w.wantOutcomes(shedlock.Interrupted)
	})
}

func TestAPanicIsRecorded(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		defer func() {
			if recover() == nil {
				w.Error("the panic did not go on")
			}
			w.wantOutcomes(shedlock.Failed)
			w.wantLeft(0)
		}()
		_, _ = w.b.RunTick(w.ctx, w.tickConfig(0), func(context.Context) error { panic("boom") })
	})
}

// hooked calls a function after each read of a run record.
type hooked struct {
	*memory.Provider
	afterRead func()
}

func (p hooked) ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error) {
	defer p.afterRead()
	return p.Provider.ReadRuns(ctx, names)
}

func TestAReaderIsNotFooledByARunThatEndsMeanwhile(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		go func() {
			_, _ = w.b.RunTick(w.ctx, w.tickConfig(0), func(context.Context) error { time.Sleep(2 * time.Second); return nil })
		}()
		w.until(time.Second)
		history, err := shedlock.New(hooked{w.store, func() { time.Sleep(time.Minute) }}).History(w.ctx, "job")
		if w.is(err, nil); len(history) != 1 || history[0].Outcome != shedlock.Succeeded {
			w.Fatalf("the history is %+v", history)
		}
	})
}

// bare is a provider with no run records.
type bare struct {
	shedlock.Provider
	shedlock.Unlocker
}

func TestAStoreWithoutRunRecords(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		w.b = shedlock.New(bare{w.store, w.store}, quiet)
		c := w.tickConfig(1)
		w.wantRun(c, w.never, false, shedlock.ErrConfig)
		c.Retries = 0
		w.wantRun(c, fail, true, errTask)
		c.Manual = true
		w.wantRun(c, nothing, true, nil)
		_, err := w.b.History(w.ctx, "job")
		w.is(err, errors.ErrUnsupported)
		if !slices.ContainsFunc(w.b.Doctor(w.ctx), func(f shedlock.Finding) bool { return f.Check == "run records" && f.Severity == shedlock.Warning }) {
			w.Error("Doctor does not say so")
		}

		w.is(w.b.PauseWith(w.ctx, "job", shedlock.PauseConfig{}), nil)
		w.is(w.b.Pause(w.ctx, "job", time.Hour), nil)
		w.wantLeft(time.Hour)
		_, err = w.b.Unlock(w.ctx, "job", false)
		w.is(err, nil)
		w.wantLeft(0)
	})
}

func TestListStatusAndPrune(t *testing.T) {
	inWorld(t, func(w *world) {
		run := func(name string, c shedlock.TickConfig, task func(context.Context) error) {
			c.Name, c.Tick = name, time.Now()
			if ran, err := w.b.RunTick(w.ctx, c, task); !ran {
				w.Fatal(err)
			}
		}
		for _, name := range []string{"a-old", "a-paused", "a-recent", "b-old"} {
			run(name, shedlock.TickConfig{}, fail)
		}
		run("a-waiting", shedlock.TickConfig{AtLeastFor: 9 * time.Hour}, nothing)
		w.is(w.b.PauseWith(w.ctx, "a-paused", shedlock.PauseConfig{}), nil)
		w.until(2 * time.Hour)
		run("a-recent", shedlock.TickConfig{Manual: true}, nothing)

		list := func() (lines []string) {
			for s, err := range w.a.ListStatus(w.ctx, "") {
				w.is(errors.Join(err, s.RunsErr), nil)
				lines = append(lines, fmt.Sprint(s.Name, " ", s.Runs[0].Outcome, " ", s.Paused(), " ", s.Waiting))
			}
			return lines
		}
		want := []string{"a-old failed false false", "a-paused failed true false", "a-recent succeeded false false", "a-waiting succeeded false true", "b-old failed false false"}
		for _, dryRun := range []bool{true, false} {
			if got := list(); !slices.Equal(got, want) {
				w.Fatalf("the list is %q, want %q", got, want)
			}
			var pruned []string
			for r, err := range w.a.Prune(w.ctx, shedlock.PruneConfig{OlderThan: time.Hour, Prefix: "a-", DryRun: dryRun}) {
				w.is(err, nil)
				pruned = append(pruned, r.Name)
			}
			if strings.Join(pruned, " ") != "a-old" {
				w.Fatalf("pruned %q", pruned)
			}
		}
		if history, _ := w.a.History(w.ctx, "a-old"); len(history) > 0 || !slices.Equal(list(), want[1:]) {
			w.Fatalf("afterwards: %q and the history %+v", list(), history)
		}
		var err error
		for _, err = range w.a.Prune(w.ctx, shedlock.PruneConfig{}) {
		}
		w.is(err, shedlock.ErrConfig)
	})
}

// narrow swaps one run record at a time, each in 50 ms.
type narrow struct {
	*memory.Provider
	busy chan struct{}
}

func (p narrow) SwapRuns(ctx context.Context, records []shedlock.RunRecord) ([]bool, error) {
	p.busy <- struct{}{}
	defer func() { <-p.busy }()
	time.Sleep(50 * time.Millisecond)
	return p.Provider.SwapRuns(ctx, records)
}

func TestRunsThatEndTogetherDoNotTimeEachOtherOut(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		const count = 300
		exec := shedlock.New(narrow{w.store, make(chan struct{}, 1)}, quiet)
		var running sync.WaitGroup
		for i := range count {
			c := w.tickConfig(0)
			c.Name = fmt.Sprint(i)
			running.Go(func() { _, _ = exec.RunTick(w.ctx, c, nothing) })
		}
		// Each has an ending, and may have had its start written.
		if running.Wait(); w.now() > 2*count*50*time.Millisecond {
			w.Errorf("recording took %v", w.now())
		}
	})
}
