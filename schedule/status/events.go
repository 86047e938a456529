package status

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

// maxEvents is how many events are kept for each job.
const maxEvents = 24

// A style is how the page shows a kind of run or event. The symbol serves readers
// who cannot tell the colours apart.
type style struct{ Class, Symbol, Text string }

var (
	running     = &style{"running", "›", "running"}
	succeeded   = &style{"succeeded", "✓", "succeeded"}
	failed      = &style{"failed", "✕", "failed"}
	interrupted = &style{"interrupted", "!", "interrupted"}

	tickDone   = &style{"skipped", "·", "skipped: another node got the tick"}
	held       = &style{"skipped", "–", "skipped: still running, on hold or paused"}
	busy       = &style{"skipped", "–", "skipped: this node was busy"}
	storeError = &style{"store", "?", "the store failed"}
	missed     = &style{"failed", "0", "missed by every node"}
)

// An event is what the page keeps of a [schedule.Event].
type event struct {
	*style
	tick    int64
	elapsed time.Duration
	missed  int
}

// Title describes the event in full.
func (e event) Title() string {
	title := stamp(time.UnixMilli(e.tick)) + ": " + e.Text
	switch e.style {
	case succeeded, failed, interrupted:
		return fmt.Sprintf("%s (%v)", title, rough(e.elapsed))
	case missed:
		return fmt.Sprintf("%s (ticks: %d)", title, e.missed)
	}
	return title
}

// styleOf returns nil for an event that is not shown.
func styleOf(e schedule.Event) *style {
	switch e.Kind {
	case schedule.EventSuccess, schedule.EventFailure:
		return outcomeStyles[e.Outcome]
	case schedule.EventSkip:
		switch {
		case errors.Is(e.Err, shedlock.ErrTickDone):
			return tickDone
		case errors.Is(e.Err, shedlock.ErrHeld):
			return held
		}
		return busy
	case schedule.EventStoreError:
		return storeError
	case schedule.EventMissed:
		return missed
	}
	return nil
}

// An eventLog keeps the latest events of a scheduler's jobs. They show what no
// run record has, such as skips, missed ticks and the runs of local jobs.
type eventLog struct {
	scheduler *schedule.Scheduler

	mu    sync.Mutex
	byJob map[string][]event
	// sweepAt is the number of jobs at which those that were removed are dropped.
	sweepAt int
}

func (l *eventLog) add(e schedule.Event) {
	latest := event{styleOf(e), e.Tick.UnixMilli(), e.Elapsed, e.Missed}
	if latest.style == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.byJob) >= l.sweepAt {
		l.sweep()
	}
	events := l.byJob[e.Job]
	switch n := len(events); {
	case n > 0 && events[n-1] == latest:
		return // A store that fails is asked many times for one tick.
	case n == maxEvents:
		events = slices.Delete(events, 0, 1)
	}
	l.byJob[e.Job] = append(events, latest)
}

func (l *eventLog) sweep() {
	present := make(map[string]bool)
	for _, j := range l.scheduler.Jobs() {
		present[j.Name] = true
	}
	maps.DeleteFunc(l.byJob, func(name string, _ []event) bool { return !present[name] })
	l.sweepAt = 2*len(present) + pageSize
}

// of returns a job's events, oldest first.
func (l *eventLog) of(job string) []event {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.byJob[job])
}
