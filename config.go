package shedlock

import (
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// MaxNameBytes is the longest name that any store is asked to keep. A store's
// own limit may be lower: 64 characters in ShedLock's SQL table.
const MaxNameBytes = 1024

// DefaultKeepAlive is the lease of a lock that sets no length; see [Config].
const DefaultKeepAlive = time.Minute

const (
	defaultCap   = 24 * time.Hour
	minKeepAlive = 10 * time.Millisecond
	maxDuration  = 100 * 365 * 24 * time.Hour
	forever      = time.Duration(math.MaxInt64)
)

// Config describes one acquisition of a lock. Only Name is required.
//
// With neither AtMostFor nor KeepAlive, the lock is kept alive on a one-minute
// lease for up to 24 hours, unless [WithDefaultAtMostFor] says otherwise.
// Durations are rounded up to milliseconds and may not exceed 100 years.
type Config struct {
	// Name identifies the lock: printable Unicode, compared exactly. It has one
	// holder at a time; everyone else skips at once.
	Name string
	// AtMostFor ends the lock this long after it was taken, unless the holder
	// calls [Lock.Extend]. Without KeepAlive it is one write and no renewal, so
	// a dead node keeps the lock that long.
	AtMostFor time.Duration
	// AtLeastFor keeps others out until this long after the lock was taken,
	// even if the task ends or its node dies. The caller does not wait for it.
	AtLeastFor time.Duration
	// KeepAlive is a lease of this length, at least 10 ms, renewed three times
	// in that span while the task runs, so that a dead node frees the lock
	// within it. AtMostFor, if also set, caps the total.
	KeepAlive time.Duration
	// Wait is how long to keep trying for a held lock instead of skipping, and
	// for a store that is down instead of failing. Waiters are not served in order.
	Wait time.Duration
	// Tick is the scheduled time that this run serves, to the millisecond. A
	// tick is granted once, and never after a later one.
	Tick time.Time
}

// Validate returns the error, wrapping [ErrConfig], that [Executor.Run] would
// return for c before it touches the store, or nil.
func (e *Executor) Validate(c Config) error {
	_, err := e.resolve(c)
	return err
}

// resolve checks c and returns it with defaults and rounding applied.
func (e *Executor) resolve(c Config) (Config, error) {
	if err := e.checkName(c.Name); err != nil {
		return c, err
	}
	for i, d := range [...]time.Duration{c.AtMostFor, c.AtLeastFor, c.KeepAlive, c.Wait} {
		if err := checkDuration([...]Field{"AtMostFor", "AtLeastFor", "KeepAlive", "Wait"}[i], d); err != nil {
			return c, invalid("%v (lock %q)", err, c.Name)
		}
	}
	if c.AtMostFor == 0 && c.KeepAlive == 0 {
		if c.AtMostFor = e.defaultAtMostFor; c.AtMostFor == 0 {
			c.KeepAlive, c.AtMostFor = DefaultKeepAlive, max(defaultCap, c.AtLeastFor)
		}
	}
	switch {
	case c.AtMostFor > 0 && c.AtLeastFor > c.AtMostFor:
		return c, invalid("%s (%v) is above %s (%v) for lock %q; lower the first or raise the second",
			Field("AtLeastFor"), c.AtLeastFor, Field("AtMostFor"), c.AtMostFor, c.Name)
	case c.KeepAlive > 0 && c.KeepAlive < minKeepAlive:
		return c, invalid("%s (%v) is too short to renew for lock %q; use at least %v", Field("KeepAlive"), c.KeepAlive, c.Name, minKeepAlive)
	}
	c.AtMostFor, c.AtLeastFor, c.KeepAlive = ceilMilli(c.AtMostFor), ceilMilli(c.AtLeastFor), ceilMilli(c.KeepAlive)
	if c.Tick.IsZero() {
		return c, nil
	}
	if e.traits.NoTicks {
		return c, invalid("this store cannot remember ticks, which lock %q asks for; use %s instead, or another store", c.Name, Field("AtLeastFor"))
	}
	if c.Tick.Unix() <= 0 || c.Tick.Year() > 9999 {
		return c, invalid("%s (%v) of lock %q is not between the years 1970 and 9999", Field("Tick"), c.Tick, c.Name)
	}
	c.Tick = c.Tick.Truncate(time.Millisecond)
	return c, nil
}

// firstTerm is the length of the grant that a resolved Config asks for. It
// covers AtLeastFor, so that the hold survives the holder's death.
func (c *Config) firstTerm() time.Duration {
	if c.KeepAlive == 0 {
		return c.AtMostFor
	}
	return min(max(c.KeepAlive, c.AtLeastFor), c.limit())
}

// limit is the total time that a resolved Config allows.
func (c *Config) limit() time.Duration {
	if c.AtMostFor == 0 {
		return forever
	}
	return c.AtMostFor
}

// checkName also reports a bad option, as every call passes through it.
func (e *Executor) checkName(name string) error {
	switch {
	case e.badOption != nil:
		return e.badOption
	case len(name) > MaxNameBytes:
		return invalid("lock name %.32q... has %d bytes; the limit is %d", name, len(name), MaxNameBytes)
	case strings.TrimSpace(name) == "":
		return invalid("the lock's name is empty; set %s", Field("Name"))
	case !utf8.ValidString(name):
		return invalid("lock name %q is not valid UTF-8", name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return invalid("lock name %q has a control character; remove it", name)
	}
	return nil
}

// checkDuration takes a [Field], or words for a value that is none.
func checkDuration[S ~string](field S, d time.Duration) error {
	switch {
	case d < 0:
		return invalid("%s (%v) is negative", field, d)
	case d > maxDuration:
		return invalid("%s (%v) is above the limit of 100 years", field, d)
	}
	return nil
}

func checkPositive(what string, d time.Duration) error {
	if d == 0 {
		return invalid("%s must be above zero", what)
	}
	return checkDuration(what, d)
}

func ceilMilli(d time.Duration) time.Duration {
	return (d + time.Millisecond - 1) / time.Millisecond * time.Millisecond
}
