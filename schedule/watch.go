package schedule

import (
	"context"
	"errors"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/runs"
	"github.com/shedlock-go/shedlock/internal/wallclock"
)

const (
	// maxPoll is the longest time between reviews of a job that is watched.
	maxPoll = time.Minute
	// reviewWait is how long a claim waits for a review that must come first.
	reviewWait = 2 * time.Second
	// maxReviewers is how many reviews are in progress at once.
	maxReviewers = 512
	// never is the time by which a review is needed if no claim has to wait for it.
	never time.Duration = -1
)

// A watch is this node's interest in what other nodes do with a job. To review a
// job is to read its run record and its locks, and to do what has come due.
//
// A node reviews a job when it takes it up, and about once a lease while another
// node runs it. That is how it learns of a dead node's run, a retry or a pause.
// Claims do not wait for this, with one exception: if the other node's lock may
// have expired by the time that the claim lands, the review comes first, since the
// claim would overwrite what a dead node left. Scheduler.mu guards a watch.
type watch struct {
	// timer starts the next review, at the time at. From the time by, if not
	// zero, a claim must wait for it.
	timer  *time.Timer
	at, by time.Time
	// latest is the latest review, until it ends.
	latest *review
	// first is set until the job's settings have been reviewed, and downtime until
	// it is known whether ticks were missed before this node took it up.
	first, downtime bool
	// firstSeen is the last tick as the first review found it.
	firstSeen runs.Time
	// lostTick is the latest tick that another node won. It is served again if
	// that node gives it back.
	lostTick time.Time
	// begun is when the first node took up the job, until a tick is granted.
	begun    time.Time
	retrying bool
	failures int

	// These are what the last review found of changed settings.
	scheduleChanged, delayEnd time.Time
}

// A review is one that has been asked for.
type review struct {
	j *job
	// by is that of the watch that asked for it, and begun says that it has left
	// the queue. Scheduler.mu guards both.
	by    time.Time
	begun bool
	// err is set when done is closed.
	done chan struct{}
	err  error
}

// A reviewQueue has the reviews that wait for a goroutine. Scheduler.mu guards it.
type reviewQueue struct {
	waiting   []*review
	reviewers int
}

// poll is the time to the next review of a lock that has an unknown time left.
// It is under a lease, so that a run that ends soon is reviewed before its lock
// could expire, and the next claim need not wait.
func (c *settings) poll() time.Duration { return min(c.lease*2/5, maxPoll) }

// watches reports whether j is to be reviewed. The caller holds s.mu.
func (s *Scheduler) watches(j *job) bool {
	c := j.settings
	return s.running && s.live.Err() == nil && s.jobs[c.Name] == j && !c.Local && !c.disabled
}

// watchAnew starts the watch of a job with new settings. The caller holds s.mu.
func (s *Scheduler) watchAnew(j *job) {
	s.unwatch(j)
	c, w := j.settings, &j.watch
	w.first, w.downtime, w.lostTick, w.delayEnd = true, c.ticked && !c.serial(), time.Time{}, time.Time{}
	if s.watches(j) {
		w.by = time.Now()
		s.startReview(j)
	}
}

// unwatch drops the review that is planned. The caller holds s.mu.
func (s *Scheduler) unwatch(j *job) {
	if w := &j.watch; w.timer != nil {
		w.timer.Stop()
	}
	j.watch.at, j.watch.by = time.Time{}, time.Time{}
	delete(s.handovers.awaited, j)
}

// reviewIn plans a review after d, unless one comes sooner, and makes claims wait
// for it after by. The caller holds s.mu.
func (s *Scheduler) reviewIn(j *job, d, by time.Duration) {
	if !s.watches(j) {
		return
	}
	w, now := &j.watch, time.Now()
	if t := now.Add(by); by != never && (w.by.IsZero() || t.Before(w.by)) {
		w.by = t
	}
	// Rounded up, so that the reviews of many jobs go to the store together.
	d, grain := min(d, maxPoll), min(j.settings.lease/16, 250*time.Millisecond)
	if over := time.Duration(now.Add(d).UnixNano()) % grain; over > 0 {
		d += grain - over
	}
	s.awaitHandover(j)
	if !w.at.IsZero() && !now.Add(d).Before(w.at) {
		return
	}
	if w.at = now.Add(d); w.timer != nil {
		w.timer.Reset(d)
		return
	}
	w.timer = time.AfterFunc(d, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !w.at.IsZero() {
			s.startReview(j)
		}
	})
}

