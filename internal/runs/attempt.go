package runs

import "time"

// maxRetryDelay is where a delay stops doubling, unless it began above it.
const maxRetryDelay = time.Hour

// A Policy is a job's settings, as far as the rules need them.
type Policy struct {
	AtLeastFor, FixedDelay time.Duration
	InitialDelay           time.Duration
	Retries                int
	RetryDelay             time.Duration
	// Schedule describes the job's ticks, and Next returns the one after a time.
	// Both are unset for a single start that knows only its own tick.
	Schedule string
	Next     func(time.Time) time.Time
	// CatchUp lets retries go on after the next tick is due.
	CatchUp bool
	// Slots is how many locks the runs of an overlapping job choose from.
	Slots int
}

// retriesAfter returns how many retries the tick will have used once another
// attempt follows this one.
func (run *Run) retriesAfter() int {
	if run.Shutdown {
		return run.Retried
	}
	return run.Retried + 1
}

// retryAt returns when the attempt after an ended one is due, or zero for at once.
func (p *Policy) retryAt(run *Run) Time {
	if run.Shutdown || p.RetryDelay == 0 {
		return 0
	}
	delay := p.RetryDelay
	for n := 0; n < run.Retried && delay < maxRetryDelay; n++ {
		delay = min(2*delay, maxRetryDelay)
	}
	return run.Ended.Add(delay)
}

// GiveUp gives up each tick whose last attempt did not succeed and will have no
// other: it has no retry left, lastTick is a later one, or the next tick is due
// before the retry.
func (r *Record) GiveUp(p *Policy, lastTick, now Time) {
	for i := range r.Runs {
		run := &r.Runs[i]
		if !run.Open || run.Outcome == Running {
			continue
		}
		if p.Retries == 0 || run.retriesAfter() > p.Retries || lastTick > run.Tick ||
			!p.CatchUp && p.Next != nil && max(now, p.retryAt(run)) >= At(p.Next(run.Tick.Time())) {
			run.Open, run.GivenUp = false, true
			run.Unreported |= WasGivenUp
		}
	}
}

// A Verdict says whether an attempt may start.
type Verdict int

// The verdicts.
const (
	Admitted Verdict = iota
	// Done: the tick has succeeded or been given up, or ran without a record.
	Done
	// NotYet: an attempt is in progress, or a retry has yet to come.
	NotYet
	Paused
)

// Admit decides whether run may start, and if so numbers it. lastTick is the
// lock's last tick before the run's claim.
func (r *Record) Admit(p *Policy, run *Run, lastTick, now Time) Verdict {
	if own := r.runOf(run.Owner); own != nil && own.Outcome == Running {
		*run = *own
		return Admitted
	}
	previous := r.scheduled(run.Tick)
	switch {
	case !run.Manual && (previous == nil && run.Tick <= lastTick || previous != nil && !previous.Open):
		return Done
	case r.Pause != nil && !r.Pause.over(now):
		return Paused
	case run.Manual:
	case previous == nil:
		if p.CatchUp && r.latest(func(run *Run) bool { return run.Open }) != nil {
			return NotYet
		}
		run.Attempt = 1
		return Admitted
	case previous.Outcome == Running || now < p.retryAt(previous):
		return NotYet
	default:
		run.Retried, run.Previous = previous.retriesAfter(), previous.Previous
	}
	run.Attempt = 1
	for _, earlier := range r.Runs {
		if earlier.Tick == run.Tick {
			run.Attempt = max(run.Attempt, earlier.Attempt+1)
		}
	}
	return Admitted
}

// SpendIfDoneByHand reports whether a run by hand has succeeded for a tick that
// has just been granted. If so, it notes that the grant will have no run.
func (r *Record) SpendIfDoneByHand(tick Time) bool {
	done := r.latest(func(run *Run) bool { return run.Tick == tick && run.Manual && run.Outcome == Succeeded }) != nil
	if done {
		r.Floor = max(r.Floor, tick)
	}
	return done
}

