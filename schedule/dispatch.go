package schedule

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
)

// A dueJob is a job whose time has come, with its settings at that moment.
type dueJob struct {
	j *job
	c *settings
	// tick is current until next. Neither is set for a serial job.
	tick, next time.Time
}

// dispatch starts the jobs that are due, and returns how long to sleep. Those
// that are in another node's part of a [group] start after its head start.
func (s *Scheduler) dispatch(now time.Time) time.Duration {
	var first, second []dueJob
	sleep, headStart := maxSleep, maxHeadStart
	s.mu.Lock()
	for len(s.queue) > 0 && s.live.Err() == nil {
		j := s.queue[0]
		if j.wake.After(now) {
			sleep = min(sleep, j.wake.Sub(now))
			break
		}
		if p := j.prepared; p.headStart > 0 {
			second, headStart = append(second, s.advance(j, now)), min(headStart, p.headStart)
		} else {
			j.prefetched = p.prefetched
			first = append(first, s.advance(j, now))
		}
	}
	s.mu.Unlock()
	s.start(first)
	if len(second) > 0 {
		s.work.Go(func() {
			_ = retry.Sleep(s.live, headStart) // The jobs will see a shutdown.
			s.start(second)
		})
	}
	return sleep
}

// advance takes a job that is due, and queues it for its next tick or, if it is
// serial, takes it off the queue. The caller holds s.mu.
func (s *Scheduler) advance(j *job, now time.Time) dueJob {
	c := j.settings
	if c.serial() {
		s.dequeue(j)
		j.stepping = true
		return dueJob{j: j, c: c}
	}
	tick, next := j.tick, c.trigger.Next(j.tick)
	if !next.After(now) {
		tick, next = c.trigger.Latest(now), c.trigger.Next(now)
	}
	s.enqueue(j, next, next.Add(c.jitter()))
	return dueJob{j, c, tick, next}
}

// start gives each job its own goroutine, so that none delays another and the
// executor can send their claims together.
//
// It takes them in the order of their names, from a random one on. So the batches
// of nodes that start the same jobs seldom contend for the same locks.
func (s *Scheduler) start(jobs []dueJob) {
	slices.SortFunc(jobs, func(a, b dueJob) int { return strings.Compare(a.c.Name, b.c.Name) })
	offset := rand.N(max(len(jobs), 1))
	for i := range jobs {
		due := &jobs[(offset+i)%len(jobs)]
		s.work.Go(func() {
			if due.c.serial() {
				s.step(due.j, due.c)
			} else {
				s.serve(due.j, due.c, due.tick, due.next)
			}
		})
	}
}
