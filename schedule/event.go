package schedule

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock"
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
	// EventSuccess follows a run that ended well, after its lock is released.
	EventSuccess EventKind = "success"
	// EventFailure follows any other run. Err is the task's error or its panic,
	// and wraps [shedlock.ErrLost] if the lock ended first.
	EventFailure EventKind = "failure"
	// EventSkip says that this node leaves a tick alone. Err wraps
	// [shedlock.ErrTickDone] if another node got it, [shedlock.ErrHeld] if the
	// job is still running, on hold or paused, or is [ErrBusy].
	EventSkip EventKind = "skip"
	// EventStoreError follows each try that the store failed. Err is a
	// [*shedlock.StoreError].
	EventStoreError EventKind = "store error"
	// EventMissed reports ticks that no node ran or will run, whatever the cause.
	// One node reports them: the one that wins the next tick. Tick is the first.
	EventMissed EventKind = "missed"
)

// An Event is one step in the life of a job on this node.
type Event struct {
	// Kind says what happened.
	Kind EventKind
	// Job is the job's name.
	Job string
	// Local is that of the [Job]. The executor's observers do not hear of such a job.
	Local bool
	// Tick is the scheduled time; for a fixed delay, the time of the try.
	Tick time.Time
	// Elapsed, for EventSuccess and EventFailure, is how long the task took.
	Elapsed time.Duration
	// Missed, for EventMissed, is the number of ticks; the count stops at 10,000.
	Missed int
	// Err is set for the kinds that say so.
	Err error
}

const maxMissed = 10_000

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
func (s *Scheduler) emit(j *job, e Event) {
	e.Job, e.Local = j.Name, j.Local
	level := slog.LevelDebug
	switch {
	case e.Kind == EventFailure:
		level = slog.LevelError
	case e.Kind == EventMissed:
		level = slog.LevelWarn
	case e.Kind == EventSkip && !j.serial() && !errors.Is(e.Err, shedlock.ErrTickDone):
		level = slog.LevelInfo
	}
	if ctx, log := context.Background(), s.logger(); log.Enabled(ctx, level) {
		log.LogAttrs(ctx, level, "schedule: "+string(e.Kind), e.attrs()...)
	}
	for _, f := range *s.observers.Load() {
		s.notify(f, e)
	}
}

func (s *Scheduler) notify(f func(Event), e Event) {
	defer func() {
		if p := recover(); p != nil {
			s.logger().Error("schedule: observer panicked", "job", e.Job, "event", e.Kind, "panic", p)
		}
	}()
	f(e)
}

func (e *Event) attrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("job", e.Job), slog.Time("tick", e.Tick)}
	switch e.Kind {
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

// reportGap reports the ticks between one that was granted and the one before.
func (s *Scheduler) reportGap(j *job, previous, tick time.Time) {
	if previous.IsZero() {
		return
	}
	if n := count(j.trigger, previous, tick, maxMissed); n > 0 {
		s.emit(j, Event{Kind: EventMissed, Tick: j.trigger.Next(previous), Missed: n})
	}
}
