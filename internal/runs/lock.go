package runs

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const markPrefix = ":t"

// Mark returns the end of the owner value of a holder that records its run.
// The tick is that of its claim, or zero if the claim has none.
func Mark(tick Time) string {
	if tick == 0 {
		return markPrefix
	}
	return markPrefix + strconv.FormatInt(int64(tick), 36)
}

// UnknownOwner returns an owner value for a tick's winner that a store has
// forgotten in a restart.
func UnknownOwner(tick Time) string { return "unknown:0:0" + Mark(tick) }

// LockName names a job's lock, for slot 0, or one that its overlapping runs hold.
func LockName(job string, slot int) string {
	if slot == 0 {
		return job
	}
	return job + "#" + strconv.Itoa(slot)
}

// A Lock is a lock as the store reported it. A slice of them is indexed by slot.
type Lock struct {
	Held bool
	// Paused says that a pause took the lock itself, and did not inherit it from a run.
	Paused          bool
	Owner           string
	Since, LastTick Time
	// Left is zero if unknown.
	Left time.Duration
}

func (l Lock) heldBy(owner string) bool { return l.Held && l.Owner == owner }

// Marked reports whether the lock's owner records its run.
func (l Lock) Marked() bool {
	// An owner is "host:pid:id" before its mark, and an id may start like one.
	parts := strings.Split(l.Owner, ":")
	return len(parts) == 4 && strings.HasPrefix(":"+parts[3], markPrefix)
}

// MarksLastTick reports whether the lock's owner claimed its last tick, and records that run.
func (l Lock) MarksLastTick() bool { return l.Marked() && strings.HasSuffix(l.Owner, Mark(l.LastTick)) }

// Locks returns how many locks, from slot 0, the record's rules need to see.
func (r *Record) Locks() int {
	slots := r.Slots
	for _, run := range r.Runs {
		if run.Outcome == Running {
			slots = max(slots, run.Slot)
		}
	}
	return 1 + slots
}

// Observe brings the record up to date with its locks, which were read after
// it. It reports whether it found a run interrupted.
func (r *Record) Observe(locks []Lock, now Time) (found bool) {
	if !r.Exists() {
		// The record may have been lost, so a tick with no run in it proves nothing.
		r.Format, r.Floor = format, locks[0].LastTick
	}
	for slot, l := range locks {
		if run, ok := r.unwritten(slot, l); ok && !l.Held {
			if slot == 0 {
				run.Unreported = MayFollowGap
			}
			r.insert(run)
		}
	}
	for i := range r.Runs {
		if run := &r.Runs[i]; run.Outcome == Running && !locks[run.Slot].heldBy(run.Owner) {
			run.interrupt(now)
			found = true
		}
	}
	if !locks[0].Held && r.Hold.Until > now && r.Hold.Unstable(now) == 0 {
		r.Hold.Until = 0 // It was unlocked.
	}
	if p := r.Pause; p != nil && p.over(now) {
		r.Pause = nil
	} else if p != nil && p.Holder != "" && !locks[0].heldBy(p.Holder) {
		r.losePauseLock()
	}
	return found
}

// unwritten returns the run of a holder that has claimed a tick and written
// nothing. A claim that was abandoned is none: its tick was put back.
func (r *Record) unwritten(slot int, l Lock) (Run, bool) {
	if l.LastTick <= r.Floor || !l.MarksLastTick() || r.scheduled(l.LastTick) != nil {
		return Run{}, false
	}
	run := Run{
		Tick: l.LastTick, Attempt: 1, Owner: l.Owner, Slot: slot,
		Started: max(l.Since, l.LastTick), Outcome: Running, Open: true,
	}
	if before := r.latest(func(r *Run) bool { return !r.Manual && r.Tick < run.Tick }); before != nil {
		run.Previous = before.Tick
	}
	return run, true
}

// insert adds a run in the order of the starts.
func (r *Record) insert(run Run) {
	i := len(r.Runs)
	for i > 0 && r.Runs[i-1].Started > run.Started {
		i--
	}
	r.Runs = slices.Insert(r.Runs, i, run)
}

func (run *Run) interrupt(now Time) {
	run.Outcome, run.Ended = Interrupted, max(now, run.Started)
	run.Error = "its lock ended before it did; its node died or was cut off"
	if run.Owner == UnknownOwner(run.Tick) {
		run.Error = "the store forgot it in a restart, and its node has not told how it ended"
	}
	if !run.Manual {
		run.Unreported |= WasInterrupted
	}
}

// History returns the runs of an observed record, newest first, with those in
// progress that have not been written yet.
func (r *Record) History(locks []Lock) []Run {
	history := slices.Clone(r.Runs)
	for slot, l := range locks {
		if run, ok := r.unwritten(slot, l); ok {
			history = append(history, run)
		}
	}
	slices.Reverse(history)
	return history
}

// Waiting reports whether the lock is live although its run has ended, as
// during AtLeastFor or a fixed delay.
func (r *Record) Waiting(l Lock) bool {
	run := r.runOf(l.Owner)
	return l.Held && run != nil && run.Outcome != Running
}

// Busy reports whether a task may be running under the lock.
func (r *Record) Busy(l Lock) bool { return l.Held && !l.Paused && !r.Waiting(l) }

// Unused reports whether a free lock is known to have had no use since the time
// given, and no pause waits for it.
func (r *Record) Unused(l Lock, since Time) bool {
	used := max(l.Since, l.LastTick, r.Hold.Until)
	for _, run := range r.Runs {
		used = max(used, run.Started, run.Ended)
	}
	if p := r.Pause; p != nil {
		if p.Holder == "" && !p.over(since) {
			return false
		}
		used = max(used, p.Since)
	}
	return used != 0 && used < since
}
