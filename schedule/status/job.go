package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

var outcomeStyles = map[shedlock.Outcome]*style{
	shedlock.Running: running, shedlock.Succeeded: succeeded, shedlock.Failed: failed, shedlock.Interrupted: interrupted,
}

// A job is what the scheduler, the store and the event log say of one job.
type job struct {
	schedule.Status
	// Lock is the job's own, and Slots are the held ones of its overlapping runs.
	Lock  shedlock.Status
	Slots []shedlock.Record
	// Unknown says that the store did not answer for one of the locks.
	Unknown bool
	// Runs is the cluster's, newest first. Unrecorded, if set, says why there are none.
	Runs       []run
	Unrecorded string
	Events     []event
}

// read fills in what the store knows.
func (j *job) read(ctx context.Context, exec *shedlock.Executor) {
	if len(j.Locks) == 0 {
		j.Unrecorded = "a local job has no run record"
		return
	}
	var err error
	j.Lock, err = exec.Status(ctx, j.Name)
	switch {
	case err != nil:
		j.Unknown, j.Unrecorded = true, "the store failed"
		return
	case errors.Is(j.Lock.RunsErr, errors.ErrUnsupported):
		j.Unrecorded = "the store keeps no run records"
	case j.Lock.RunsErr != nil:
		j.Unrecorded = "the run record cannot be read"
	}
	now := cmp.Or(j.Lock.Now, time.Now())
	for _, r := range j.Lock.Runs {
		j.Runs = append(j.Runs, run{r, outcomeStyles[r.Outcome], max(0, cmp.Or(r.Ended, now).Sub(r.Started))})
	}
	for _, name := range j.Locks[1:] {
		slot, err := exec.Inspect(ctx, name)
		if j.Unknown = err != nil; j.Unknown {
			return
		}
		if slot.Held {
			j.Slots = append(j.Slots, slot)
		}
	}
}

// Timeline returns the runs, oldest first.
func (j *job) Timeline() []run {
	runs := slices.Clone(j.Runs)
	slices.Reverse(runs)
	return runs
}

// A run is a [shedlock.Run] as the page shows it.
type run struct {
	shedlock.Run
	*style
	Took time.Duration
}

// Label says which attempt the run was.
func (r run) Label() string {
	if r.Manual {
		return "by hand"
	}
	return fmt.Sprint("attempt ", r.Attempt)
}

// Result is the outcome, and whether the tick was given up with it.
func (r run) Result() string {
	if r.GivenUp {
		return r.Text + ", given up"
	}
	return r.Text
}

// Title describes the run, without its error.
func (r run) Title() string {
	return fmt.Sprintf("%s, %s: %s on %s (%v)", stamp(r.Tick), r.Label(), r.Result(), node(r.Owner), rough(r.Took))
}

// node returns the host and process id of an owner, such as "web-1:310" of
// "web-1:310:t4k2bq7mwe-3". Java's owner is only a host.
func node(owner string) string {
	parts := strings.SplitN(owner, ":", 3)
	return strings.Join(parts[:min(len(parts), 2)], ":")
}
