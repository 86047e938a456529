package schedule

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
)

// A job is the state of a [Job] on this node. It outlives a change of the settings.
type job struct {
	// removed is closed when the job is.
	removed chan struct{}

	// Scheduler.mu guards these.

	// settings is replaced, never changed. Work in progress keeps those it began with.
	settings *settings
	// index is the place in the queue, or -1.
	index int
	// wake is when to serve tick, and notBefore when this node takes up the schedule.
	wake, tick, notBefore time.Time
	// group and prepared are for the tick that the job is queued for.
	group    *group
	prepared preparation
	// prefetched is for the claim that follows its dispatch.
	prefetched any
	// restUntil is when to try again with a store that cannot take the job.
	restUntil time.Time
	// serving counts the ticks that are being claimed or run, and running those
	// whose task has begun.
	serving, running int
	lastRun          time.Time
	lastErr          error
	// lastTick is the latest tick that is known not to be owed.
	lastTick time.Time
	// othersTick is the latest tick that this node saw granted to another, which
	// may yet give it back.
	othersTick time.Time
	// stepping says that a step of a serial job is in progress, and blocked that
	// the last one found the lock held.
	stepping, blocked bool
	watch             watch

	// These belong to the step in progress. longHold says that the lock was last
	// found held for longer than this node's settings account for, and ownTick is
	// the latest tick that this node ran.
	backoff  retry.Backoff
	longHold bool
	ownTick  time.Time
}

// full reports whether this node may start no further run. The caller holds
// Scheduler.mu.
func (j *job) full() bool { return j.running >= max(j.settings.Overlap, 1) }

// Add registers a job, before or while the scheduler runs. It does not touch
// the store. An error wraps [shedlock.ErrConfig].
func (s *Scheduler) Add(spec Job) error {
	c, err := s.newSettings(spec)
	if err = cmp.Or(s.badOption, err); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.names.take(c); err != nil {
		return err
	}
	s.add(c, s.clock.now())
	return nil
}

// Remove drops a job from this node and reports whether it was there. A run
// that is in progress, or whose claim is with the store, goes on to its end.
func (s *Scheduler) Remove(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[name]
	if j == nil {
		return false
	}
	for _, name := range j.settings.names() {
		delete(s.names, name)
	}
	s.remove(j)
	return true
}

// Replace makes jobs the scheduler's jobs, in one step. A job whose name was
// there goes on: its run in progress ends under the old settings, no tick is lost
// or repeated, and its InitialDelay does not begin again. If any job is bad,
// nothing changes; the error names it and wraps [shedlock.ErrConfig].
func (s *Scheduler) Replace(jobs []Job) error {
	if s.badOption != nil {
		return s.badOption
	}
	list, names := make([]*settings, len(jobs)), make(nameOwners, len(jobs))
	for i, spec := range jobs {
		c, err := s.newSettings(spec)
		if err == nil {
			err = names.take(c)
		}
		if err != nil {
			return err
		}
		list[i] = c
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names = names
	for name, j := range s.jobs {
		if names[name] != name {
			s.remove(j)
		}
	}
	now := s.clock.now()
	for _, c := range list {
		if j := s.jobs[c.Name]; j != nil {
			s.change(j, c, now)
		} else {
			s.add(c, now)
		}
	}
	return nil
}

// add, remove and change are called with s.mu held.
func (s *Scheduler) add(c *settings, now time.Time) {
	j := &job{settings: c, index: -1, removed: make(chan struct{}), backoff: newBackoff()}
	s.jobs[c.Name] = j
	s.begin(j, now.Add(c.InitialDelay))
}

func (s *Scheduler) remove(j *job) {
	delete(s.jobs, j.settings.Name)
	s.dequeue(j)
	s.unwatch(j)
	close(j.removed)
}

func (s *Scheduler) change(j *job, c *settings, now time.Time) {
	old := j.settings
	j.settings, j.restUntil = c, time.Time{}
	if c.timing() == old.timing() {
		return
	}
	if j.index >= 0 && old.trigger != nil && !j.tick.After(now) {
		// This tick is due and has yet to be served, and may be one of the new schedule too.
		now = j.tick.Add(-time.Nanosecond)
	}
	if c.describe() == old.describe() && c.serial() && old.serial() {
		now = j.notBefore // It still has to catch up.
	} else {
		j.lastTick = time.Time{}
	}
	if old.Local && c.FixedDelay > 0 && j.index >= 0 && !j.lastRun.IsZero() {
		// No store knows when the last run ended.
		now = later(now, j.tick.Add(c.FixedDelay-old.FixedDelay))
	}
	s.begin(j, later(now, j.notBefore))
}

// nameOwners gives the job that each name belongs to: its own, and those of the
// locks that its overlapping runs hold.
type nameOwners map[string]string

func (owners nameOwners) take(c *settings) error {
	names := c.names()
	for _, name := range names {
		if owner, taken := owners[name]; taken {
			return badJob(c.Name, badField("the name %q is taken by job %q; choose another", name, owner))
		}
	}
	for _, name := range names {
		owners[name] = c.Name
	}
	return nil
}

// A Status is what one node knows of a job.
type Status struct {
	// Name is the job's name.
	Name string
	// Schedule describes when it runs, such as "0 0 6 * * * (UTC)" or "every 10s".
	Schedule string
	// Locks names the locks that it uses, for [shedlock.Executor.Inspect]: none
	// for a local job, and several for one that overlaps.
	Locks []string
	// Next is the next tick or, for a fixed delay, the next try. It is zero while
	// that depends on a run in progress, and for a job that is [Disabled].
	Next time.Time
	// LastRun is when this node last started the job, or zero.
	LastRun time.Time
	// LastErr is the error of the run that last ended on this node.
	LastErr error
	// Running is how many runs are in progress on this node.
	Running int
}

// Jobs lists the jobs in the order of their names.
func (s *Scheduler) Jobs() []Status {
	s.mu.Lock()
	jobs := slices.Collect(maps.Values(s.jobs))
	s.mu.Unlock()
	list := make([]Status, len(jobs))
	for i, j := range jobs {
		list[i] = s.status(j)
	}
	slices.SortFunc(list, func(a, b Status) int { return strings.Compare(a.Name, b.Name) })
	return list
}

func (s *Scheduler) status(j *job) Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := j.settings
	st := Status{Name: c.Name, Schedule: c.describe(), Locks: c.locks()}
	st.LastRun, st.LastErr, st.Running = j.lastRun, j.lastErr, j.running
	if j.index >= 0 {
		st.Next = j.tick
	}
	return st
}
