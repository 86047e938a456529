package schedule

import (
	"cmp"
	"context"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock/internal/retry"
	"github.com/shedlock-go/shedlock/internal/runs"
)

const (
	// minDivided is the fewest jobs that are worth dividing among the nodes.
	minDivided = 8
	// maxLead is how long before their tick a node begins to prepare for them.
	maxLead = 2 * time.Second
	// listedFor is how long a node stays in the list of nodes. Half of it outlasts a
	// preparation.
	listedFor = 5 * time.Second
	// A node leaves the others minHeadStart for their parts, which covers the usual
	// difference of clocks, and headStartPerJob more for each job of the group.
	minHeadStart, maxHeadStart = 50 * time.Millisecond, time.Second
	headStartPerJob            = 100 * time.Microsecond
)

// A group is the queued jobs that are due at one tick, and take a lock.
//
// If every node asked for all of them at once, most of the store's work would go
// into refusals and conflicts, and the earliest node would run them all. So just
// before the tick the nodes that have the same jobs find each other in a list in
// the store, and each takes a part: of three nodes, the first gets jobs 0, 3, 6
// and so on. At the tick a node claims its own part, and a moment later the rest,
// so a job whose node has just died is only that much late.
type group struct {
	tick time.Time
	// Scheduler.mu guards these. timer starts the preparation.
	size  int
	timer *time.Timer
}

// A preparation is what a job has been given for its next tick.
type preparation struct {
	// headStart, if not zero, is how long to leave the job to another node.
	headStart time.Duration
	// prefetched is the state of the job's lock, if it is in this node's part.
	prefetched any
}

// A listing is this node's entry in the list of nodes, and when it was written.
type listing struct {
	node    runs.Node
	written time.Time
}

// enqueue queues j to wake for tick. The caller holds s.mu.
func (s *Scheduler) enqueue(j *job, tick, wake time.Time) {
	s.leaveGroup(j)
	j.tick, j.wake = tick, wake
	s.queue.place(j)
	if c := j.settings; c.Local || c.trigger == nil || !wake.Equal(tick) {
		return
	}
	g := s.groups[runs.At(tick)]
	if g == nil {
		g = &group{tick: tick}
		s.groups[runs.At(tick)] = g
	}
	j.group = g
	if g.size++; g.size < minDivided || g.timer != nil || !s.running {
		return
	}
	left := tick.Sub(s.clock.now())
	g.timer = time.AfterFunc(left-min(maxLead, left/2), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.running && g.size >= minDivided {
			s.work.Go(func() { s.prepare(g) })
		}
	})
}

// dequeue takes j off the queue. The caller holds s.mu.
func (s *Scheduler) dequeue(j *job) {
	s.leaveGroup(j)
	s.queue.remove(j)
}

func (s *Scheduler) leaveGroup(j *job) {
	g := j.group
	if g == nil {
		return
	}
	j.group, j.prepared = nil, preparation{}
	if g.size--; g.size > 0 {
		return
	}
	if delete(s.groups, runs.At(g.tick)); g.timer != nil {
		g.timer.Stop()
	}
}

// prepare finds this node's part of a group, and reads its locks ahead of their
// claims. If that fails or is not done by the tick, the claims do without.
func (s *Scheduler) prepare(g *group) {
	lead := g.tick.Sub(s.clock.now())
	if lead <= 0 || s.recorder.Available() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.live, lead)
	defer cancel()
	self, err := s.join(ctx)
	// The first half of the time is for the other nodes to join.
	if err != nil || retry.Sleep(ctx, g.tick.Sub(s.clock.now())-lead/2) != nil {
		return
	}
	nodes, err := s.recorder.Nodes(ctx)
	index, count := nodes.Place(self)
	if err != nil || index < 0 {
		return
	}
	own, names := s.divide(g, index, count)
	prefetched := s.recorder.Prefetch(ctx, names)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, state := range prefetched {
		if own[i].group == g {
			own[i].prepared.prefetched = state
		}
	}
}

// join makes sure that this node is in the list of nodes, and returns its entry.
func (s *Scheduler) join(ctx context.Context) (runs.Node, error) {
	s.mu.Lock()
	was := s.listing
	now := listing{runs.Node{ID: was.node.ID}, time.Now()}
	for name := range s.jobs {
		now.node.Jobs += crc32.ChecksumIEEE([]byte(name))
	}
	s.mu.Unlock()
	if now.node == was.node && now.written.Sub(was.written) < listedFor/2 {
		return was.node, nil
	}
	if err := s.recorder.Join(ctx, now.node, listedFor); err != nil {
		return runs.Node{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listing = now
	return now.node, nil
}

// leave takes this node out of the list of nodes at a shutdown. The caller holds s.mu.
func (s *Scheduler) leave() {
	if was := s.listing; time.Since(was.written) < listedFor {
		s.work.Go(func() {
			ctx, cancel := context.WithTimeout(s.tasks, time.Second)
			defer cancel()
			_ = s.recorder.Join(ctx, was.node, 0) // The entry expires soon in any case.
		})
	}
}

// divide returns the part of a group that falls to the node with this index, of
// count nodes, and gives the other nodes a head start on the rest.
func (s *Scheduler) divide(g *group, index, count int) (own []*job, names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	jobs := slices.DeleteFunc(slices.Clone(s.queue), func(j *job) bool { return j.group != g })
	slices.SortFunc(jobs, func(a, b *job) int { return cmp.Compare(a.settings.Name, b.settings.Name) })
	// The parts move on with the tick, in the same way on every node, so that a job
	// does not always meet the one node on which it fails.
	shift := rand.New(rand.NewPCG(uint64(g.tick.UnixMilli()), 0)).IntN(count)
	headStart := min(minHeadStart+time.Duration(len(jobs))*headStartPerJob, maxHeadStart)
	for i, j := range jobs {
		if c := j.settings; (i+shift)%count != index {
			j.prepared.headStart = min(headStart, c.trigger.Next(g.tick).Sub(g.tick)/4)
		} else if c.slots() == 0 {
			own, names = append(own, j), append(names, c.Name)
		}
	}
	return own, names
}
