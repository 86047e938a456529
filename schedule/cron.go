package schedule

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

const (
	allHours = 1<<24 - 1
	// maxShift is above any change that a zone has made to its offset.
	maxShift = 48 * 60 * 60
)

// Disabled is Spring's cron expression for a job that is switched off.
const Disabled = "-"

// Cron returns the ticks of a cron expression, in zone or in UTC if that is nil.
// An expression that never fires is an error; errors wrap [shedlock.ErrConfig].
//
// Six fields are Spring's dialect: seconds first, with ?, L, L-3, 15W, LW, 5L
// and 5#2, and both day fields must match. Five fields are crontab, where either
// may; see [AmbiguousCronError] for the exception. Both take names, Sunday as 0
// or 7, and macros such as @daily. Seven fields are Quartz's dialect, in which
// Sunday is 1; the year must be *.
//
// A prefix such as "CRON_TZ=Asia/Tokyo" sets the zone. "@every 5m" is a
// [FixedRate]. [Disabled] has no ticks: Next and Latest return the zero time.
//
// When the clocks change, an expression for every hour follows real time. Any
// other fires at the end of the gap if its time is skipped, and the first time
// if its time repeats.
func Cron(expr string, zone *time.Location) (Trigger, error) {
	if strings.TrimSpace(expr) == Disabled {
		return disabled{}, nil
	}
	c, err := newCron(expr, zone)
	return c, invalid(err)
}

type disabled struct{}

func (disabled) Next(time.Time) time.Time   { return time.Time{} }
func (disabled) Latest(time.Time) time.Time { return time.Time{} }
func (disabled) String() string             { return "disabled" }

type cronTrigger struct {
	// spec knows no zone: it is given local times as if they were UTC.
	spec *cron.SpecSchedule
	zone *time.Location
	expr string
}

func newCron(expr string, zone *time.Location) (Trigger, error) {
	t, err := parseExpression(expr, cmp.Or(zone, time.UTC))
	if err != nil {
		return nil, fmt.Errorf("cron expression %.80q: %w", expr, err)
	}
	return t, nil
}

func (c *cronTrigger) String() string { return c.expr + " (" + c.zone.String() + ")" }

func (c *cronTrigger) Next(t time.Time) time.Time { return c.at(c.first(t.Unix() + 1)) }

// Latest searches by halves, as only the forward search knows the zone's rules.
func (c *cronTrigger) Latest(t time.Time) time.Time {
	limit := t.Unix()
	// The answer is at least tick, and below end.
	tick, end := c.first(limit), limit+1
	for back := int64(1); tick > limit; back *= 8 {
		tick = c.first(limit - back)
	}
	for c.first(tick+1) <= limit {
		middle := tick + (end-tick)/2
		if next := c.first(middle); next <= limit {
			tick = next
		} else {
			end = middle
		}
	}
	return c.at(tick)
}

// spacing returns a time that no two ticks are closer than on the local clock.
func (c *cronTrigger) spacing() time.Duration {
	for _, field := range []struct {
		values uint64
		count  int
		unit   time.Duration
	}{{c.spec.Second, 60, time.Second}, {c.spec.Minute, 60, time.Minute}, {c.spec.Hour, 24, time.Hour}} {
		// The first field with two values decides, as all before it are fixed.
		values := field.values & (1<<field.count - 1)
		for apart := 1; apart < field.count; apart++ {
			if values&(values<<apart|values>>(field.count-apart)) != 0 {
				return time.Duration(apart) * field.unit
			}
		}
	}
	return 24 * time.Hour
}

func (c *cronTrigger) at(unix int64) time.Time { return time.Unix(unix, 0).In(c.zone) }

// first returns the first tick at or after from, both in Unix seconds. It goes
// through the spans in which the zone keeps one offset.
func (c *cronTrigger) first(from int64) int64 {
	for {
		start, end := c.at(from).ZoneBounds()
		offset := c.offset(from)
		local := from + offset
		if c.spec.Hour&allHours != allHours && !start.IsZero() {
			change := start.Unix()
			// Where the clock had got to before the change.
			reached := change + c.offset(change-1)
			if from == change && reached < local && c.firstLocal(reached) < local {
				return change
			}
			local = max(local, reached)
		}
		tick := c.firstLocal(local) - offset
		// ZoneBounds gives an end that has passed on the last day of a leap year.
		next := end.Unix()
		if next <= from {
			next = from - from%3600 + 3600
		}
		switch {
		case end.IsZero() || tick < next:
			return tick
		case next-from > maxShift:
			// No change can turn the clock back to before local.
			from = max(next, tick-maxShift)
		default:
			from = next
		}
	}
}

func (c *cronTrigger) offset(unix int64) int64 {
	_, seconds := c.at(unix).Zone()
	return int64(seconds)
}

// firstLocal returns the first matching local time at or after local.
func (c *cronTrigger) firstLocal(local int64) int64 {
	return c.spec.Next(time.Unix(local-1, 0).UTC()).Unix()
}
