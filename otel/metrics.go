package otel

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const (
	maxNames  = 500
	otherName = "(other)"
)

type metrics struct {
	attempts, acquired, notAcquired     metric.Int64Counter
	failures, lost, storeErrors, missed metric.Int64Counter
	interrupted, retried, givenUp       metric.Int64Counter
	active                              metric.Int64UpDownCounter
	duration, storeDuration             metric.Float64Histogram
	lastSuccess                         metric.Float64Gauge

	mu sync.RWMutex
	// names never forgets one, so a run starts and finishes in the same series.
	names map[string]metric.MeasurementOption
}

func (m *metrics) create(meter metric.Meter) error {
	var errs [4]error
	counter := func(name, description string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithDescription(description))
		errs[0] = errors.Join(errs[0], err)
		return c
	}
	seconds := func(name, description string, bounds ...float64) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithDescription(description), metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(bounds...))
		errs[1] = errors.Join(errs[1], err)
		return h
	}
	m.attempts = counter("shedlock.lock.attempts", "Requests for a lock.")
	m.acquired = counter("shedlock.lock.acquired", "Locks that were granted.")
	m.notAcquired = counter("shedlock.lock.not.acquired", "Requests that found the lock held or the tick done.")
	m.lost = counter("shedlock.lock.lost", "Locks that ended before their release.")
	m.failures = counter("shedlock.execution.failures", "Runs that returned an error, panicked or lost their lock.")
	m.storeErrors = counter("shedlock.store.errors", "Store calls that failed after their retries.")
	m.missed = counter("shedlock.ticks.missed", "Ticks that no node ran.")
	m.interrupted = counter("shedlock.runs.interrupted", "Scheduled runs that did not get to finish, on any node.")
	m.retried = counter("shedlock.runs.retried", "Second and later attempts at a tick.")
	m.givenUp = counter("shedlock.ticks.given.up", "Ticks whose last attempt failed or was interrupted.")
	m.duration = seconds("shedlock.execution.duration", "How long tasks took.", .01, .1, 1, 5, 15, 60, 300, 900, 3600, 14400)
	m.storeDuration = seconds("shedlock.store.duration", "How long store calls took, with their retries.", .0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5)
	m.active, errs[2] = meter.Int64UpDownCounter("shedlock.execution.active", metric.WithDescription("Tasks that are running."))
	m.lastSuccess, errs[3] = meter.Float64Gauge("shedlock.execution.last.success", metric.WithUnit("s"),
		metric.WithDescription("Unix time at which a run last ended well on this node."))
	m.names = make(map[string]metric.MeasurementOption)
	return errors.Join(errs[:]...)
}

// series returns the attributes under which a lock is counted.
func (m *metrics) series(ctx context.Context, name string) metric.MeasurementOption {
	m.mu.RLock()
	attrs := m.lookUp(&name)
	m.mu.RUnlock()
	if attrs != nil {
		return attrs
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if attrs = m.lookUp(&name); attrs != nil {
		return attrs
	}
	attrs = metric.WithAttributeSet(attribute.NewSet(nameKey.String(name)))
	m.names[name] = attrs
	// See [Telemetry.Declare].
	for _, c := range []metric.Int64Counter{m.failures, m.lost, m.storeErrors, m.missed, m.interrupted, m.retried, m.givenUp} {
		c.Add(ctx, 0, attrs)
	}
	return attrs
}

// lookUp first replaces a name that there is no room for. The caller holds m.mu.
func (m *metrics) lookUp(name *string) metric.MeasurementOption {
	if m.names[*name] == nil && len(m.names) >= maxNames {
		*name = otherName
	}
	return m.names[*name]
}

var operations = sync.OnceValue(func() map[string]metric.MeasurementOption {
	sets := make(map[string]metric.MeasurementOption)
	for _, op := range []string{"acquire", "extend", "release"} {
		sets[op] = metric.WithAttributeSet(attribute.NewSet(attribute.String("operation", op)))
	}
	return sets
})

// storeCall times the calls for a lock. Those for a run record come with no duration.
func (m *metrics) storeCall(ctx context.Context, op string, took time.Duration) {
	if attrs, timed := operations()[op]; timed {
		m.storeDuration.Record(ctx, took.Seconds(), attrs)
	}
}

func (m *metrics) finish(ctx context.Context, name metric.MeasurementOption, took time.Duration, err error) {
	m.active.Add(ctx, -1, name)
	m.duration.Record(ctx, took.Seconds(), name)
	if err != nil {
		m.failures.Add(ctx, 1, name)
	} else {
		m.succeed(ctx, name)
	}
}

func (m *metrics) succeed(ctx context.Context, name metric.MeasurementOption) {
	m.lastSuccess.Record(ctx, float64(time.Now().UnixMilli())/1000, name)
}
