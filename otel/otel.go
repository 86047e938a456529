// Package otel reports locks and scheduled jobs to OpenTelemetry: metrics under
// Java ShedLock's names and a few more, and a span for each run under a lock.
//
// Every metric but the store's latency has the attribute lock.name. The first
// 500 names keep their own series and later ones share "(other)", so names that
// are made at run time cannot make series without bound.
package otel

import (
	"context"
	"errors"
	"time"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

const (
	scope   = "github.com/shedlock-go/shedlock/otel"
	nameKey = attribute.Key("lock.name")
)

// Telemetry turns events into metrics and spans. It is safe for concurrent use,
// and can serve several executors and schedulers.
type Telemetry struct {
	metrics
	tracer trace.Tracer
	group  func(string) string
}

// An Option configures a [Telemetry].
type Option func(*Telemetry)

// WithNameGroups makes metrics show group(name) for a lock's name, such as
// "invoice" for "invoice-1234", so that such names leave room for others. It
// must give the same result for a name each time. Spans keep the full name.
func WithNameGroups(group func(name string) string) Option {
	return func(t *Telemetry) { t.group = group }
}

// New returns a Telemetry over the providers. For one that is nil it uses
// OpenTelemetry's global provider.
func New(meters metric.MeterProvider, tracers trace.TracerProvider, options ...Option) (*Telemetry, error) {
	if meters == nil {
		meters = global.GetMeterProvider()
	}
	if tracers == nil {
		tracers = global.GetTracerProvider()
	}
	t := &Telemetry{tracer: tracers.Tracer(scope)}
	for _, option := range options {
		option(t)
	}
	if err := t.create(meters.Meter(scope)); err != nil {
		return nil, err
	}
	return t, nil
}

// Declare starts the counts of what can go wrong at zero for these jobs or locks:
// failures, losses, store errors, interruptions, retries, and ticks that are
// missed or given up. Call it at start-up: an alert on an increase misses the
// first one in a series that it has not seen before.
func (t *Telemetry) Declare(names ...string) {
	for _, name := range names {
		t.named(context.Background(), name)
	}
}

func (t *Telemetry) named(ctx context.Context, name string) metric.MeasurementOption {
	if t.group != nil {
		name = t.group(name)
	}
	return t.series(ctx, name)
}

// spanKey finds a Telemetry's own span, even if another observer began one inside it.
type spanKey struct{ *Telemetry }

// ObserveLock is a [shedlock.Observer], for [shedlock.WithObserver].
func (t *Telemetry) ObserveLock(ctx context.Context, e shedlock.Event) context.Context {
	name := t.named(ctx, e.Name)
	switch e.Kind {
	case shedlock.EventAttempt:
		t.attempts.Add(ctx, 1, name)
	case shedlock.EventAcquire:
		t.acquired.Add(ctx, 1, name)
		t.storeCall(ctx, "acquire", e.Elapsed)
	case shedlock.EventSkip:
		t.notAcquired.Add(ctx, 1, name)
		t.storeCall(ctx, "acquire", e.Elapsed)
	case shedlock.EventRenewal:
		t.storeCall(ctx, "extend", e.Elapsed)
	case shedlock.EventRelease:
		t.storeCall(ctx, "release", e.Elapsed)
	case shedlock.EventLoss:
		t.lost.Add(ctx, 1, name)
	case shedlock.EventStoreError:
		t.storeErrors.Add(ctx, 1, name)
		if failure, ok := errors.AsType[*shedlock.StoreError](e.Err); ok {
			t.storeCall(ctx, failure.Op, e.Elapsed)
		}
	case shedlock.EventStart:
		t.active.Add(ctx, 1, name)
		return t.startSpan(ctx, e)
	case shedlock.EventFinish:
		t.finish(ctx, name, e.Elapsed, e.Err)
		t.endSpan(ctx, e.Err)
	}
	return ctx
}

// ObserveJob is for [schedule.Scheduler.Observe]. It adds what the executor
// cannot see: interrupted runs, retries, ticks that are missed or given up,
// reads that failed before a claim, and the metrics of local jobs.
func (t *Telemetry) ObserveJob(e schedule.Event) {
	ctx := context.Background()
	name := t.named(ctx, e.Job)
	switch {
	case e.Kind == schedule.EventMissed:
		t.missed.Add(ctx, int64(e.Missed), name)
	case e.Kind == schedule.EventInterrupted:
		t.interrupted.Add(ctx, 1, name)
	case e.Kind == schedule.EventRetry:
		t.retried.Add(ctx, 1, name)
	case e.Kind == schedule.EventGivenUp:
		t.givenUp.Add(ctx, 1, name)
	case e.Kind == schedule.EventStoreError:
		// A job that retries or catches up reads first, and then never gets to a claim.
		if failure, ok := errors.AsType[*shedlock.StoreError](e.Err); ok && failure.Op != "acquire" {
			t.storeErrors.Add(ctx, 1, name)
		}
	case e.Local && e.Kind == schedule.EventStart:
		t.active.Add(ctx, 1, name)
	case e.Local && (e.Kind == schedule.EventSuccess || e.Kind == schedule.EventFailure):
		t.finish(ctx, name, e.Elapsed, e.Err)
	case e.Kind == schedule.EventSuccess:
		// The runs of an overlapping job hold locks of other names.
		t.succeed(ctx, name)
	}
}

func (t *Telemetry) startSpan(ctx context.Context, e shedlock.Event) context.Context {
	attrs := []attribute.KeyValue{nameKey.String(e.Name), attribute.Int64("lock.token", e.Token)}
	if !e.Tick.IsZero() {
		attrs = append(attrs, attribute.String("lock.tick", e.Tick.UTC().Format(time.RFC3339Nano)))
	}
	ctx, span := t.tracer.Start(ctx, "shedlock.run", trace.WithAttributes(attrs...))
	return context.WithValue(ctx, spanKey{t}, span)
}

func (t *Telemetry) endSpan(ctx context.Context, err error) {
	span, ok := ctx.Value(spanKey{t}).(trace.Span)
	if !ok {
		return
	}
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}
