package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// A promise is one thing that the history must show.
type promise string

const (
	exclusion   promise = "exclusion"
	tickOnce    promise = "tick"
	grantOrder  promise = "order"
	fencing     promise = "fencing"
	atLeast     promise = "hold"
	resumption  promise = "resumption"
	noLeak      promise = "leak"
	spentTick   promise = "spent"
	ending      promise = "ending"
	lastSuccess promise = "success"
	pauseHolds  promise = "pause"
)

// rounding allows for stores that cut their clock to milliseconds.
const rounding = 5 * time.Millisecond

type violation struct {
	promise promise
	detail  string
}

func (h *history) violate(p promise, j *jobHistory, format string, args ...any) {
	h.violations = append(h.violations, violation{p, j.Name + ": " + fmt.Sprintf(format, args...)})
}

// conflict is violate for a run that conflicts with an earlier one. It is only
// counted if the store could not know of the earlier one.
func (h *history) conflict(p promise, j *jobHistory, r *taskRun, how string, earlier *taskRun) {
	if wipe, ok := h.forgotten(earlier); ok && wipe.from < r.start {
		h.traced++
	} else {
		h.violate(p, j, "%v %s %v", r, how, earlier)
	}
}

// forgotten returns the restart that wiped the store after r's grant, if r's
// process did not live to put back what it knew. The other cause that the manual
// admits, a holder that is cut off then, cannot occur: faults come one at a time.
func (h *history) forgotten(r *taskRun) (span, bool) {
	for _, wipe := range h.wipes {
		if r.Sent < wipe.from {
			return wipe, r.process.end != 0 && r.process.end < wipe.until
		}
	}
	return span{}, false
}

// check looks for what only the whole history can show.
func (h *history) check() {
	for _, j := range h.jobs {
		slices.SortFunc(j.runs, func(a, b *taskRun) int { return cmp.Compare(a.start, b.start) })
		h.checkExclusion(j)
		h.checkTicks(j)
		h.checkSuccesses(j)
		h.checkPauses(j)
		h.checkGrantOrder(j)
	}
}

func (h *history) checkExclusion(j *jobHistory) {
	var holder *taskRun
	for _, r := range j.runs {
		if r.lastAlive == 0 {
			continue
		}
		switch {
		case holder == nil:
		case r.start < holder.lastAlive:
			h.conflict(exclusion, j, r, "ran beside", holder)
		case r.start < holder.Sent+j.AtLeastFor-rounding:
			h.conflict(atLeast, j, r, "ran within the hold of", holder)
		}
		if holder == nil || r.lastAlive > holder.lastAlive {
			holder = r
		}
	}
}

// checkTicks wants each tick to start once or, with retries, each of its attempts.
func (h *history) checkTicks(j *jobHistory) {
	seen := map[[2]int64]*taskRun{}
	for _, r := range j.runs {
		key := [2]int64{r.tick.UnixMilli()}
		if j.retries > 0 {
			key[1] = int64(r.attempt)
		}
		if first := seen[key]; first != nil && !r.tick.IsZero() {
			h.conflict(tickOnce, j, r, "ran the tick of", first)
		}
		seen[key] = r
	}
}

// checkSuccesses wants a recorded success to be true, and the end of its tick.
func (h *history) checkSuccesses(j *jobHistory) {
	for ms, t := range j.ticks {
		if t.recordedAttempt == 0 {
			continue
		}
		i := slices.IndexFunc(t.runs, func(r *taskRun) bool { return r.attempt == t.recordedAttempt && r.finished })
		if i < 0 {
			h.violate(lastSuccess, j, "attempt %d of tick %s is recorded as a success, and did not finish", t.recordedAttempt, tickText(ms))
			continue
		}
		for _, r := range t.runs {
			if r.token > t.runs[i].token {
				h.conflict(lastSuccess, j, r, "followed the recorded success of", t.runs[i])
			}
		}
	}
}

func (h *history) checkPauses(j *jobHistory) {
	for _, p := range j.pauses {
		for _, r := range j.runs {
			if p.from < r.Sent && r.start < p.until {
				h.violate(pauseHolds, j, "%v started in the pause from %v to %v", r, p.from, p.until)
			}
		}
	}
}

// A grant is a token and a tick, in Unix milliseconds, or zero if it has none.
type grant struct{ token, tick int64 }

// grantModel is a store in which each grant has a higher token and a later tick
// than any before. Its state is the highest of each.
var grantModel = porcupine.Model{
	Init: func() any { return grant{} },
	Step: func(state, input, _ any) (bool, any) {
		last, g := state.(grant), input.(grant)
		return g.token > last.token && (g.tick == 0 || g.tick > last.tick), grant{g.token, max(g.tick, last.tick)}
	},
}

// checkGrantOrder asks whether the grants, each made at some instant between
// its request and its task's start, fit the model.
func (h *history) checkGrantOrder(j *jobHistory) {
	grants := make([]porcupine.Operation, len(j.runs))
	for i, r := range j.runs {
		g := grant{token: r.token}
		if _, forgotten := h.forgotten(r); !r.tick.IsZero() && j.retries == 0 && !forgotten {
			g.tick = r.tick.UnixMilli()
		}
		grants[i] = porcupine.Operation{Input: g, Call: int64(r.Sent), Return: int64(r.start)}
	}
	if result := porcupine.CheckOperationsTimeout(grantModel, grants, time.Minute); result != porcupine.Ok {
		h.violate(grantOrder, j, "no order of its %d grants has rising tokens and ticks (%s)", len(grants), result)
	}
}

// A drift is the median of some usage in the second and in the last quarter of a run.
type drift struct{ early, late int }

func (h *history) drift(of func(event) int) drift {
	median := func(samples []event) int {
		if len(samples) == 0 {
			return 0
		}
		sorted := slices.SortedFunc(slices.Values(samples), func(a, b event) int { return of(a) - of(b) })
		return of(sorted[len(sorted)/2])
	}
	n := len(h.usage)
	return drift{median(h.usage[n/4 : n/2]), median(h.usage[3*n/4:])}
}

// flat allows a quarter more, as pools fill and empty with the faults.
func (d drift) flat() bool { return d.early > 0 && d.late <= d.early+d.early/4 }
