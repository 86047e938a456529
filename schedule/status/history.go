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

// timelineLength is how many events are kept for each job.
const timelineLength = 24

// A look is how the page shows a kind of event. The symbol serves readers who
// cannot tell the colours apart.
type look struct{ Class, Symbol, Text string }

var (
	ran      = &look{"ran", "✓", "ran"}
	failed   = &look{"failed", "✕", "failed"}
	lost     = &look{"failed", "✕", "lost its lock"}
	done     = &look{"skipped", "·", "skipped: another node got the tick"}
	held     = &look{"skipped", "–", "skipped: still running, on hold or paused"}
	busy     = &look{"skipped", "–", "skipped: this node was busy"}
	storeErr = &look{"store", "?", "the store failed"}
	missed   = &look{"missed", "!", "missed by every node"}
)

// A mark is one event on a timeline.
type mark struct {
	*look
	tick    int64
	elapsed time.Duration
	missed  int
}

// Title describes the event in full.
func (m mark) Title() string {
	title := stamp(time.UnixMilli(m.tick)) + ": " + m.Text
	switch m.look {
	case ran, failed, lost:
		return fmt.Sprintf("%s (%v)", title, rough(m.elapsed))
	case missed:
		return fmt.Sprintf("%s (ticks: %d)", title, m.missed)
	}
	return title
}

// lookOf returns nil for an event that is not shown.
func lookOf(e schedule.Event) *look {
	switch e.Kind {
	case schedule.EventSuccess:
		return ran
	case schedule.EventFailure:
		if errors.Is(e.Err, shedlock.ErrLost) {
			return lost
		}
		return failed
	case schedule.EventSkip:
		switch {
		case errors.Is(e.Err, shedlock.ErrTickDone):
			return done
		case errors.Is(e.Err, shedlock.ErrHeld):
			return held
		}
		return busy
	case schedule.EventStoreError:
		return storeErr
	case schedule.EventMissed:
		return missed
	}
	return nil
}

// A history keeps the latest events of a scheduler's jobs.
type history struct {
	scheduler *schedule.Scheduler

	mu    sync.Mutex
	marks map[string][]mark
	// sweepAt is the number of timelines at which those of removed jobs are dropped.
	sweepAt int
}

func (h *history) record(e schedule.Event) {
	m := mark{lookOf(e), e.Tick.UnixMilli(), e.Elapsed, e.Missed}
	if m.look == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.marks) >= h.sweepAt {
		h.sweep()
	}
	marks := h.marks[e.Job]
	switch n := len(marks); {
	case n > 0 && marks[n-1] == m:
		return // The retries of one tick make one mark.
	case n == timelineLength:
		marks = slices.Delete(marks, 0, 1)
	}
	h.marks[e.Job] = append(marks, m)
}

func (h *history) sweep() {
	present := make(map[string]bool)
	for _, j := range h.scheduler.Jobs() {
		present[j.Name] = true
	}
	maps.DeleteFunc(h.marks, func(name string, _ []mark) bool { return !present[name] })
	h.sweepAt = 2*len(present) + pageSize
}

func (h *history) of(job string) []mark {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.marks[job])
}
