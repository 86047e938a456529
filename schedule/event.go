package schedule

import (
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/runs"
)

// ErrBusy is why a node skips a tick that it could not get to while the tick
// was current, as when it is at the limit of [WithMaxConcurrent]. Another node
// may have run the tick.
var ErrBusy = errors.New("schedule: this node did not get to the tick in time")

// An EventKind says what happened to a job.
type EventKind string

// The kinds of event.
const (
	// EventStart precedes a run on this node.
	EventStart EventKind = "start"
	// EventRetry precedes the EventStart of a tick's second or later attempt.
	EventRetry EventKind = "retry"
	// EventSuccess follows a run that ended well, after its lock is released.
	EventSuccess EventKind = "success"
	// EventFailure follows any other run on this node. Err is the task's error or
	// its panic. It wraps [shedlock.ErrLost] if the lock ended first, and
	// [shedlock.ErrInterrupted] if a shutdown cut the run short.
	EventFailure EventKind = "failure"
	// EventInterrupted reports a scheduled run that did not get to finish, on any
	// node, also one that died. One node reports it; see EventGivenUp.
	EventInterrupted EventKind = "interrupted"
	// EventGivenUp reports a tick whose last attempt failed or was interrupted,
	// also if the job has no retries. Err has the recorded text of that attempt's
	// error. One node reports it. If that node dies before it has noted in the
	// store that it did, another reports it again.
	EventGivenUp EventKind = "given up"
	// EventSkip says that this node leaves a tick alone. Err wraps
	// [shedlock.ErrTickDone] if another node got it, [shedlock.ErrHeld] if the
	// job is still running, on hold or paused, or is [ErrBusy].
	EventSkip EventKind = "skip"
	// EventStoreError follows each try that the store failed. Err is a
	// [*shedlock.StoreError], or wraps [shedlock.ErrConfig] if the store cannot
	// take the job, as when its name is too long; the job then rests for an hour.
	EventStoreError EventKind = "store error"
	// EventMissed reports ticks that no node ran or will run, whatever the cause.
	// One node reports them: the next one to start, or to win a tick. Tick is the first.
	EventMissed EventKind = "missed"
)

// An Event is one step in the life of a job, as this node sees it.
type Event struct {
	// Kind says what happened.
	Kind EventKind
	// Job is the job's name.
	Job string
	// Local is that of the [Job]. The executor's observers do not hear of such a job.
	Local bool
	// Tick is the scheduled time; for a fixed delay, the time of the try.
	Tick time.Time
	// Attempt, Owner, Outcome and Manual are those of [shedlock.Run], for the kinds
	// that concern a run. A local job has no Owner.
	Attempt int
	Owner   string
	Outcome shedlock.Outcome
	Manual  bool
	// Elapsed, for EventSuccess and EventFailure, is how long the task took.
	Elapsed time.Duration
	// Missed, for EventMissed, is the number of ticks; the count stops at 10,000.
	Missed int
	// Err is set for the kinds that say so.
	Err error
}

// Observe makes the scheduler call f with every later [Event]. It is called
// concurrently and on the job's path, so it must not block. A panic in it is
// logged and goes no further.
func (s *Scheduler) Observe(f func(Event)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	observers := append(slices.Clone(*s.observers.Load()), f)
	s.observers.Store(&observers)
}

// emit logs e and passes it to the observers. The caller must not hold s.mu.
func (s *Scheduler) emit(c *settings, e Event) {
	e.Job, e.Local = c.Name, c.Local
	level := slog.LevelDebug
	switch {
	case e.Kind == EventGivenUp && c.Retries == 0 && e.Outcome == shedlock.Failed:
		// The failure said it all.
	case e.Kind == EventFailure, e.Kind == EventGivenUp, e.Kind == EventStoreError && errors.Is(e.Err, shedlock.ErrConfig):
		level = slog.LevelError
	case e.Kind == EventMissed, e.Kind == EventInterrupted, e.Kind == EventStoreError && !claimFailed(e.Err):
		level = slog.LevelWarn
	case e.Kind == EventRetry, e.Kind == EventSkip && !c.serial() && !errors.Is(e.Err, shedlock.ErrTickDone):
		level = slog.LevelInfo
	}
	if s.log.enabled(level) {
		s.log.write(level, "schedule: "+string(e.Kind), e.attrs()...)
	}
	for _, f := range *s.observers.Load() {
		s.notify(f, e)
	}
}

// claimFailed reports whether err is one that the executor has logged.
func claimFailed(err error) bool {
	failure, ok := errors.AsType[*shedlock.StoreError](err)
	return ok && failure.Op == "acquire"
}

func (s *Scheduler) notify(f func(Event), e Event) {
	defer func() {
		if p := recover(); p != nil {
			s.log.write(slog.LevelError, "schedule: observer panicked", slog.String("job", e.Job), slog.Any("event", e.Kind), slog.Any("panic", p))
		}
	}()
	f(e)
}

func (e *Event) attrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("job", e.Job), slog.Time("tick", e.Tick)}
	if e.Attempt > 1 {
		attrs = append(attrs, slog.Int("attempt", e.Attempt))
	}
	switch e.Kind {
	case EventInterrupted, EventGivenUp:
		attrs = append(attrs, slog.String("owner", e.Owner))
	case EventSuccess, EventFailure:
		attrs = append(attrs, slog.Duration("elapsed", e.Elapsed))
	case EventMissed:
		attrs = append(attrs, slog.Int("ticks", e.Missed))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.Any("error", e.Err))
	}
	return attrs
}

// runEvent returns an event about a run.
func (c *settings) runEvent(kind EventKind, run runs.Run, err error) Event {
	return Event{
		Kind: kind, Tick: c.inZone(run.Tick.Time()), Attempt: run.Attempt, Owner: run.Owner,
		Outcome: shedlock.Outcome(run.Outcome), Manual: run.Manual, Err: err,
	}
}

// report makes the reports about a run that this node has taken on for the cluster.
func (s *Scheduler) report(c *settings, run runs.Run) {
	if run.Unreported&runs.MayFollowGap != 0 && c.ticked {
		s.reportGap(c, run.Owner, run.Previous.Time(), run.Tick.Time())
	}
	err := &recordedError{run.Error, run.Outcome == runs.Interrupted}
	if run.Unreported&runs.WasInterrupted != 0 {
		s.emit(c, c.runEvent(EventInterrupted, run, err))
	}
	if run.Unreported&runs.WasGivenUp != 0 {
		s.emit(c, c.runEvent(EventGivenUp, run, err))
	}
}

// A recordedError is a run's error as the store remembers it.
type recordedError struct {
	text        string
	interrupted bool
}

func (e *recordedError) Error() string { return e.text }

func (e *recordedError) Is(target error) bool {
	return e.interrupted && target == shedlock.ErrInterrupted
}
