package schedule

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/shedlock-go/shedlock"
)

const (
	maxCatchUp = 1000
	maxOverlap = 100
)

// A Job is a task and when to run it. It needs Name, Task, and one of Cron,
// FixedRate and FixedDelay.
//
// A tick is current until the next one is due. While it is, the scheduler
// retries a store that fails and waits for room under [WithMaxConcurrent].
//
// A store that keeps no ticks ([shedlock.Traits.NoTicks]) needs AtLeastFor with
// Cron and FixedRate. As in Java, only that hold then keeps a second node from
// repeating a tick, so a tick is current for at most half of it.
type Job struct {
	// Name identifies the job, and is the name of its lock.
	Name string
	// Task does the work. Its context ends if the lock is lost, or when the grace
	// period of a shutdown is over. An error or a panic is reported as
	// [EventFailure]; the tick is not run again.
	Task func(context.Context) error

	// Cron is an expression as [Cron] reads it. A tick that finds the job still
	// running is passed over.
	Cron string
	// Zone is the time zone of Cron. The default is UTC, since nodes must agree.
	Zone *time.Location
	// FixedRate puts ticks at its multiples since the Unix epoch.
	FixedRate time.Duration
	// FixedDelay starts a run this long after the last one finished on any node,
	// or at once if that is over. It can be late by [shedlock.Traits.Slack].
	FixedDelay time.Duration

	// AtMostFor, AtLeastFor and KeepAlive are those of [shedlock.Config].
	AtMostFor, AtLeastFor, KeepAlive time.Duration

	// InitialDelay keeps this node from running the job for this long after the
	// job is added and the scheduler runs.
	InitialDelay time.Duration
	// Jitter makes this node wait a random time of up to this long before each
	// try, so that one node does not always win.
	Jitter time.Duration
	// CatchUp is how many missed ticks to run after an overrun or downtime: the
	// latest ones, oldest first, up to 1,000. Zero skips them, and 1 runs the
	// latest once. A job that has never run has missed nothing.
	CatchUp int
	// Overlap, if above 1, is how many runs may be in progress at once across
	// the cluster, up to 100. Each tick still runs at most once. The lock Name
	// then only hands out ticks, and each run holds one of the locks Name#1,
	// Name#2 and so on. It excludes CatchUp and FixedDelay.
	Overlap int
	// Local runs the job on every node, with no lock.
	Local bool
}

// A job is a Job with its state on this node.
type job struct {
	Job
	// trigger is nil for a fixed delay.
	trigger Trigger
	// ticked says that the store remembers the job's ticks.
	ticked  bool
	removed chan struct{}

	// These are guarded by Scheduler.mu.

	// index is the place in the queue, or -1.
	index int
	// wake is when to serve tick, and notBefore the end of the initial delay.
	wake, tick, notBefore time.Time
	// serving counts the ticks in hand, and running those whose task has begun.
	serving, running int
	lastRun          time.Time
	lastErr          error
	// lastTick is the latest tick known to have been granted.
	lastTick time.Time

	// These belong to the one step of a serial job that is in progress. failed
	// says that a claim may have been left behind.
	retry  backoff
	failed bool
}

// newJob checks spec and returns it ready to be planned.
func newJob(exec *shedlock.Executor, spec Job) (*job, error) {
	j := &job{Job: spec, index: -1, removed: make(chan struct{})}
	if err := exec.Validate(j.config(time.Time{})); err != nil {
		return nil, err
	}
	for _, check := range []func() error{j.checkFields, j.parseTrigger, j.checkGap} {
		if err := check(); err != nil {
			return nil, invalid(fmt.Errorf("job %q: %w", j.Name, err))
		}
	}
	if j.Local || j.trigger == nil {
		return j, nil
	}
	c := j.config(sampleStart)
	if j.Overlap > 1 {
		c.Name = j.slot(j.Overlap - 1)
	}
	err := exec.Validate(c)
	j.ticked = err == nil
	switch {
	case j.ticked:
	case j.AtLeastFor == 0 || j.Overlap > 1:
		return nil, err
	case j.CatchUp > 0 || j.Jitter >= j.AtLeastFor/2:
		return nil, invalid(fmt.Errorf("job %q: this store cannot remember ticks, so leave out CatchUp and keep Jitter below half of AtLeastFor", j.Name))
	}
	return j, nil
}

