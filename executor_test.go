package shedlock_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
)

var job = shedlock.Config{Name: "job", AtMostFor: time.Hour}

func TestRunReturnsTheTasksOwnError(t *testing.T) {
	// A task may well fail with the refusal of some other lock.
	for _, want := range []error{nil, os.ErrNotExist, &shedlock.Refusal{Reason: shedlock.ErrHeld}} {
		inWorld(t, func(w *world) {
			err := w.run(job, func(context.Context) error { w.wantLeft(time.Hour); return want })
			if err != want { //nolint:errorlint // It must not even be wrapped.
				w.Fatalf("got %v, want %v", err, want)
			}
			w.wantLeft(0)
			w.wantEvents("attempt", "acquire", "start", "finish", "release")
			if trips := w.link.sizes(""); len(trips) != 2 {
				w.Fatalf("made %d round trips, want 2", len(trips))
			}
		})
	}
}

func TestSkip(t *testing.T) {
	inWorld(t, func(w *world) {
		ticked := shedlock.Config{Name: "job", AtMostFor: time.Hour, Tick: w.start}
		w.acquire(w.b, ticked)
		if ran, err := w.a.Run(w.ctx, job, w.never); ran || err != nil {
			w.Fatalf("got %t, %v", ran, err)
		}
		w.wantEvents("attempt", "skip")
		_, err := w.a.Try(w.ctx, job, w.never)
		if r, _ := errors.AsType[*shedlock.Refusal](err); r == nil || r.Left != time.Hour || !errors.Is(err, shedlock.ErrHeld) {
			w.Fatalf("got %#v", err)
		}
		_, err = w.a.Acquire(w.ctx, ticked)
		w.is(err, shedlock.ErrTickDone)
	})
}

func TestBadConfigNeverTouchesTheStore(t *testing.T) {
	for want, c := range map[string]shedlock.Config{
		"name is empty":        {Name: " "},
		"limit is 1024":        {Name: strings.Repeat("x", 1025)},
		"control character":    {Name: "job\r"},
		"UTF-8":                {Name: "\xff"},
		"above AtMostFor":      {Name: "job", AtMostFor: time.Second, AtLeastFor: time.Minute},
		"AtMostFor (-1s)":      {Name: "job", AtMostFor: -time.Second},
		"AtLeastFor (-1s)":     {Name: "job", AtLeastFor: -time.Second},
		"KeepAlive (-1s)":      {Name: "job", KeepAlive: -time.Second},
		"Wait (-1s)":           {Name: "job", Wait: -time.Second},
		"too short to renew":   {Name: "job", KeepAlive: 30},
		"100 years":            {Name: "job", AtMostFor: 1<<63 - 1},
		"years 1970 and 9999":  {Name: "job", Tick: time.Unix(-5, 0)},
		"not between the year": {Name: "job", Tick: time.Unix(1<<50, 0)},
	} {
		inWorldOf(t, 0, func(w *world) {
			_, err := w.a.Run(w.ctx, c, w.never)
			w.is(err, shedlock.ErrConfig)
			w.is(w.a.Validate(c), shedlock.ErrConfig)
			if !strings.Contains(err.Error(), want) || w.link.sizes("") != nil {
				w.Fatalf("got %v after %d round trips, want %q after none", err, len(w.link.sizes("")), want)
			}
		})
	}
}

func TestBadOptionAndMissingAbility(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		w.link.traits.NoTicks = true
		for _, option := range []shedlock.Option{shedlock.WithStoreTimeout(0), shedlock.WithDefaultAtMostFor(-1)} {
			_, err := shedlock.New(w.store, option).Run(w.ctx, job, w.never)
			w.is(err, shedlock.ErrConfig)
		}
		_, err := shedlock.New(w.link).Run(w.ctx, shedlock.Config{Name: "job", Tick: w.start}, w.never)
		w.is(err, shedlock.ErrConfig)
		_, err = w.a.Run(w.ctx, job, nil)
		w.is(err, shedlock.ErrConfig)
	})
}

func TestDefaults(t *testing.T) {
	inWorld(t, func(w *world) {
		err := w.run(shedlock.Config{Name: "job"}, func(ctx context.Context) error {
			w.wantLeft(time.Minute)
			return untilCancelled(ctx)
		})
		w.is(err, shedlock.ErrLost)
		if early := 24*time.Hour - w.now(); early <= 0 || early > time.Second {
			w.Fatalf("a hung task was cancelled at %v", w.now())
		}
		w.acquire(shedlock.New(w.store, quiet, shedlock.WithDefaultAtMostFor(time.Hour)), shedlock.Config{Name: "job"})
		time.Sleep(time.Minute)
		w.wantLeft(59 * time.Minute)
	})
}

