package shedlock

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
	"github.com/shedlock-go/shedlock/internal/runs"
)

// endingPatience is how long a run's ending is tried on a store that is down.
// Without its ending a run counts as interrupted, even one that succeeded.
const endingPatience = time.Minute

// An attempt is one recorded run, from its claim to its reports.
type attempt struct {
	*recorder
	job     *runs.Job
	request *runs.Request
	config  Config
	// unrecorded, if not nil, is why the run cannot be recorded.
	unrecorded error
	// otherClaims, if not nil, is closed when the claims for the tick are answered.
	otherClaims <-chan struct{}

	lock           *Lock
	run            runs.Run
	started, ended time.Time
	// err is the task's error, with the reason if it was interrupted.
	err error
	// startWritten says that the start was written before the task.
	startWritten bool
	// writing counts the write of the start, and reporting the reports that it took.
	writing, reporting sync.WaitGroup
	// reports are those that the ending took. needsReview says that the record has
	// more to be done, and mayBeLost that the lock seemed in force after the ending,
	// but only its release can tell.
	reports                []runs.Run
	needsReview, mayBeLost bool
	// endWritten is when the record was last read for the ending.
	endWritten time.Time
}

// execute runs the task under the attempt's lock, and records how that ends.
func (a *attempt) execute(ctx context.Context) (ran bool, err error) {
	if a.request.Started != nil {
		a.request.Started(a.run)
	}
	if run := a.run; a.unrecorded != nil && run.Unreported != 0 {
		a.run.Unreported = 0
		a.reporting.Go(func() { a.job.Report(run) })
	}
	// The task may set a hold of its own in place of this.
	a.lock.HoldAfterRelease(a.job.FixedDelay)
	a.lock.beforeRelease = func() { a.end(ctx) }
	a.lock.lease.afterRelease = a.restorePause
	// Deferred, as the task may panic or end its goroutine.
	defer func() { err = a.finish(context.WithoutCancel(ctx), err) }()
	return a.lock.run(func(locked context.Context) error {
		if a.unrecorded == nil && !a.startWritten {
			defer a.planStart(context.WithoutCancel(ctx))()
		}
		a.call(ctx, locked)
		return a.err
	})
}

// call calls the task with the lock's context, and judges how it ended.
func (a *attempt) call(ctx, locked context.Context) {
	a.err = errPanicked
	defer func() {
		a.ended = time.Now()
		if a.run.Outcome, a.err = runs.Judge(ctx, withLoss(a.err, a.lock.lease.check(a.lock))); a.err != nil {
			a.run.Error = runs.ErrorText(a.err.Error())
			a.run.Shutdown = errors.Is(a.err, ErrInterrupted) && a.job.Stopping() && !errors.Is(ctx.Err(), context.DeadlineExceeded)
		}
	}()
	a.err = a.request.Task(locked)
}

// planStart has the run's start written in the background. If the task ends
// before that is due, taskEnded cancels it, and the ending writes both.
func (a *attempt) planStart(ctx context.Context) (taskEnded func()) {
	run := a.run
	a.writing.Add(1)
	timer := time.AfterFunc(a.startDelay(), func() {
		defer a.writing.Done()
		a.yield()
		a.writeStart(ctx, run)
	})
	return func() {
		if timer.Stop() {
			a.writing.Done()
		}
	}
}

// writeStart records that the run is in progress.
func (a *attempt) writeStart(ctx context.Context, run runs.Run) {
	var reports []runs.Run
	reporter := newReporter()
	// If this fails, the ending makes up for it or reports the error.
	_, err := a.update(ctx, a.job.Name, func(v *view) {
		a.start(v, &run)
		a.giveUp(v, run.Tick)
		reports = a.takeReports(v, reporter)
	})
	if err == nil && len(reports) > 0 {
		a.reporting.Go(func() { a.report(ctx, a.job, reports) })
	}
}

// start adds run to a record that was just read, if it is not there. It reports
// whether the lock is in force, and so was when the record was read.
func (a *attempt) start(v *view, run *runs.Run) (holding bool) {
	run.Started = v.timeOf(a.started)
	if holding = a.lock.lease.check(a.lock) == nil; holding {
		v.TakeOver(run, v.now)
	}
	v.Start(&a.job.Policy, *run, holding)
	return holding
}

// giveUp and takeReports leave the fate of scheduled runs to scheduled runs: one
// by hand may not know the job's settings.
func (a *attempt) giveUp(v *view, lastTick runs.Time) {
	if !a.request.Manual {
		v.GiveUp(&a.job.Policy, lastTick, v.now)
	}
}

func (a *attempt) takeReports(v *view, reporter string) []runs.Run {
	if a.request.Manual {
		return nil
	}
	return v.TakeReports(reporter, v.now)
}

