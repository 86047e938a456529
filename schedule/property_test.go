package schedule_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

var seeds = flag.Int("seeds", 12, "how many seeds TestRandomFaults tries")

// Node a claims first. It dies before each of its store calls in turn, and after each has landed.
func TestAKillAtEveryInstant(t *testing.T) {
	for name, tc := range map[string]struct{ retries, failures int }{
		"success":                 {2, 0},
		"failure and retry":       {2, 1},
		"failure and giving up":   {1, 9},
		"no retries":              {0, 0},
		"no retries, and failure": {0, 9},
	} {
		t.Run(name, func(t *testing.T) {
			for instant, died := int32(1), true; died; instant++ {
				simulate(t, func(c *cluster) {
					job := schedule.Job{Name: "j", FixedRate: 5 * minute, Retries: tc.retries, Task: func(ctx context.Context) error {
						_ = taking(second)(ctx)
						return failing(tc.failures)(ctx)
					}}
					c.latency = ms
					a := c.start(job)
					c.latency = 10 * ms
					c.start(job)
					c.until(5*minute - ms)
					a.link.dieIn.Store(instant)
					c.until(10*minute - second)
					died = a.life.Err() != nil

					history := must(c.operator.History(c.Context(), "j"))
					if len(history) == 0 {
						c.Fatalf("instant %d: nothing was recorded", instant)
					}
					last, givenUp := history[0], len(c.eventsOf(schedule.EventGivenUp))
					switch succeeded := last.Outcome == shedlock.Succeeded; {
					case succeeded && (!c.last("j").done || givenUp > 0), !succeeded && (!last.GivenUp || givenUp == 0):
					case !succeeded && tc.failures < tc.retries:
					case len(c.runs) > 1+tc.retries || givenUp > 2 || givenUp > 1 && !died:
					case slices.ContainsFunc(history[1:], func(r shedlock.Run) bool { return r.Outcome == shedlock.Succeeded || r.GivenUp }):
					default:
						return
					}
					c.Errorf("instant %d: %d runs, %d reports of giving up, history %+v", instant, len(c.runs), givenUp, history)
				})
			}
		})
	}
}

// A chaos is a cluster of three nodes with one job, under random faults.
type chaos struct {
	*cluster
	random *rand.Rand
	job    schedule.Job
	nodes  [3]*node
	// pauses has the time from each acceptance to its Unlock.
	pauses [][2]time.Duration
	// succeeded has when each tick was first seen to be recorded as a success.
	succeeded map[time.Duration]time.Duration
}

const chaosPeriod = 20 * second

func (c *chaos) restart(i int) {
	n := c.node(jobs{c.job}, schedule.WithGrace(second))
	n.link.random = rand.New(rand.NewPCG(c.random.Uint64(), 0))
	c.nodes[i] = n.start()
}

// pass lets time pass, and notes the successes that are recorded meanwhile.
func (c *chaos) pass(d time.Duration) {
	for end := c.now() + d; c.now() < end; {
		c.until(min(end, c.now()+2*second))
		for _, r := range must(c.operator.History(c.Context(), "j")) {
			if tick := r.Tick.Sub(c.epoch); r.Outcome == shedlock.Succeeded && c.succeeded[tick] == 0 {
				c.succeeded[tick] = c.now()
			}
		}
	}
}

func (c *chaos) upTo(d time.Duration) time.Duration { return time.Duration(c.random.Int64N(int64(d))) }

