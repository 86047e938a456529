package otel_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
)

// wantSpans checks the status of each ended span, in order.
func (f *fixture) wantSpans(want ...codes.Code) {
	f.Helper()
	var got []codes.Code
	for _, span := range f.spans.Ended() {
		got = append(got, span.Status().Code)
	}
	if !slices.Equal(got, want) {
		f.Errorf("the spans ended as %v, want %v", got, want)
	}
}

func TestEachAttemptIsMeasuredAndTraced(t *testing.T) {
	observe(t, func(f *fixture) {
		s := schedule.New(f.exec, schedule.WithLogger(quiet))
		s.Observe(f.telemetry.ObserveJob)
		ctx, cancel := context.WithTimeout(f.Context(), 90*time.Minute)
		defer cancel()
		job := schedule.Job{Name: "billing", Cron: "@hourly", Retries: 2, AtMostFor: time.Minute, Task: func(ctx context.Context) error {
			if !trace.SpanFromContext(ctx).IsRecording() {
				f.Error("the task has no span")
			}
			if schedule.Attempt(ctx) == 1 {
				<-ctx.Done() // The lock runs out.
				return nil
			}
			return errors.New("no luck")
		}}
		if err := errors.Join(s.Add(job), s.Run(ctx)); err != nil {
			f.Fatal(err)
		}
		f.want(map[string]float64{
			"runs.interrupted lock.name=billing":   1,
			"runs.retried lock.name=billing":       2,
			"ticks.given.up lock.name=billing":     1,
			"lock.attempts lock.name=billing":      3,
			"lock.acquired lock.name=billing":      3,
			"execution.failures lock.name=billing": 3,
			"execution.active lock.name=billing":   0,
		})
		f.wantSpans(codes.Error, codes.Error, codes.Error)
	})
}

func TestRunTickIsMeasuredAndTraced(t *testing.T) {
	observe(t, func(f *fixture) {
		c := shedlock.TickConfig{Name: "a", Tick: time.Now(), Retries: 1}
		for _, c.Manual = range []bool{false, true} {
			if _, err := f.exec.RunTick(f.Context(), c, taking(time.Second)); err != nil {
				f.Fatal(err)
			}
		}
		f.want(map[string]float64{
			"lock.attempts lock.name=a":      2,
			"lock.acquired lock.name=a":      2,
			"execution.duration lock.name=a": 2,
		})
		f.wantSpans(codes.Unset, codes.Unset)
	})
}

type readOnlyRuns struct{ *memory.Provider }

func (readOnlyRuns) SwapRuns(context.Context, []shedlock.RunRecord) ([]bool, error) {
	return nil, errors.New("read-only")
}

func TestFailureToRecordIsAStoreError(t *testing.T) {
	observe(t, func(f *fixture) {
		var log strings.Builder
		exec := shedlock.New(readOnlyRuns{memory.New()},
			shedlock.WithObserver(f.telemetry.ObserveLock), shedlock.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		if _, err := exec.RunTick(f.Context(), shedlock.TickConfig{Name: "a", Tick: time.Now()}, taking(0)); err != nil {
			f.Fatal(err)
		}
		f.want(map[string]float64{"store.errors lock.name=a": 1})
		if strings.Contains(log.String(), "panic") {
			f.Error(log.String())
		}
	})
}

// A downStore fails every call that a try can begin with.
type downStore struct{ *memory.Provider }

var errDown = shedlock.Transient(errors.New("down"))

func (downStore) Acquire(context.Context, shedlock.Claim) (shedlock.Answer, error) {
	return shedlock.Answer{}, errDown
}

func (downStore) ReadRuns(context.Context, []string) ([]shedlock.RunRecord, error) {
	return nil, errDown
}

func TestEachFailedTryIsOneStoreError(t *testing.T) {
	for name, job := range map[string]schedule.Job{"plain": {}, "retries": {Retries: 1}, "catches-up": {CatchUp: 1}} {
		observe(t, func(f *fixture) {
			exec := shedlock.New(downStore{memory.New()}, shedlock.WithObserver(f.telemetry.ObserveLock), shedlock.WithLogger(quiet))
			s := schedule.New(exec, schedule.WithLogger(quiet))
			ctx, stop := context.WithCancel(f.Context())
			defer stop()
			s.Observe(f.telemetry.ObserveJob)
			s.Observe(func(e schedule.Event) {
				if e.Kind == schedule.EventStoreError {
					stop()
				}
			})
			job.Name, job.Cron, job.Task = name, "@hourly", taking(0)
			if err := errors.Join(s.Add(job), s.Run(ctx)); err != nil {
				f.Fatal(err)
			}
			f.want(map[string]float64{"store.errors lock.name=" + name: 1})
		})
	}
}