// startReview asks for a review now. One that has yet to begin serves as well, so
// that a slow store builds no backlog. The caller holds s.mu.
func (s *Scheduler) startReview(j *job) {
	if !s.watches(j) {
		return
	}
	earlier, by := j.watch.latest, j.watch.by
	if earlier != nil && !earlier.by.IsZero() {
		by = earlier.by
	}
	s.unwatch(j)
	s.awaitHandover(j)
	if earlier != nil && !earlier.begun {
		earlier.by = by
		return
	}
	r := &review{j: j, by: by, done: make(chan struct{})}
	j.watch.latest = r
	s.reviews.waiting = append(s.reviews.waiting, r)
	if s.reviews.reviewers < maxReviewers {
		s.reviews.reviewers++
		s.work.Go(s.doReviews)
	}
}

func (s *Scheduler) doReviews() {
	for {
		s.mu.Lock()
		q := &s.reviews
		if len(q.waiting) == 0 {
			q.waiting = nil
			q.reviewers--
			s.mu.Unlock()
			return
		}
		r := q.waiting[0]
		q.waiting[0], q.waiting = nil, q.waiting[1:]
		r.begun = true
		s.mu.Unlock()
		s.review(r)
		close(r.done)
	}
}

// awaitReview waits up to limit for a review that must precede a claim, if there
// is one, and returns its error. That is a refusal if the claim must not be made.
func (s *Scheduler) awaitReview(j *job, limit time.Duration) error {
	due := func(by time.Time) bool { return !by.IsZero() && time.Until(by) <= 0 }
	s.mu.Lock()
	if due(j.watch.by) {
		s.startReview(j)
	}
	r := j.watch.latest
	needed := r != nil && due(r.by)
	s.mu.Unlock()
	if needed && wallclock.Wait(r.done, limit) {
		return r.err
	}
	return nil
}

// tickGranted notes that the job's lock has a new holder. Without retries, that
// holder reports the last one's run if need be. The caller holds s.mu.
func (s *Scheduler) tickGranted(j *job) {
	if c := j.settings; c.Retries == 0 && c.slots() == 0 && !j.watch.first {
		s.unwatch(j)
	}
	j.watch.begun, j.watch.delayEnd = time.Time{}, time.Time{}
}

// watchOthers plans a review of a tick that this node did not get, because of err.
func (s *Scheduler) watchOthers(j *job, c *settings, tick time.Time, err error) {
	refusal, _ := errors.AsType[*shedlock.Refusal](err)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case errors.Is(err, shedlock.ErrConfig):
	case errors.Is(err, shedlock.ErrTickDone) && c.slots() > 0:
		s.reviewIn(j, c.poll(), never)
	case errors.Is(err, shedlock.ErrTickDone):
		s.tickGranted(j)
		// If only the record has the tick, it has run and was given back already.
		if refusal == nil || !refusal.LastTick.Before(tick) {
			j.watch.lostTick = tick
		}
		s.reviewIn(j, c.poll(), max(0, tick.Add(c.lease/2).Sub(s.clock.now())))
	case refusal != nil && refusal.Left > 0:
		s.reviewIn(j, min(refusal.Left, c.poll()), refusal.Left)
	default:
		s.reviewIn(j, c.poll(), c.poll())
	}
}

// followUp has the job reviewed at once or, if this node no longer watches it, by the others.
func (s *Scheduler) followUp(ctx context.Context, j *job, c *settings) {
	s.mu.Lock()
	watched := s.watches(j)
	if watched {
		j.watch.by = time.Now()
		s.startReview(j)
	}
	s.mu.Unlock()
	if !watched && c.Retries > 0 {
		s.announceHandover(ctx)
	}
}