func (c *chaos) fault() {
	i := c.random.IntN(len(c.nodes))
	// The node that ran last is the one most likely to be at work.
	if runs := c.runsOf("j"); len(runs) > 0 && c.random.IntN(2) == 0 {
		i = max(0, slices.Index(c.nodes[:], runs[len(runs)-1].node))
	}
	switch n := c.nodes[i]; c.random.IntN(7) {
	case 0:
		n.kill()
		c.restart(i)
	case 1:
		n.link.dieIn.Store(1 + c.random.Int32N(20))
		c.pass(c.upTo(chaosPeriod))
		n.kill()
		c.restart(i)
	case 2:
		go func() { _ = n.stop() }()
		c.restart(i)
	case 3:
		n.link.set([]fault{broken, silent, dropsReply}[c.random.IntN(3)])
		c.pass(c.upTo(10 * second))
		n.link.set(healthy)
	case 4, 5:
		f := []fault{flaky, flaky, broken}[c.random.IntN(3)]
		for _, f := range []fault{f, healthy} {
			for _, n := range c.nodes {
				n.link.set(f)
			}
			c.pass(c.upTo(15 * second))
		}
	case 6:
		ctx, interrupt := context.WithCancel(c.Context())
		defer interrupt()
		var accepted time.Duration
		interrupted := c.random.IntN(2) == 0
		_ = c.operator.PauseWith(ctx, "j", shedlock.PauseConfig{Accepted: func() {
			if accepted = c.now(); interrupted {
				interrupt()
			}
		}})
		c.pass(c.upTo(2 * chaosPeriod))
		c.pauses = append(c.pauses, [2]time.Duration{accepted, c.now()})
		must(c.operator.Unlock(c.Context(), "j", false))
	}
}

// check returns what is wrong with the runs of the ticks up to the one given.
func (c *chaos) check(lastTick time.Duration) (faults []string) {
	runs := c.runsOf("j")
	for i, r := range runs {
		if at := c.succeeded[r.tick]; at != 0 && r.start > at {
			faults = append(faults, fmt.Sprintf("tick %v ran at %v, after its recorded success", r.tick, r.start))
		}
		if i > 0 && (r.start < runs[i-1].end || r.token <= runs[i-1].token) {
			faults = append(faults, fmt.Sprintf("%+v overlaps %+v", r, runs[i-1]))
		}
		if i > 0 && (r.tick < runs[i-1].tick || r.tick == runs[i-1].tick && r.attempt <= runs[i-1].attempt) {
			faults = append(faults, fmt.Sprintf("%+v follows %+v", r, runs[i-1]))
		}
		for _, p := range c.pauses {
			if r.start > p[0]+300*ms && r.start < p[1] {
				faults = append(faults, fmt.Sprintf("a run started at %v, in the pause %v", r.start, p))
			}
		}
	}
	givenUp := c.ticksWith(schedule.EventGivenUp)
	for tick := runs[0].tick; tick <= lastTick; tick += chaosPeriod {
		started := slices.ContainsFunc(runs, func(r run) bool { return r.tick == tick })
		done := slices.ContainsFunc(runs, func(r run) bool { return r.tick == tick && r.done })
		switch {
		case c.succeeded[tick] != 0 && !done:
			faults = append(faults, fmt.Sprintf("tick %v is recorded as a success that it never was", tick))
		case c.succeeded[tick] != 0 || slices.Contains(givenUp, tick):
		case started || c.job.CatchUp > 0:
			faults = append(faults, fmt.Sprintf("tick %v neither succeeded nor was given up", tick))
		}
	}
	return faults
}

func TestRandomFaults(t *testing.T) {
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			simulate(t, func(cl *cluster) {
				c := &chaos{cluster: cl, random: rand.New(rand.NewPCG(uint64(seed), 0)), succeeded: map[time.Duration]time.Duration{}}
				c.latency = 3 * ms
				c.job = schedule.Job{Name: "j", FixedRate: chaosPeriod, KeepAlive: 3 * second, RetryDelay: second, Task: func(ctx context.Context) error {
					if err := taking(4 * second)(ctx); err != nil {
						return err
					}
					return failing(int(schedule.Tick(ctx).Unix() / 20 % 3))(ctx)
				}}
				c.job.Retries, c.job.CatchUp = []int{3, 3, 0}[seed%3], []int{0, 1000, 0}[seed%3]
				for i := range c.nodes {
					c.restart(i)
				}
				c.pass(chaosPeriod)
				for range 15 {
					c.pass(c.upTo(10 * second))
					c.fault()
				}
				lastTick := c.now()
				c.pass(2 * minute)
				for c.job.CatchUp > 0 && c.last("j").tick <= lastTick+chaosPeriod && c.now() < hour {
					c.pass(chaosPeriod)
				}
				for _, fault := range c.check(lastTick) {
					c.Error(fault)
				}
			})
		})
	}
}
