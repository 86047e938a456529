package runs

import (
	"slices"
	"time"
)

const (
	// Forever is the length of the lock of a pause with no end.
	Forever = 100 * 365 * 24 * time.Hour
	// ReleaseTime is how long after a Hold is written the store call that goes
	// with it may still be on its way, and would undo another's change of the lock.
	ReleaseTime = time.Second
)

// A Hold is the time for which the job's lock is kept after its latest run.
type Hold struct {
	// Ended is the end of that run, and Delay the fixed delay that it used.
	Ended Time  `json:"ended,omitzero"`
	Delay int64 `json:"delayMs,omitzero"`
	// Until is the end of AtLeastFor and the delay, whatever a pause adds.
	Until Time `json:"until,omitzero"`
	// Written is when this was written, and Pause the pause that it met, if any.
	Written Time   `json:"written"`
	Pause   string `json:"pause,omitzero"`
}

// Unstable returns how much longer a release may be on its way.
func (h Hold) Unstable(now Time) time.Duration {
	if wait := now.Until(h.Written.Add(ReleaseTime)); wait <= 2*ReleaseTime {
		return wait
	}
	return 0 // The writer's clock is far ahead.
}

// A Pause keeps runs from starting. It is pending until the job's lock is known
// to be kept for it, and until then any node that meets it tries to keep the lock.
type Pause struct {
	// ID is also the owner under which any node takes a free lock for the pause.
	ID     string `json:"id"`
	Reason string `json:"reason,omitzero"`
	Since  Time   `json:"since"`
	// For is its length in milliseconds, or zero for no end. That counts from the
	// end of the run in progress, when Until is set.
	For   int64 `json:"forMs,omitzero"`
	Until Time  `json:"until,omitzero"`
	// Holder is the owner of the lock, once the pause is no longer pending. The
	// pause then ends with that lock, whoever frees it.
	Holder string `json:"holder,omitzero"`
	// Unreleased says that Holder's own release may be yet to land. If the lock
	// ends and nobody has asked for that, the pause is pending again.
	Unreleased bool `json:"unreleased,omitzero"`
	// Ending says that its lock is being freed, and must not be taken for it again.
	Ending bool `json:"ending,omitzero"`
}

func (p *Pause) over(now Time) bool { return p.Until != 0 && now >= p.Until }

func (p *Pause) begin(now Time) {
	switch {
	case p.Until != 0:
	case p.For == 0:
		p.Until = now.Add(Forever)
	default:
		p.Until = now + Time(p.For)
	}
}

// Release notes the hold that follows an ended run of the job's own lock. It
// returns how much longer the holder must keep the lock, for a pause too. The
// delay is the job's fixed delay, unless the task asked for another hold.
func (r *Record) Release(p *Policy, run Run, delay time.Duration, now Time) time.Duration {
	if run.Slot != 0 || len(r.Runs) == 0 || r.Runs[len(r.Runs)-1].Owner != run.Owner {
		return 0
	}
	hold := Hold{Ended: run.Ended, Delay: p.FixedDelay.Milliseconds(), Written: now}
	if run.Manual && p.FixedDelay == 0 {
		// It may have interrupted the hold of a scheduled run, which goes on.
		hold.Ended, hold.Delay, hold.Until = r.Hold.Ended, r.Hold.Delay, r.Hold.Until
	}
	hold.Until = max(hold.Until, run.Started.Add(p.AtLeastFor), run.Ended.Add(delay))
	if r.Pause != nil && r.Pause.over(now) {
		r.Pause = nil
	}
	if r.Pause != nil {
		r.Pause.begin(now)
		hold.Pause = r.Pause.ID
	}
	r.Hold = hold
	return r.HoldFor(now)
}

// HoldFor returns how much longer the job's lock should last with no run under it.
func (r *Record) HoldFor(now Time) time.Duration {
	if r.Pause != nil && !r.Pause.Ending {
		return min(Forever, now.Until(max(r.Hold.Until, r.Pause.Until)))
	}
	return min(Forever, now.Until(r.Hold.Until))
}

// A PauseStep is what a pause needs next.
type PauseStep int

// The steps.
const (
	// NoPause: there is none.
	NoPause PauseStep = iota
	// TakeLock: claim the free lock for [Record.HoldFor], then call [Record.ConfirmPause].
	TakeLock
	// KeepLock: the lock has no task. Make it last for HoldFor, then call ConfirmPause.
	KeepLock
	// AwaitOther: the holder is Java or a plain run, which will not see the pause.
	AwaitOther
	// AwaitEnding: the holder will meet the pause when it writes its ending.
	AwaitEnding
	// InForce: the lock is kept for the pause.
	InForce
	// FreeLock: the lock is kept for a pause that has been ended. Make it last for HoldFor.
	FreeLock
)

