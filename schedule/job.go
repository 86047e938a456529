package schedule

import (
	"context"
	"time"
)

// DefaultRetryDelay is the [Job.RetryDelay] of a job that sets none, unless its
// ticks are under 40 seconds apart.
const DefaultRetryDelay = 10 * time.Second

// A Job is a task and when to run it. It needs Name, Task, and one of Cron,
// FixedRate and FixedDelay.
//
// A tick is current until the next one is due. Until then, the scheduler retries
// its claim if the store fails, and waits for capacity under [WithMaxConcurrent].
//
// A store that keeps no ticks ([shedlock.Traits.NoTicks]) needs AtLeastFor with
// Cron and FixedRate. As in Java, only that hold then keeps a second node from
// repeating a tick, so a tick is current for at most half of it.
type Job struct {
	// Name identifies the job, and is the name of its lock.
	Name string
	// Task does the work. Its context ends if the lock is lost, or when the grace
	// period of a shutdown is over. An error or a panic is reported as
	// [EventFailure]; without Retries the tick is not run again.
	Task func(context.Context) error

	// Cron is an expression as [Cron] reads it. A tick that finds the job still
	// running is skipped. With [Disabled] the job runs only by [Scheduler.RunNow].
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

	// Retries is how many times a tick is tried again, on any node, after an attempt
	// that failed or was interrupted, up to 1,000. One that a shutdown cut short
	// uses up no retry. Retries end when the next tick is due, unless CatchUp is
	// set; then they come before later ticks.
	//
	// With Retries a tick runs at least once, or is reported as [EventGivenUp].
	// A task can finish and its node die before that is recorded, so it must be
	// idempotent. Retries need a store that keeps run records, and exclude
	// Overlap, FixedDelay and Local.
	Retries int
	// RetryDelay is the time from the end of an attempt to the first retry. It
	// doubles with each further one, up to an hour. The default is ten seconds or,
	// without CatchUp, a quarter of the time between ticks if that is less.
	RetryDelay time.Duration

	// InitialDelay keeps this node from running the job for this long after the
	// job is added and the scheduler runs.
	InitialDelay time.Duration
	// Jitter makes this node wait a random time of up to this long before each
	// try, so that one node does not always win.
	Jitter time.Duration
	// CatchUp is how many missed ticks to run after an overrun or downtime: the
	// latest ones, oldest first, up to 1,000. Zero skips them, and 1 runs the
	// latest once. A job's ticks count from when the first node started with it,
	// or with its new schedule.
	CatchUp int
	// Overlap, if above 1, is how many runs may be in progress at once across
	// the cluster, up to 100. Each tick still runs at most once. The lock Name
	// then only hands out ticks, and each run holds one of the locks Name#1,
	// Name#2 and so on. It excludes CatchUp and FixedDelay.
	Overlap int
	// Local runs the job on every node, with no lock.
	Local bool
}
