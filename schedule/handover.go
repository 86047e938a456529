package schedule

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
)

// handoverPoll is the time between checks for a handover.
const handoverPoll = 2500 * time.Millisecond

// handovers pass retries on from a node that stops. Reviews alone would take a
// lease to find them, so such a node changes one record that all jobs share. The
// others read that record every few seconds while they watch any job with
// retries, and review those jobs when it has changed.
type handovers struct {
	// Scheduler.mu guards these.

	// awaited is the watched jobs that have retries.
	awaited map[*job]struct{}
	polling bool
	// wanted counts the announcements that were asked for.
	wanted int

	// seen belongs to the goroutine that polls.
	seen int64
	// announcing has an element while an announcement is made, and guards made,
	// which is how many of those that were asked for are covered.
	announcing chan struct{}
	made       int
}

// awaitHandover has j reviewed if a node stops. The caller holds s.mu.
func (s *Scheduler) awaitHandover(j *job) {
	if h := &s.handovers; j.settings.Retries > 0 {
		if h.awaited[j] = struct{}{}; !h.polling {
			h.polling = true
			s.work.Go(s.pollHandovers)
		}
	}
}

func (s *Scheduler) pollHandovers() {
	h := &s.handovers
	for retry.Sleep(s.live, handoverPoll) == nil {
		s.mu.Lock()
		polling := len(h.awaited) > 0
		h.polling = polling
		s.mu.Unlock()
		if !polling {
			return
		}
		version, err := s.recorder.Handovers(s.live)
		if err != nil || version == h.seen {
			continue
		}
		h.seen = version
		s.mu.Lock()
		for _, j := range slices.Collect(maps.Keys(h.awaited)) {
			s.startReview(j)
		}
		s.mu.Unlock()
	}
}

// announceHandover makes the other nodes review their jobs. Calls that come
// together share one write.
func (s *Scheduler) announceHandover(ctx context.Context) {
	h := &s.handovers
	s.mu.Lock()
	h.wanted++
	mine := h.wanted
	s.mu.Unlock()
	h.announcing <- struct{}{}
	defer func() { <-h.announcing }()
	if h.made >= mine {
		return
	}
	s.mu.Lock()
	h.made = h.wanted
	s.mu.Unlock()
	// If this fails, they find out within a lease.
	_ = s.recorder.AnnounceHandover(context.WithoutCancel(ctx))
}

// stopWatching ends all reviews at a shutdown, and hands over the retries that
// this node may have been the only one to know of.
func (s *Scheduler) stopWatching() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.handovers.awaited) > 0 {
		s.work.Go(func() { s.announceHandover(s.tasks) })
	}
	s.running = false
	s.leave()
	for _, j := range s.jobs {
		s.unwatch(j)
		s.leaveGroup(j)
	}
}