// StepPause returns what the pause of an observed record needs next.
func (r *Record) StepPause(l Lock, now Time) PauseStep {
	switch p := r.Pause; {
	case (p == nil || p.Ending) && slices.Contains(r.Unpaused, l.Owner) && r.Paused(l, now):
		r.Pause = nil
		return FreeLock
	case p == nil:
		return NoPause
	case p.Holder != "":
		return InForce
	case r.Busy(l):
		if p.Until = 0; l.Marked() {
			return AwaitEnding
		}
		return AwaitOther
	}
	if r.Pause.begin(now); l.Held {
		return KeepLock
	}
	return TakeLock
}

// ConfirmPause notes that owner's lock was made to last for the pause id, by a
// call that was decided at the time given. It reports whether that is final,
// which it is not if another's release of owner's lock may have landed afterwards.
func (r *Record) ConfirmPause(id, owner string, l Lock, decided Time) bool {
	if r.Overtaken(id) || !l.heldBy(owner) || owner != id && r.Hold.Pause != id && r.Hold.Unstable(decided) > 0 {
		return false
	}
	r.Pause.Holder = owner
	r.Pause.Unreleased = !l.Paused && r.Hold.Pause == "" && r.Hold.Until <= decided
	return true
}

// losePauseLock notes that the lock of a pause in force has ended.
func (r *Record) losePauseLock() {
	if p := r.Pause; p.Unreleased && !p.Ending {
		p.Holder, p.Unreleased = "", false
	} else {
		r.Pause = nil
	}
}

// Overtaken reports whether the pause id has been ended or replaced. Whoever
// has just set the lock's end for it must then set that to [Record.HoldFor].
func (r *Record) Overtaken(id string) bool {
	return r.Pause == nil || r.Pause.ID != id || r.Pause.Ending
}

// Unpause prepares the end of the pause of an observed record. One that has no
// lock yet is dropped. Otherwise it is tied to its lock, so that freeing that
// ends it; after a crash before then, the next review does. If Unpause returns
// a time, it did nothing and must be called again after that.
func (r *Record) Unpause(l Lock, now Time) (wait time.Duration) {
	p := r.Pause
	switch {
	case p == nil:
		return 0
	case !r.Paused(l, now):
		r.Pause = nil
	case p.Holder == "" && !l.Paused && r.Hold.Unstable(now) > 0:
		return r.Hold.Unstable(now)
	default:
		p.Holder, p.Ending = l.Owner, true
	}
	if r.Unpaused = []string{p.ID}; l.Marked() || l.Paused {
		r.Unpaused = append(r.Unpaused, l.Owner)
	}
	return 0
}

// ReplacePause puts another pause, or none, in the place of the pause id.
func (r *Record) ReplacePause(id string, other *Pause) {
	if r.Pause == nil || r.Pause.ID != id {
		return
	}
	if r.Pause = other; other == nil && !slices.Contains(r.Unpaused, id) {
		r.Unpaused = []string{id}
	}
}

// Paused reports whether the lock of an observed record is kept for a pause. One
// that far outlasts its hold is, even if the store has lost the pause's write.
func (r *Record) Paused(l Lock, now Time) bool {
	return l.Paused || r.Waiting(l) && (r.Pause != nil || l.Left > now.Until(r.Hold.Until)+24*time.Hour)
}

// ChangeHold notes that the caller is about to make a waiting lock end at until.
func (r *Record) ChangeHold(until, now Time) {
	r.Hold.Until, r.Hold.Written, r.Hold.Pause = until, now, ""
}

// DelayEnd returns when the next run is due if the job's fixed delay is not the
// one that its last run used, and otherwise zero.
func (r *Record) DelayEnd(p *Policy, now Time) Time {
	if p.FixedDelay == 0 || r.Hold.Delay == 0 || r.Hold.Delay == p.FixedDelay.Milliseconds() {
		return 0
	}
	end := min(r.Hold.Ended, now).Add(p.FixedDelay)
	if n := len(r.Runs); n > 0 {
		end = max(end, r.Runs[n-1].Started.Add(p.AtLeastFor))
	}
	return end
}

// HeldTooLong reports whether the lock waits out a longer fixed delay than the job now has.
func (r *Record) HeldTooLong(p *Policy, l Lock, now Time) bool {
	end := r.DelayEnd(p, now)
	return end != 0 && r.Waiting(l) && !r.Paused(l, now) && r.Hold.Delay > p.FixedDelay.Milliseconds() &&
		l.Left > now.Until(end)+ReleaseTime/2
}
