package schedule_test

import (
	"slices"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/schedule"
)

// manyJobs returns n jobs like job, named from the number first on.
func manyJobs(first, n int, job schedule.Job) (many jobs) {
	for i := range n {
		job.Name = jobName(first + i)
		many = append(many, job)
	}
	return many
}

// wantTick checks that a tick ran n jobs, the last after the delay given, and
// returns how many each node ran.
func (c *cluster) wantTick(tick time.Duration, n int, last time.Duration) map[*node]int {
	c.Helper()
	c.until(max(c.now(), tick+900*ms))
	c.mu.Lock()
	defer c.mu.Unlock()
	wins, ran, latest := map[*node]int{}, 0, tick
	for _, r := range c.runs {
		if r.tick == tick {
			wins[r.node]++
			ran, latest = ran+1, max(latest, r.start)
		}
	}
	if ran != n || latest-tick != last {
		c.Errorf("tick %v ran %d jobs, the last after %v; want %d after %v", tick, ran, latest-tick, n, last)
	}
	return wins
}

func TestNodesShareTheJobsOfEachTick(t *testing.T) {
	for name, job := range map[string]schedule.Job{
		"plain":        {FixedRate: minute},
		"catching up":  {FixedRate: minute, CatchUp: 1},
		"with retries": {FixedRate: minute, Retries: 1},
		"overlapping":  {FixedRate: minute, Overlap: 2},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(c *cluster) {
				many := manyJobs(0, 100, job)
				// The earliest would win every race.
				nodes := []*node{c.start(many...), c.node(many).offBy(-15 * ms).start(), c.node(many).offBy(-30 * ms).start()}
				for _, tick := range series(minute, minute, 12) {
					wins := c.wantTick(tick, 100, 30*ms)
					if slices.ContainsFunc(nodes, func(n *node) bool { return wins[n] < 33 }) {
						c.Fatalf("at %v the nodes ran %d, %d and %d", tick, wins[nodes[0]], wins[nodes[1]], wins[nodes[2]])
					}
				}
				runs := c.runsOf(many[0].Name)
				if !slices.ContainsFunc(runs, func(r run) bool { return r.node != runs[0].node }) {
					c.Error("a job always ran on the same node")
				}
			})
		})
	}
}

func TestANodeReadsAheadTheLocksOfItsOwnPart(t *testing.T) {
	simulate(t, func(c *cluster) {
		nodes := c.startAll(2, manyJobs(0, 10, schedule.Job{FixedRate: hour})...)
		c.wantTick(hour, 10, 0)
		for _, n := range nodes {
			if all, prefetched := n.link.claims.Load(), n.link.prefetchedClaims.Load(); all != 10 || prefetched != 5 {
				c.Errorf("%d of %d claims were read ahead", prefetched, all)
			}
		}
	})
}

func TestThePartOfANodeThatIsGone(t *testing.T) {
	for name, test := range map[string]struct {
		before time.Duration
		end    func(*node)
		late   time.Duration
	}{
		"killed at the last moment": {ms, (*node).kill, 51 * ms},
		"killed a while before":     {10 * second, (*node).kill, 0},
		"shut down":                 {1500 * ms, func(n *node) { _ = n.stop() }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(c *cluster) {
				nodes := c.startAll(3, manyJobs(0, 10, schedule.Job{FixedRate: minute})...)
				c.until(2*minute - test.before)
				test.end(nodes[0])
				c.wantTick(2*minute, 10, test.late)
				c.wantTick(3*minute, 10, 0)
			})
		})
	}
}

func TestOnlyNodesWithTheSameJobsShareThem(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.startAll(2, manyJobs(0, 10, schedule.Job{FixedRate: minute})...)
		c.startAll(3, manyJobs(10, 10, schedule.Job{FixedRate: minute})...)
		if wins := c.wantTick(minute, 20, 0); len(wins) != 5 {
			c.Errorf("%d nodes ran jobs", len(wins))
		}
	})
}

func TestJobsThatAreNotShared(t *testing.T) {
	t.Run("local ones run at once on every node", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			c.startAll(3, append(manyJobs(0, 10, schedule.Job{FixedRate: minute}), manyJobs(10, 10, schedule.Job{FixedRate: minute, Local: true})...)...)
			c.wantTick(minute, 40, 0)
		})
	})
	t.Run("without run records every node asks at once", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			c.noRuns = true
			c.startAll(3, manyJobs(0, 10, schedule.Job{FixedRate: minute})...)
			c.wantTick(minute, 10, 0)
		})
	})
	t.Run("a store that is silent before the tick does not delay it", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			n := c.start(manyJobs(0, 10, schedule.Job{FixedRate: minute})...)
			c.until(minute - 3*second)
			n.link.set(silent)
			c.until(minute - ms)
			n.link.set(healthy)
			c.wantTick(minute, 10, 0)
		})
	})
}

func TestAReloadJustBeforeASharedTickLosesNoJob(t *testing.T) {
	simulate(t, func(c *cluster) {
		nodes := c.startAll(2, manyJobs(0, 10, schedule.Job{FixedRate: minute})...)
		c.until(minute - 500*ms)
		for _, n := range nodes {
			var changed jobs
			for _, j := range manyJobs(5, 10, schedule.Job{FixedRate: minute}) {
				changed = append(changed, n.watched(j))
			}
			c.ok(n.Replace(changed))
		}
		c.wantTick(minute, 10, 0)
		c.wantTick(2*minute, 10, 0)
	})
}
