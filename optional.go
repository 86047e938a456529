package shedlock

import "context"

// A Batcher is a [Provider] that serves many calls in one round trip. The
// [Executor] sends calls that come together in a batch, and a single call
// through the Provider's own method.
//
// The names in a batch are distinct, in no order. Each call is decided as if
// it had come alone, and the result has one entry for each, in the same order;
// the batch as a whole need not be atomic. A method must not keep or change
// the slice that it is given.
//
// If a method returns an error, as it must when its context ends, every call
// of the batch is tried again, alone if the fault may lie with one of them. It
// must leave nothing behind that blocks them, such as a statement that waits
// for a row. An entry's error concerns that call only, and may be [ErrSendAlone].
type Batcher interface {
	// AcquireBatch is [Provider.Acquire] for many claims.
	AcquireBatch(ctx context.Context, cs []Claim) ([]BatchAnswer, error)
	// ExtendBatch is [Provider.Extend] for many locks.
	ExtendBatch(ctx context.Context, es []Extension) ([]error, error)
	// ReleaseBatch is [Provider.Release] for many locks.
	ReleaseBatch(ctx context.Context, rs []Release) ([]error, error)
	// BatchLimits returns the most calls in one batch, and how many round trips
	// of each kind may be in flight before calls queue up. A size below 2 turns
	// batching off.
	BatchLimits() (size, inFlight int)
}

// A BatchAnswer is what [Provider.Acquire] would return for one claim of a batch.
type BatchAnswer struct {
	Answer
	// Err is set if this claim failed.
	Err error
}

// A BatchInspector is a [Batcher] that can also read many locks in one round
// trip. If it returns an error, the names may be read one by one.
type BatchInspector interface {
	// InspectBatch is [Provider.Inspect] for many names.
	InspectBatch(ctx context.Context, names []string) ([]Record, error)
}

// A Prefetcher is a [Provider] whose claim reads a lock and then writes it. A
// scheduler has it read just before a tick, which leaves the tick only the write.
type Prefetcher interface {
	// Prefetch reads locks, and returns for each a value for [Claim.Prefetched] or
	// nil. A call has one name or, on a [Batcher], up to its batch size.
	//
	// The value changes no answer: the claim may write on condition that the lock is
	// still as it was read, and in every other case must read it again.
	Prefetch(ctx context.Context, names []string) ([]any, error)
}

// A RunStore is a [Provider] that can keep a run record beside each lock: a few
// kilobytes of text, which it stores and does not interpret. A run record is as
// durable as a lock and never expires. It is not part of the lock's record: it
// is not listed, needs no lock to exist, and is untouched by Java. A damaged one
// does not affect the lock.
//
// Runs are told apart by the lock's owner, so the provider must report that, also
// for a lock with a tick that has ended. It must answer a repeated claim from any
// process: that is how a pause takes over a hold.
//
// The names in a call are distinct, and the result has one entry for each, in
// the same order. A call has one name or, on a [Batcher], up to its batch size.
// If this store has no room for run records, as when a table is missing, the
// error wraps [errors.ErrUnsupported] and says what to do.
type RunStore interface {
	// ReadRuns returns the latest run records. A name that has none gets
	// version zero and no data.
	ReadRuns(ctx context.Context, names []string) ([]RunRecord, error)
	// SwapRuns stores each record's Data if the stored record still has its
	// Version, and reports which it stored. Version zero creates a record, and
	// empty Data deletes one. The call as a whole need not be atomic.
	SwapRuns(ctx context.Context, records []RunRecord) (swapped []bool, err error)
}

// MaxRunRecordBytes is the most data that a [RunStore] is asked to keep for a name.
const MaxRunRecordBytes = 8000

// A RunRecord is what a [RunStore] keeps for one name.
type RunRecord struct {
	// Name is the lock's name.
	Name string
	// Data is valid UTF-8 without NUL, of at most [MaxRunRecordBytes].
	Data string
	// Version is the provider's choice. It changes with each write, and does not
	// come back after a deletion.
	Version int64
}

// A Pruner is a [Lister] that can delete the records of locks that are no longer used.
type Pruner interface {
	// Prunable reports whether a free lock's record, as listed, may be deleted.
	// One that another program depends on may not.
	Prunable(seen Record) bool
	// Prune deletes each prunable record, with its last tick, unless the lock is
	// live or was acquired since it was listed, and reports which it deleted. A
	// call has one record or, on a [Batcher], up to its batch size.
	Prune(ctx context.Context, seen []Record) (deleted []bool, err error)
}

// A Lister is a [Provider] that can enumerate its locks.
type Lister interface {
	// List calls page with the records whose names start with prefix, Java's
	// too, a bounded number at a time and in any order. It calls page after
	// each round trip, even with no records, since that restarts the time
	// limit. It stops at page's first error and returns it.
	List(ctx context.Context, prefix string, page func([]Record) error) error
}

// An Unlocker is a [Provider] that can free a lock for someone who is not its
// holder.
type Unlocker interface {
	// Unlock frees the lock that [Provider.Inspect] returned as seen, so that
	// its holder can no longer extend or release it. It keeps the last tick
	// unless forgetTick is set. If the lock is live under another owner than
	// seen.Owner, or was taken at another time than seen.Since, it changes nothing
	// and returns [ErrHeld]. A free lock is not an error.
	Unlock(ctx context.Context, seen Record, forgetTick bool) error
}

// A Checker is a [Provider] that can examine its store's configuration.
type Checker interface {
	// Check reports on what is particular to the store; [Executor.Doctor] adds
	// reachability, clock skew and a trial lock. It writes nothing. A check
	// that cannot be made is a finding too.
	Check(ctx context.Context) []Finding
}

// A Finding is the outcome of one health check.
type Finding struct {
	// Check names the subject in a word or two, such as "eviction".
	Check string
	// Severity says how much it matters.
	Severity Severity
	// Detail says what was found.
	Detail string
	// Remedy says what to do; it is empty if all is well.
	Remedy string
}

// Severity grades a [Finding].
type Severity string

// The severities.
const (
	// Healthy needs no action.
	Healthy Severity = "ok"
	// Warning needs attention, but locks work and exclude.
	Warning Severity = "warning"
	// Danger means that locks do not work, or may fail to exclude.
	Danger Severity = "danger"
)
