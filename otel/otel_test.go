package otel_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/otel"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/schedule"
)

var quiet = slog.New(slog.DiscardHandler)

// A store takes a second over each claim, and fails those for "broken".
type store struct{ *memory.Provider }

func (s store) Acquire(ctx context.Context, c shedlock.Claim) (shedlock.Answer, error) {
	if time.Sleep(time.Second); c.Name == "broken" {
		return shedlock.Answer{}, errors.New("read-only")
	}
	return s.Provider.Acquire(ctx, c)
}

type fixture struct {
	*testing.T
	telemetry *otel.Telemetry
	exec      *shedlock.Executor
	reader    *sdkmetric.ManualReader
	spans     *tracetest.SpanRecorder
}

func observe(t *testing.T, test func(*fixture), options ...otel.Option) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, reader: sdkmetric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
		var err error
		f.telemetry, err = otel.New(sdkmetric.NewMeterProvider(sdkmetric.WithReader(f.reader)),
			sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(f.spans)), options...)
		if err != nil {
			t.Fatal(err)
		}
		f.exec = shedlock.New(store{memory.New()}, shedlock.WithObserver(f.telemetry.ObserveLock), shedlock.WithLogger(quiet))
		test(f)
	})
}

// run leaves the outcome to the metrics.
func (f *fixture) run(c shedlock.Config, task func(context.Context) error) {
	_, _ = f.exec.Run(f.Context(), c, task)
}

// collect returns each series as "metric attribute", with a histogram's sum.
func (f *fixture) collect() map[string]float64 {
	var all metricdata.ResourceMetrics
	if err := f.reader.Collect(f.Context(), &all); err != nil {
		f.Fatal(err)
	}
	values := map[string]float64{}
	for _, m := range all.ScopeMetrics[0].Metrics {
		put := func(attrs attribute.Set, v float64) {
			values[strings.TrimPrefix(m.Name, "shedlock.")+" "+attrs.Encoded(attribute.DefaultEncoder())] = v
		}
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, p := range data.DataPoints {
				put(p.Attributes, float64(p.Value))
			}
		case metricdata.Gauge[float64]:
			for _, p := range data.DataPoints {
				put(p.Attributes, p.Value)
			}
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				put(p.Attributes, p.Sum)
			}
		}
	}
	return values
}

func (f *fixture) want(want map[string]float64) {
	f.Helper()
	values := f.collect()
	for series, value := range want {
		if got, ok := values[series]; !ok || got != value {
			f.Errorf("%s = %v (present: %v), want %v", series, got, ok, value)
		}
	}
}

func taking(d time.Duration) func(context.Context) error {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}

func TestDeclaredNameCountsFromZero(t *testing.T) {
	observe(t, func(f *fixture) {
		f.telemetry.Declare("billing")
		got := f.collect()
		for _, name := range []string{"execution.failures", "lock.lost", "store.errors", "ticks.missed", "runs.interrupted", "runs.retried", "ticks.given.up"} {
			if n, there := got[name+" lock.name=billing"]; !there || n != 0 {
				t.Errorf("%s does not start at zero in %v", name, got)
			}
		}
	})
}

func TestLockMetrics(t *testing.T) {
	observe(t, func(f *fixture) {
		began := float64(time.Now().Unix())
		f.run(shedlock.Config{Name: "a", KeepAlive: 6 * time.Second}, func(ctx context.Context) error {
			f.run(shedlock.Config{Name: "a"}, taking(0))
			f.want(map[string]float64{"execution.active lock.name=a": 1})
			return taking(3 * time.Second)(ctx)
		})
		f.run(shedlock.Config{Name: "late", AtMostFor: 2 * time.Second}, taking(time.Minute))
		f.run(shedlock.Config{Name: "broken"}, taking(0))
		f.want(map[string]float64{
			"lock.attempts lock.name=a":          2,
			"lock.acquired lock.name=a":          1,
			"lock.not.acquired lock.name=a":      1,
			"lock.lost lock.name=a":              0,
			"execution.active lock.name=a":       0,
			"execution.duration lock.name=a":     4,
			"execution.last.success lock.name=a": began + 5,
			"lock.lost lock.name=late":           1,
			"execution.failures lock.name=late":  1,
			"store.errors lock.name=broken":      1,
			"store.duration operation=acquire":   4,
			"store.duration operation=extend":    0,
			"store.duration operation=release":   0,
		})
	})
}