func (j *job) checkFields() error {
	switch {
	case j.Task == nil:
		return errors.New("it has no Task")
	case min(j.FixedDelay, j.InitialDelay, j.Jitter) < 0 || max(j.FixedDelay, j.InitialDelay, j.Jitter) > maxDuration:
		return errors.New("FixedDelay, InitialDelay and Jitter must be between zero and 100 years")
	case j.CatchUp < 0 || j.CatchUp > maxCatchUp:
		return fmt.Errorf("CatchUp (%d) must be between 0 and %d", j.CatchUp, maxCatchUp)
	case j.Overlap < 0 || j.Overlap > maxOverlap:
		return fmt.Errorf("Overlap (%d) must be between 0 and %d", j.Overlap, maxOverlap) //nolint:staticcheck // A field's name.
	case j.Overlap > 1 && j.CatchUp > 0:
		return errors.New("CatchUp runs ticks one after another and Overlap side by side; choose one")
	case j.FixedDelay > 0 && (j.Overlap > 1 || j.CatchUp > 0):
		return errors.New("FixedDelay has no ticks to overlap or catch up on; use FixedRate")
	case j.Local && max(j.AtMostFor, j.AtLeastFor, j.KeepAlive) > 0:
		return errors.New("a Local job takes no lock; leave out AtMostFor, AtLeastFor and KeepAlive")
	}
	return nil
}

func (j *job) parseTrigger() (err error) {
	hasCron, hasRate, hasDelay := j.Cron != "", j.FixedRate != 0, j.FixedDelay != 0
	switch {
	case hasCron && !hasRate && !hasDelay:
		j.trigger, err = newCron(j.Cron, j.Zone)
	case hasCron || hasRate == hasDelay:
		err = errors.New("set exactly one of Cron, FixedRate and FixedDelay")
	case j.Zone != nil && j.Zone != time.UTC:
		err = errors.New("a Zone applies to Cron only; leave it out, or use Cron")
	case hasRate:
		j.trigger, err = newRate(j.FixedRate)
	}
	return err
}

// checkGap refuses settings that look as if every tick would run, when some
// would not. A hold that is plainly longer than the gap is taken as meant.
func (j *job) checkGap() error {
	// The spacing settles most cron jobs, for which a sample of ticks is slow.
	if c, ok := j.trigger.(*cronTrigger); j.trigger == nil || ok && j.AtLeastFor+j.Jitter < c.spacing() {
		return nil
	}
	switch gap := shortestGap(j.trigger); {
	case j.Jitter >= gap:
		return fmt.Errorf("a Jitter of %v reaches the next tick, %v later; lower it", j.Jitter, gap)
	case j.AtLeastFor <= gap && j.AtLeastFor+j.Jitter >= gap:
		return fmt.Errorf("AtLeastFor (%v) counts from the start of a run, so it would end just after the next tick, %v later, and block it; use at most %v",
			j.AtLeastFor, gap, (gap-j.Jitter)*9/10)
	}
	return nil
}

func (j *job) config(tick time.Time) shedlock.Config {
	return shedlock.Config{Name: j.Name, AtMostFor: j.AtMostFor, AtLeastFor: j.AtLeastFor, KeepAlive: j.KeepAlive, Tick: tick}
}

// serial reports whether the job's next try depends on how its last one ended.
// Such a job leaves the queue while a try is in progress.
func (j *job) serial() bool { return j.trigger == nil || j.CatchUp > 0 }

// full reports whether this node may start no further run. The caller holds
// Scheduler.mu.
func (j *job) full() bool { return j.running >= max(j.Overlap, 1) }

// slot names the lock for overlapping run i, counted from zero.
func (j *job) slot(i int) string { return j.Name + "#" + strconv.Itoa(i+1) }

// locks names the locks that the job's runs hold.
func (j *job) locks() []string {
	if j.Local {
		return nil
	}
	names := []string{j.Name}
	for i := 0; j.Overlap > 1 && i < j.Overlap; i++ {
		names = append(names, j.slot(i))
	}
	return names
}

func (j *job) jitter() time.Duration { return rand.N(j.Jitter + 1) }

func (j *job) describe() string {
	if j.trigger == nil {
		return j.FixedDelay.String() + " after each run"
	}
	return j.trigger.String()
}
