package schedule

import (
	"cmp"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/runs"
)

const maxCatchUp = 1000

// settings are a [Job] that has been checked.
type settings struct {
	Job
	// trigger is nil for a fixed delay and for a job that is disabled.
	trigger  Trigger
	disabled bool
	// ticked says that the store remembers the job's ticks.
	ticked bool
	// lease is how long a dead node keeps the job's lock.
	lease  time.Duration
	record runs.Job
}

// The names of settings in errors; see [shedlock.ConfigError].
const (
	fieldAtLeastFor   shedlock.Field = "AtLeastFor"
	fieldAtMostFor    shedlock.Field = "AtMostFor"
	fieldCatchUp      shedlock.Field = "CatchUp"
	fieldCron         shedlock.Field = "Cron"
	fieldFixedDelay   shedlock.Field = "FixedDelay"
	fieldFixedRate    shedlock.Field = "FixedRate"
	fieldInitialDelay shedlock.Field = "InitialDelay"
	fieldJitter       shedlock.Field = "Jitter"
	fieldKeepAlive    shedlock.Field = "KeepAlive"
	fieldLocal        shedlock.Field = "Local"
	fieldOverlap      shedlock.Field = "Overlap"
	fieldRetries      shedlock.Field = "Retries"
	fieldRetryDelay   shedlock.Field = "RetryDelay"
	fieldTask         shedlock.Field = "Task"
	fieldZone         shedlock.Field = "Zone"
)

func badField(format string, args ...any) error {
	return &shedlock.ConfigError{Format: format, Args: args}
}

func badJob(name string, cause error) error {
	return configError{&shedlock.ConfigError{Format: "job %q: %v", Args: []any{name, cause}}, cause}
}

func needsRecords(cause error) error {
	return badField("%s need a store that keeps run records: %v", fieldRetries, cause)
}

func (s *Scheduler) newSettings(spec Job) (*settings, error) {
	c := &settings{Job: spec}
	if err := s.exec.Validate(c.config(time.Time{})); err != nil {
		return nil, err
	}
	for _, check := range []func() error{c.checkRanges, c.checkCombination, c.parseTrigger, c.checkGap} {
		if err := check(); err != nil {
			return nil, badJob(c.Name, err)
		}
	}
	if err := s.recorder.Available(); err != nil && c.Retries > 0 {
		return nil, badJob(c.Name, needsRecords(err))
	}
	if err := c.checkTicks(s.exec); err != nil {
		return nil, err
	}
	c.record = runs.Job{
		Name: c.Name, AtMostFor: c.AtMostFor, KeepAlive: c.KeepAlive,
		AtLeastFor: c.AtLeastFor, FixedDelay: c.FixedDelay, Schedule: c.describe(), CatchUp: c.CatchUp > 0,
		Retries: c.Retries, RetryDelay: c.retryDelay(), Slots: c.slots(), InitialDelay: c.InitialDelay,
		Report:   func(run runs.Run) { s.report(c, run) },
		Stopping: func() bool { return s.live.Err() != nil },
	}
	if c.trigger != nil {
		c.record.Next = c.trigger.Next
	}
	c.lease = s.recorder.Lease(&c.record)
	return c, nil
}

func (c *settings) checkRanges() error {
	durations := []time.Duration{c.FixedDelay, c.InitialDelay, c.Jitter, c.RetryDelay}
	for i, field := range []shedlock.Field{fieldFixedDelay, fieldInitialDelay, fieldJitter, fieldRetryDelay} {
		if d := durations[i]; d < 0 || d > maxDuration {
			return badField("%s (%v) must be between zero and 100 years", field, d)
		}
	}
	counts, limits := []int{c.CatchUp, c.Overlap, c.Retries}, []int{maxCatchUp, runs.MaxSlots, shedlock.MaxRetries}
	for i, field := range []shedlock.Field{fieldCatchUp, fieldOverlap, fieldRetries} {
		if n := counts[i]; n < 0 || n > limits[i] {
			return badField("%s (%d) must be between 0 and %d", field, n, limits[i])
		}
	}
	return nil
}

func (c *settings) checkCombination() error {
	switch {
	case runs.Reserved(c.Name):
		return badField("the name is reserved; choose another")
	case c.Task == nil:
		return badField("it has no %s", fieldTask)
	case c.Overlap > 1 && c.CatchUp > 0:
		return badField("%s runs ticks one after another and %s side by side; choose one", fieldCatchUp, fieldOverlap)
	case c.FixedDelay > 0 && (c.Overlap > 1 || c.CatchUp > 0):
		return badField("%s has no ticks to overlap or catch up on; use %s", fieldFixedDelay, fieldFixedRate)
	case c.Local && max(c.AtMostFor, c.AtLeastFor, c.KeepAlive) > 0:
		return badField("a %s job takes no lock; leave out %s, %s and %s", fieldLocal, fieldAtMostFor, fieldAtLeastFor, fieldKeepAlive)
	case c.Retries == 0:
	case c.FixedDelay > 0:
		return badField("%s has no ticks to retry, and runs again after its delay; leave out %s, or use %s", fieldFixedDelay, fieldRetries, fieldFixedRate)
	case c.Overlap > 1:
		return badField("%s run a tick's attempts one after another and %s runs ticks side by side; choose one", fieldRetries, fieldOverlap)
	case c.Local:
		return badField("a %s job has no record in the store to retry from; leave out %s", fieldLocal, fieldRetries)
	}
	return nil
}

