package runs

import (
	"context"
	"time"
)

// MaxManualLead is how far in the future the tick of a run by hand may be, since
// clocks differ.
const MaxManualLead = 2 * time.Second

// RecorderOf returns the Recorder of a *shedlock.Executor. Package shedlock sets
// it, so that the scheduler can use what is no part of that package's API.
var RecorderOf func(executor any) Recorder

// A Recorder applies the rules to a store. Its errors wrap
// [errors.ErrUnsupported] if the store keeps no run records.
type Recorder interface {
	// Run is Executor.Try for one attempt, which it records.
	Run(ctx context.Context, j *Job, r *Request) (ran bool, err error)
	// Review reads the job's record and locks, and does what has come due: it
	// records and reports interrupted runs and ticks that are given up, puts a
	// pending pause in force, and shortens a fixed delay that has changed. The
	// first review of a job also records its schedule.
	Review(ctx context.Context, j *Job, first bool) (Outlook, error)
	// TakeMissed is [Record.TakeMissed] for a job whose schedule began at the
	// time to, if it is a changed one. The reporter is the owner of the run that
	// follows the gap, or empty.
	TakeMissed(ctx context.Context, j *Job, reporter string, lastTick, to time.Time) (from time.Time, err error)

	// Lease returns how long a dead node keeps the job's lock, AtLeastFor aside.
	Lease(j *Job) time.Duration
	// Available returns an error if the provider cannot keep run records, or the
	// store has lately refused to. It makes no store call; Probe does.
	Available() error
	Probe(ctx context.Context) error
	// AnnounceHandover tells the other nodes that this one is stopping and leaves
	// them retries. Handovers returns a number that changes with each announcement.
	AnnounceHandover(ctx context.Context) error
	Handovers(ctx context.Context) (int64, error)
	// Join puts self in the list of nodes for d, and Nodes reads that list.
	Join(ctx context.Context, self Node, d time.Duration) error
	Nodes(ctx context.Context) (Nodes, error)
	// Prefetch is that of shedlock.Prefetcher for any number of names. It returns
	// nothing for another provider, and nil for a name that could not be read.
	Prefetch(ctx context.Context, names []string) []any
}

// A Job is what a [Recorder] needs to know of one.
type Job struct {
	Policy
	// Name, AtMostFor, KeepAlive and Wait are those of shedlock.Config.
	Name                       string
	AtMostFor, KeepAlive, Wait time.Duration
	// Report makes the reports that a run's Unreported lists.
	Report func(Run)
	// Stopping reports whether the node is shutting down.
	Stopping func() bool
}

// A Request asks for one attempt.
type Request struct {
	Tick time.Time
	// Ticked says that the store keeps the job's ticks. If not, Tick is only recorded.
	Ticked bool
	Manual bool
	// Overdue says that Tick is being caught up on, and may have been run by hand.
	Overdue bool
	Slot    int
	Task    func(context.Context) error
	// Prefetched is what [Recorder.Prefetch] returned for the lock, if anything.
	Prefetched any
	// CheckOrder, if set, is called with the tick before Tick: when Tick is granted and,
	// if the lock is read first, before its claim. If it returns an error, any grant is
	// given back and Run returns that.
	CheckOrder func(previous time.Time) error
	// Started, if set, is called under the lock before Task, with the run's
	// Previous tick. Ended then follows the release; review says that the record
	// has more to be done, or was not written.
	Started func(Run)
	Ended   func(run Run, err error, review bool)
}

// An Outlook is what a node needs to know after a review.
type Outlook struct {
	// Lock is the job's own lock, and Changed that of the [Record].
	Lock    Lock
	Changed Time
	// Begun is that of the Record, as long as the job is known never to have run.
	Begun Time
	// Running says that a recorded run is in progress. Unless its lock is renewed
	// it ends in Expiry, which is zero if unknown.
	Running bool
	Expiry  time.Duration
	// Unwritten says that the lock is all that shows the run which has it. If its
	// node is dead, a claim that lands as the lock runs out leaves no trace of it.
	Unwritten bool
	// Pause is the state of the pause.
	Pause PauseStep
	// RetryTick, if not zero, is due for another attempt in RetryIn.
	RetryTick Time
	RetryIn   time.Duration
	// DelayIn is what is left of a fixed delay that has changed.
	DelayIn time.Duration
	// ReviewIn, if not zero, is when a review will have something else to do.
	ReviewIn time.Duration
}

// Outlook returns the outlook of an observed record.
func (r *Record) Outlook(p *Policy, locks []Lock, now Time) Outlook {
	o := Outlook{Lock: locks[0], Changed: r.Changed}
	if o.Lock.LastTick == 0 && r.Floor == 0 && len(r.Runs) == 0 {
		o.Begun = r.Begun
	}
	for _, l := range locks {
		if l.Marked() && r.Busy(l) && (!o.Running || l.Left < o.Expiry) {
			o.Running, o.Expiry = true, l.Left
		}
	}
	_, unwritten := r.unwritten(0, o.Lock)
	o.Unwritten = unwritten && p.Slots == 0
	o.RetryTick, o.RetryIn = r.Retry(p, now)
	if end := r.DelayEnd(p, now); end != 0 {
		o.DelayIn = now.Until(end)
	}
	if run := r.latest(func(run *Run) bool { return run.Unreported != 0 }); run != nil {
		o.ReviewIn = max(now.Until(run.ReportBy), time.Second)
	}
	return o
}

// Served is the context value, under the key ServedKey{}, that says what a task runs for.
type Served struct {
	Tick    time.Time
	Attempt int
}

// ServedKey is the key of [Served].
type ServedKey struct{}