// end writes the run's ending while the lock is still held, and sets its hold.
func (a *attempt) end(ctx context.Context) {
	s := a.lock.lease
	s.keepRenewing(true)
	s.mu.Lock()
	delay := s.holdAfter
	s.mu.Unlock()
	var hold time.Duration
	var final bool
	reporter := newReporter()
	write := func(v *view) {
		holding := a.start(v, &a.run)
		a.run.Ended = v.timeOf(a.ended)
		v.End(a.run, holding)
		a.giveUp(v, a.run.Tick)
		a.reports, hold = a.takeReports(v, reporter), v.Release(&a.job.Policy, a.run, delay, v.now)
		a.needsReview, a.endWritten = v.Unfinished(reporter), time.Now()
		final = v.locks != nil && v.Succeeded(a.run.Owner)
	}
	var err error
	if a.unrecorded == nil {
		a.writing.Wait()
		a.yield()
		err = a.persist(ctx, write)
	}
	switch {
	case retry.IsTransient(err):
		// The write may have landed. If not, whoever reads the record next reports.
		a.reports, a.needsReview, hold = nil, true, 0
	case err != nil || a.unrecorded != nil:
		// No other node will hear of the run, so this one reports what a record would have.
		own := new(view)
		own.readClock(&a.clock)
		write(own)
		own.GiveUp(&runs.Policy{}, 0, own.now)
		a.unrecorded, a.reports = cmp.Or(a.unrecorded, err), a.takeReports(own, reporter)
	}
	s.keepRenewing(false)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		ev := s.event(EventStoreError)
		ev.Err = err
		a.e.emit(ctx, ev)
	}
	// The delay counts from the end of the task, not of these writes.
	a.lock.HoldAfterRelease(max(delay-time.Since(a.ended), hold))
	a.mayBeLost = s.check(a.lock) == nil && (err != nil || !final)
}

// persist writes the ending, and tries again after transient errors for as long as
// ctx and endingPatience allow.
func (a *attempt) persist(ctx context.Context, change func(*view)) error {
	load := a.load
	if a.job.Retries > 0 {
		// If the lock was taken from the run, that must show now: no retry may follow
		// a success that anyone has seen.
		load = a.loadWithLocks
	}
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: time.Second}
	for {
		_, err := a.updateBy(context.WithoutCancel(ctx), a.job.Name, &a.updates, load, change)
		if !retry.IsTransient(err) || time.Since(a.ended) > endingPatience || retry.Sleep(ctx, backoff.Next()) != nil {
			return err
		}
	}
}

// restorePause follows the release. One that is slow may land after a pause has
// taken over the lock's hold, and would end that pause.
func (a *attempt) restorePause(ctx context.Context) {
	if a.unrecorded != nil || a.run.Slot != 0 || time.Since(a.endWritten) < runs.ReleaseTime/2 {
		return
	}
	v, err := a.load(ctx, a.job.Name)
	if err == nil && v.Pause != nil && v.Pause.Holder == a.run.Owner && !v.Pause.Ending {
		_, err = a.e.setLockEnd(ctx, a.job.Name, a.run.Owner, v.HoldFor(v.now))
	}
	if err != nil {
		a.e.emit(ctx, Event{Kind: EventStoreError, Name: a.job.Name, Err: err})
	}
}

// finish follows the release. It takes the error of [Lock.run], makes the run's
// reports and returns its error. A lock that ran out while the ending was being
// written is no error: the task was done.
func (a *attempt) finish(ctx context.Context, err error) error {
	switch {
	case a.ended.IsZero():
		a.err, a.run.Outcome, a.needsReview = err, runs.Interrupted, true
	case a.mayBeLost && errors.Is(err, ErrLost) && !errors.Is(a.err, ErrLost):
		a.err, a.run.Outcome, a.needsReview = err, runs.Interrupted, true
		a.recordLoss(ctx)
	}
	a.warnIfUnsupported(ctx, a.unrecorded)
	a.reporting.Wait()
	if a.request.Ended != nil {
		a.request.Ended(a.run, a.err, a.needsReview)
	}
	if a.unrecorded == nil {
		a.report(ctx, a.job, a.reports)
	} else {
		for _, run := range a.reports {
			a.job.Report(run)
		}
	}
	return a.err
}

// recordLoss corrects the ending of a run whose release found the lock gone.
func (a *attempt) recordLoss(ctx context.Context) {
	text := runs.ErrorText(a.err.Error())
	if a.unrecorded == nil {
		// The review that follows reports it.
		_, _ = a.update(ctx, a.job.Name, func(v *view) { v.Lost(a.run.Owner, text) })
	} else if !a.request.Manual {
		a.run.Error, a.run.GivenUp, a.run.Unreported = text, true, runs.WasInterrupted|runs.WasGivenUp
		a.reports = []runs.Run{a.run}
	}
}