func (c *settings) parseTrigger() (err error) {
	hasCron, hasRate, hasDelay := c.Cron != "", c.FixedRate != 0, c.FixedDelay != 0
	switch {
	case hasCron && !hasRate && !hasDelay:
		if c.disabled = strings.TrimSpace(c.Cron) == Disabled; !c.disabled {
			c.trigger, err = newCron(c.Cron, c.Zone)
		}
	case hasCron || hasRate == hasDelay:
		err = badField("set exactly one of %s, %s and %s", fieldCron, fieldFixedRate, fieldFixedDelay)
	case c.Zone != nil && c.Zone != time.UTC:
		err = badField("a %s applies to %s only; leave it out, or use %[2]s", fieldZone, fieldCron)
	case hasRate:
		c.trigger, err = newRate(c.FixedRate)
	}
	return err
}

// checkGap refuses settings that look as if every tick would run, when some
// would not. A hold that is plainly longer than the gap is taken as meant.
func (c *settings) checkGap() error {
	// The spacing decides for most cron jobs, for which a sample of ticks is slow.
	if cron, ok := c.trigger.(*cronTrigger); c.trigger == nil || ok && c.AtLeastFor+c.Jitter < cron.spacing() {
		return nil
	}
	switch gap := shortestGap(c.trigger); {
	case c.Jitter >= gap:
		return badField("a %s of %v reaches the next tick, %v later; lower it", fieldJitter, c.Jitter, gap)
	case c.AtLeastFor <= gap && c.AtLeastFor+c.Jitter >= gap:
		return badField("%s (%v) counts from the start of a run, so it would end just after the next tick, %v later, and block it; use at most %v",
			fieldAtLeastFor, c.AtLeastFor, gap, (gap-c.Jitter)*9/10)
	}
	return nil
}

// checkTicks sets c.ticked, and refuses what a store without ticks cannot do.
func (c *settings) checkTicks(exec *shedlock.Executor) error {
	if c.Local || c.FixedDelay > 0 {
		return nil
	}
	longest := c.config(sampleStart)
	longest.Name = runs.LockName(c.Name, c.slots())
	err := exec.Validate(longest)
	switch c.ticked = err == nil; {
	case c.ticked || c.disabled && c.Overlap <= 1:
	case c.AtLeastFor == 0 || c.Overlap > 1:
		return err
	case c.CatchUp > 0 || c.Retries > 0 || c.Jitter >= c.AtLeastFor/2:
		return badJob(c.Name, badField("this store cannot remember ticks, so leave out %s and %s, and keep %s below half of %s",
			fieldCatchUp, fieldRetries, fieldJitter, fieldAtLeastFor))
	}
	return nil
}

func (c *settings) config(tick time.Time) shedlock.Config {
	return shedlock.Config{Name: c.Name, AtMostFor: c.AtMostFor, AtLeastFor: c.AtLeastFor, KeepAlive: c.KeepAlive, Tick: tick}
}

// timing is the part of the settings whose change makes a job be planned anew.
type timing struct {
	schedule                  string
	local                     bool
	catchUp, overlap, retries int
	retryDelay                time.Duration
}

func (c *settings) timing() timing {
	return timing{c.record.Schedule, c.Local, c.CatchUp, c.Overlap, c.Retries, c.RetryDelay}
}

// serial reports whether the job's next try depends on how its last one ended.
// Such a job leaves the queue while a try is in progress.
func (c *settings) serial() bool { return c.FixedDelay > 0 || c.CatchUp > 0 }

// slots returns how many locks the job's overlapping runs choose from.
func (c *settings) slots() int {
	if c.Local || c.Overlap <= 1 {
		return 0
	}
	return c.Overlap
}

// names returns the job's name, and those of the locks of its overlapping runs.
func (c *settings) names() []string {
	names := make([]string, 1+c.slots())
	for slot := range names {
		names[slot] = runs.LockName(c.Name, slot)
	}
	return names
}

// locks names the locks that the job's runs hold.
func (c *settings) locks() []string {
	if c.Local {
		return nil
	}
	return c.names()
}

// retryDelay leaves room for retries by default, as they end at the next tick.
func (c *settings) retryDelay() time.Duration {
	if c.RetryDelay > 0 || c.Retries == 0 || c.CatchUp > 0 || c.trigger == nil {
		return cmp.Or(c.RetryDelay, DefaultRetryDelay)
	}
	gap := c.FixedRate
	if cron, ok := c.trigger.(*cronTrigger); ok {
		gap = cron.spacing()
	}
	return min(DefaultRetryDelay, gap/4)
}

func (c *settings) jitter() time.Duration { return rand.N(c.Jitter + 1) }

func (c *settings) describe() string {
	switch {
	case c.disabled:
		return disabled{}.String()
	case c.trigger == nil:
		return c.FixedDelay.String() + " after each run"
	}
	return c.trigger.String()
}

// inZone returns t in the time zone of the job's ticks.
func (c *settings) inZone(t time.Time) time.Time {
	if cron, ok := c.trigger.(*cronTrigger); ok {
		return t.In(cron.zone)
	}
	return t.In(cmp.Or(c.Zone, time.UTC))
}