func TestReleaseFollowsEveryEndOfATask(t *testing.T) {
	for name, end := range map[string]func(){"panic": func() { panic("boom") }, "goexit": runtime.Goexit} {
		inWorld(t, func(w *world) {
			recovered := make(chan any)
			go func() {
				defer func() { recovered <- recover() }()
				_ = w.run(job, func(context.Context) error { end(); return nil })
			}()
			if p := <-recovered; (p == "boom") != (name == "panic") {
				w.Fatalf("%s: recovered %v", name, p)
			}
			w.wantLeft(0)
			if finish := w.events[3]; finish.Kind != shedlock.EventFinish || finish.Err == nil {
				w.Fatalf("%s: got %+v", name, finish)
			}
		})
	}
}

func TestCancelledTaskKeepsItsLockUntilItReturns(t *testing.T) {
	inWorld(t, func(w *world) {
		ctx, cancel := context.WithCancel(w.ctx)
		_, err := w.a.Run(ctx, shedlock.Config{Name: "job", KeepAlive: 3 * time.Second}, func(ctx context.Context) error {
			cancel()
			w.until(10 * time.Second)
			w.wantLeft(3 * time.Second)
			return ctx.Err()
		})
		if w.is(err, context.Canceled); errors.Is(err, shedlock.ErrLost) {
			w.Fatal(err)
		}
		w.wantLeft(0)
		_, err = w.a.Run(ctx, job, w.never)
		w.is(err, context.Canceled)
	})
}

func TestHolds(t *testing.T) {
	for _, tc := range []struct{ task, after, want time.Duration }{
		{10 * time.Second, 0, 20 * time.Second},
		{40 * time.Second, 0, 0},
		{10 * time.Second, 5 * time.Second, 20 * time.Second},
		{40 * time.Second, 2 * time.Hour, 2 * time.Hour},
	} {
		inWorld(t, func(w *world) {
			w.is(w.run(shedlock.Config{Name: "job", AtMostFor: time.Hour, AtLeastFor: 30 * time.Second}, func(ctx context.Context) error {
				l, _ := shedlock.FromContext(ctx)
				l.HoldAfterRelease(tc.after)
				time.Sleep(tc.task)
				return nil
			}), nil)
			w.wantLeft(tc.want)
			if w.now() != tc.task {
				w.Fatalf("the caller slept until %v", w.now())
			}
		})
	}
}

func TestWait(t *testing.T) {
	inWorld(t, func(w *world) {
		w.acquire(w.b, shedlock.Config{Name: "job", AtMostFor: 10 * time.Second, Tick: w.start})
		c := shedlock.Config{Name: "job", AtMostFor: time.Second, Wait: 3 * time.Second}
		_, err := w.a.Acquire(w.ctx, c)
		if w.is(err, shedlock.ErrHeld); w.now() != 3*time.Second {
			w.Fatalf("gave up at %v", w.now())
		}
		c.Wait, c.Tick = time.Hour, w.start
		_, err = w.a.Acquire(w.ctx, c)
		w.is(err, shedlock.ErrTickDone)

		c.Tick = time.Time{}
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		_, err = w.a.Acquire(ctx, c)
		w.is(err, context.DeadlineExceeded)
		if w.acquire(w.a, c); w.now() != 10*time.Second {
			w.Fatalf("won at %v", w.now())
		}
		w.wantLeft(time.Second)
	})
}

func TestOwnerShowsHostAndProcess(t *testing.T) {
	inWorldOf(t, 0, func(w *world) {
		w.is(w.run(job, nothing), nil)
		first := w.record("job").Owner
		w.is(w.run(job, nothing), nil)
		host, _ := os.Hostname()
		if second := w.record("job").Owner; first == second || !strings.HasPrefix(second, fmt.Sprintf("%s:%d:", host, os.Getpid())) {
			w.Fatalf("owners are %q and %q", first, second)
		}
	})
}

func TestObserverWrapsTheTaskAndCannotBreakIt(t *testing.T) {
	type key struct{}
	var log bytes.Buffer
	var inFinish any
	exec := shedlock.New(memory.New(),
		shedlock.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))),
		shedlock.WithObserver(func(context.Context, shedlock.Event) context.Context { panic("boom") }),
		shedlock.WithObserver(func(ctx context.Context, e shedlock.Event) context.Context {
			if e.Kind == shedlock.EventFinish {
				inFinish = ctx.Value(key{})
			}
			return context.WithValue(ctx, key{}, e.Kind)
		}))
	ran, err := exec.Run(t.Context(), job, func(ctx context.Context) error {
		if ctx.Value(key{}) != shedlock.EventStart {
			t.Error("the task lacks the observer's context")
		}
		return shedlock.AssertLocked(ctx)
	})
	if !ran || err != nil || inFinish != shedlock.EventStart {
		t.Fatalf("got %t, %v, %v", ran, err, inFinish)
	}
	for _, want := range []string{"observer panicked", `msg="shedlock: acquire" lock=job token=`} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, &log)
		}
	}
}
