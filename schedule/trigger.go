package schedule

import (
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock"
)

// maxDuration is the executor's limit, and keeps sums of durations in range.
const maxDuration = 100 * 365 * 24 * time.Hour

// A Trigger is an endless series of ticks, the same on every node; only
// [Disabled] has none. It is safe for concurrent use.
type Trigger interface {
	// Next returns the first tick after t.
	Next(t time.Time) time.Time
	// Latest returns the last tick at or before t.
	Latest(t time.Time) time.Time
	// String describes the series to a reader.
	String() string
}

// FixedRate returns the multiples of period since the Unix epoch, in UTC. The
// period is a whole number of milliseconds. An error wraps [shedlock.ErrConfig].
func FixedRate(period time.Duration) (Trigger, error) {
	r, err := newRate(period)
	return r, invalid(err)
}

type rate time.Duration

func newRate(period time.Duration) (Trigger, error) {
	if period <= 0 || period%time.Millisecond != 0 || period > maxDuration {
		return nil, fmt.Errorf("the period (%v) must be whole milliseconds, from 1ms to 100 years", period)
	}
	return rate(period), nil
}

func (r rate) Next(t time.Time) time.Time { return r.Latest(t).Add(time.Duration(r)) }

func (r rate) Latest(t time.Time) time.Time {
	ms, period := t.UnixMilli(), time.Duration(r).Milliseconds()
	return time.UnixMilli(ms - (ms%period+period)%period).UTC()
}

func (r rate) String() string { return "every " + time.Duration(r).String() }

// count returns how many ticks lie after from and before to, up to limit.
func count(t Trigger, from, to time.Time, limit int) int {
	n := 0
	for tick := t.Next(from); n < limit && tick.Before(to); tick = t.Next(tick) {
		n++
	}
	return n
}

// shortestGap returns the least time between ticks in a sample. The sample is
// always the same, so that a job that is valid today is valid tomorrow.
func shortestGap(t Trigger) time.Duration {
	gap, tick := maxDuration, t.Next(sampleStart)
	for range 64 {
		next := t.Next(tick)
		gap, tick = min(gap, next.Sub(tick)), next
	}
	return gap
}

var sampleStart = time.Date(2001, time.January, 1, 0, 0, 0, 0, time.UTC)

// invalid marks an error, if any, as one of configuration.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return configError{&shedlock.ConfigError{Format: "%v", Args: []any{err}}, err}
}

// A configError lets callers find both a [shedlock.ConfigError] and its cause.
type configError struct {
	*shedlock.ConfigError
	cause error
}

func (e configError) Unwrap() []error { return []error{e.ConfigError, e.cause} }
