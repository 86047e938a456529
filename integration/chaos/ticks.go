package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A tickHistory is what became of one tick of a scheduled job.
type tickHistory struct {
	runs []*taskRun
	// pending has the claims that were neither refused nor followed by a task.
	pending map[runID]*claim
	// reports has the kinds of report that some node made of the tick.
	reports map[eventKind]bool
	// recordedAttempt is the first attempt that the store showed as a success, or zero.
	recordedAttempt int
}

func (t *tickHistory) succeeded() bool { return t.reports[succeeded] || t.recordedAttempt > 0 }

func tickText(ms int64) string { return time.UnixMilli(ms).Format(time.TimeOnly) }

type claim struct {
	process *life
	// failedAt is when its sender got a store error, or zero.
	failedAt time.Duration
}

func (j *jobHistory) tick(ms int64) *tickHistory {
	if j.ticks[ms] == nil {
		j.ticks[ms] = &tickHistory{pending: map[runID]*claim{}, reports: map[eventKind]bool{}}
	}
	return j.ticks[ms]
}

func (h *history) addToTicks(j *jobHistory, e event) {
	t := j.tick(e.Tick.UnixMilli())
	switch e.Kind {
	case asked:
		t.pending[e.Run] = &claim{process: h.process(e.Run.PID)}
	case unanswered:
		t.pending[e.Run].failedAt = e.At
	case refused:
		delete(t.pending, e.Run)
	case started:
		delete(t.pending, e.Run)
		t.runs = append(t.runs, h.runs[e.Run])
	case recorded:
		t.recordedAttempt = cmp.Or(t.recordedAttempt, e.Attempt)
	case missed, succeeded, gaveUp:
		for i := range max(1, e.Count) {
			j.tick(e.Tick.Add(time.Duration(i) * j.period).UnixMilli()).reports[e.Kind] = true
		}
	}
}

// mayHaveWon reports whether a claim may have been granted with nobody to act on
// it: its node was killed, or reported a store error that may have been a lost
// reply. A claim that ran out of time while no write could land is not such a one.
func (h *history) mayHaveWon(t *tickHistory) bool {
	for id, c := range t.pending {
		if c.failedAt == 0 && c.process.killed {
			return true
		}
		if c.failedAt != 0 && !slices.ContainsFunc(h.blocks, func(b span) bool { return b.from <= id.Sent && c.failedAt <= b.until }) {
			return true
		}
	}
	return false
}

// openTicks returns a violation for each tick, from a job's first run until due,
// that is not accounted for yet.
func (h *history) openTicks(due time.Time) (open []violation) {
	for _, j := range h.jobs {
		if j.period == 0 || j.noScheduler {
			continue
		}
		if len(j.runs) == 0 {
			open = append(open, violation{spentTick, j.Name + ": it has never run"})
			continue
		}
		step := j.period.Milliseconds()
		first, last := j.runs[0].tick.UnixMilli(), max(slices.Max(slices.Collect(maps.Keys(j.ticks))), due.UnixMilli()/step*step)
		// A tick's winner reports the missed ticks before it, so go backwards.
		noReporter := false
		for ms := last; ms >= first; ms -= step {
			t := j.tick(ms)
			if p, what := h.judgeTick(j, t, noReporter); p != "" && ms <= due.UnixMilli() {
				open = append(open, violation{p, fmt.Sprintf("%s: tick %s %s; runs %v", j.Name, tickText(ms), what, t.runs)})
			}
			if len(t.runs) > 0 {
				noReporter = t.runs[0].oneShot
			}
			// With retries, a lost claim can be followed by a run.
			noReporter = noReporter || h.mayHaveWon(t) && (len(t.runs) == 0 || j.retries > 0)
		}
	}
	return open
}

// judgeTick returns the promise that a tick breaks so far, if any, and how.
// noReporter says that the next tick's winner could not report this one as missed.
func (h *history) judgeTick(j *jobHistory, t *tickHistory, noReporter bool) (promise, string) {
	switch {
	case t.succeeded():
	case j.mustSucceed:
		return ending, "did not succeed"
	case t.reports[gaveUp]:
	case len(t.runs) > 0:
		if j.retries > 0 {
			return ending, "did not succeed and was not given up"
		}
	case t.reports[missed], noReporter:
	case j.retries > 0:
		return ending, "started no task and was not reported"
	case !h.mayHaveWon(t):
		return spentTick, "started no task and was not reported"
	}
	return "", ""
}

// retried counts the ticks of jobs with retries by how they ended.
func (h *history) retried() (atOnce, later, givenUp int) {
	for _, j := range h.jobs {
		for _, t := range j.ticks {
			switch {
			case j.retries == 0:
			case t.succeeded() && len(t.runs) == 1:
				atOnce++
			case t.succeeded():
				later++
			case t.reports[gaveUp]:
				givenUp++
			}
		}
	}
	return atOnce, later, givenUp
}