func TestJobMetrics(t *testing.T) {
	observe(t, func(f *fixture) {
		began := float64(time.Now().Unix())
		s := schedule.New(f.exec, schedule.WithLogger(quiet))
		s.Observe(f.telemetry.ObserveJob)
		ctx, cancel := context.WithTimeout(f.Context(), 45*time.Second)
		defer cancel()
		err := errors.Join(
			s.Add(schedule.Job{Name: "slow", FixedRate: 10 * time.Second, Task: taking(25 * time.Second)}),
			s.Add(schedule.Job{Name: "local", FixedRate: 10 * time.Second, Local: true, Task: taking(time.Second)}),
			s.Add(schedule.Job{Name: "wide", FixedRate: 40 * time.Second, InitialDelay: 10 * time.Second, Overlap: 2, Task: taking(0)}),
			s.Run(ctx))
		if err != nil {
			f.Fatal(err)
		}
		f.want(map[string]float64{
			"ticks.missed lock.name=slow":           2,
			"execution.duration lock.name=local":    4,
			"execution.active lock.name=local":      0,
			"execution.last.success lock.name=wide": began + 42,
		})
	})
}

func TestSeriesAreBounded(t *testing.T) {
	observe(t, func(f *fixture) {
		for i := range 600 {
			f.run(shedlock.Config{Name: fmt.Sprint("invoice-", i)}, taking(0))
			f.run(shedlock.Config{Name: fmt.Sprint("user", i)}, taking(0))
		}
		f.want(map[string]float64{
			"lock.acquired lock.name=invoice": 600,
			"lock.acquired lock.name=user498": 1,
			"lock.acquired lock.name=(other)": 101,
		})
		if _, ok := f.collect()["lock.attempts lock.name=user499"]; ok {
			f.Error("the 501st name has a series")
		}
	}, otel.WithNameGroups(func(name string) string {
		group, _, _ := strings.Cut(name, "-")
		return group
	}))
}

func TestSpanWrapsTheRun(t *testing.T) {
	observe(t, func(f *fixture) {
		var inside trace.SpanContext
		f.run(shedlock.Config{Name: "a", Tick: time.Now()}, func(ctx context.Context) error {
			inside = trace.SpanContextFromContext(ctx)
			f.run(shedlock.Config{Name: "a"}, taking(0))
			return errors.Join(shedlock.AssertLocked(ctx), errors.New("no luck"))
		})
		spans := f.spans.Ended()
		if len(spans) != 1 || !spans[0].SpanContext().Equal(inside) {
			f.Fatalf("%d spans, want the task's alone", len(spans))
		}
		attrs := attribute.NewSet(spans[0].Attributes()...)
		if got := attrs.Encoded(attribute.DefaultEncoder()); !strings.HasPrefix(got, "lock.name=a,lock.tick=2000-01-01T00:00:00Z,lock.token=9") {
			f.Errorf("attributes = %s", got)
		}
		if got := spans[0].Status(); got != (sdktrace.Status{Code: codes.Error, Description: "no luck"}) {
			f.Errorf("status = %v", got)
		}
	})
}

func Example() {
	telemetry, err := otel.New(nil, nil) // The global providers.
	if err != nil {
		log.Fatal(err)
	}
	exec := shedlock.New(memory.New(), shedlock.WithObserver(telemetry.ObserveLock))
	schedule.New(exec).Observe(telemetry.ObserveJob)

	fmt.Println(exec.Run(context.Background(), shedlock.Config{Name: "report"}, func(context.Context) error { return nil }))
	// Output: true <nil>
}