// Foresee is [Record.Admit] before the claim, on an observed record and the
// job's own lock. A run by hand is admitted although the lock is waiting.
func (r *Record) Foresee(p *Policy, run Run, l Lock, now Time) Verdict {
	if holder, ok := r.unwritten(0, l); ok && !run.Manual && holder.Tick == run.Tick {
		return NotYet
	}
	run.Owner = ""
	switch verdict := r.Admit(p, &run, l.LastTick, now); {
	case verdict != Admitted || !l.Held:
		return verdict
	case r.Paused(l, now):
		return Paused
	case run.Slot != 0 || run.Manual && r.Waiting(l):
		return Admitted
	}
	return NotYet
}

// TakeOver notes that run's owner holds its lock, so that every other run under
// that lock has ended, and so has a pause that had the lock.
func (r *Record) TakeOver(run *Run, now Time) {
	if r.runOf(run.Owner) != nil {
		return // This was done at its start, and any run since is a later one.
	}
	for i := range r.Runs {
		if other := &r.Runs[i]; other.Outcome == Running && other.Slot == run.Slot {
			other.interrupt(now)
		}
	}
	if r.Pause != nil && r.Pause.Holder != "" && run.Slot == 0 {
		r.losePauseLock()
	}
}

// Start records that run is in progress, unless it is recorded. holding says
// whether its lock is still in force; if not, later runs may have come and gone.
func (r *Record) Start(p *Policy, run Run, holding bool) {
	if r.runOf(run.Owner) != nil || !holding && (run.Manual || run.Tick < r.Floor || r.scheduled(run.Tick) != nil) {
		return
	}
	if !r.Exists() {
		r.Format, r.Floor = format, run.Tick
	}
	run.Outcome, run.Open = Running, !run.Manual
	if !holding {
		r.insert(run)
		return
	}
	if !run.Manual {
		r.SetSchedule(p, run.Tick)
		if previous := r.scheduled(run.Tick); previous != nil {
			previous.Open = false
		}
	}
	r.Runs = append(r.Runs, run)
}

// End records how a run ended, and changes no other run but those of the same
// tick whose retries a success ends.
//
// The run may have been found interrupted meanwhile. That stands if its node
// agrees, if another attempt has begun, or if the node thinks that it is still
// holding the lock, which was then taken from it. Otherwise the task had ended
// in time, and only this write is late.
func (r *Record) End(ended Run, holding bool) {
	run := r.runOf(ended.Owner)
	switch {
	case run == nil || run.Outcome == Succeeded || run.Outcome == Failed:
		return
	case run.Outcome == Interrupted && (holding || ended.Outcome == Interrupted || !run.Open && !run.GivenUp && !run.Manual):
		return
	}
	run.Outcome, run.Ended, run.Error, run.Shutdown = ended.Outcome, max(ended.Ended, run.Started), ended.Error, ended.Shutdown
	run.Unreported &^= WasInterrupted
	switch {
	case run.Outcome == Succeeded:
		run.GivenUp, run.Unreported = false, run.Unreported&MayFollowGap
		for i := range r.Runs {
			if same := &r.Runs[i]; same.Tick == run.Tick && same.Outcome != Running {
				same.Open = false
			}
		}
	case run.Outcome == Interrupted && !run.Manual:
		run.Unreported |= WasInterrupted
	}
}

// Succeeded reports whether owner's run is recorded as a success.
func (r *Record) Succeeded(owner string) bool {
	run := r.runOf(owner)
	return run != nil && run.Outcome == Succeeded
}

// Lost records that the release of a run found its lock gone, as after a forced
// unlock. The run was then interrupted, whatever its ending said.
func (r *Record) Lost(owner, errorText string) {
	if run := r.runOf(owner); run != nil && run.Outcome != Interrupted {
		run.interrupt(run.Ended)
		run.Error, run.Open = errorText, !run.GivenUp && r.scheduled(run.Tick) == run
	}
}

// Retry returns the tick that waits for another attempt, or zero, and how long it must still wait.
func (r *Record) Retry(p *Policy, now Time) (tick Time, wait time.Duration) {
	run := r.latest(func(run *Run) bool { return run.Open })
	if run == nil || run.Outcome == Running {
		return 0, 0
	}
	return run.Tick, now.Until(p.retryAt(run))
}
