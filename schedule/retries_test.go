package schedule_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/schedule"
)

var errGateway = errors.New("the gateway is down")

// failing returns a task whose first n attempts at each tick fail.
func failing(n int) func(context.Context) error {
	return func(ctx context.Context) error {
		if schedule.Attempt(ctx) <= n {
			return errGateway
		}
		return nil
	}
}

func (c *cluster) startAll(n int, jobs ...schedule.Job) (nodes []*node) {
	for range n {
		nodes = append(nodes, c.start(jobs...))
	}
	return nodes
}

func TestRetriesAfterErrors(t *testing.T) {
	simulate(t, func(c *cluster) {
		tokyo := time.FixedZone("Tokyo", 9*60*60)
		c.startAll(3, schedule.Job{Name: "j", Cron: "0 * * * *", Zone: tokyo, Retries: 3, Task: func(ctx context.Context) error {
			l, _ := shedlock.FromContext(ctx)
			if tick := schedule.Tick(ctx); !l.Tick().Equal(tick) || tick.Location() != tokyo || l.Attempt() != schedule.Attempt(ctx) ||
				c.now() > 2*hour && !l.PreviousTick().Equal(c.epoch.Add(hour)) {
				c.Errorf("tick %v under a lock for %v after %v", tick, l.Tick(), l.PreviousTick())
			}
			return failing(2)(ctx)
		}})
		c.until(2*hour - second)
		c.wantStarts("j", hour, hour+10*second, hour+30*second)
		c.wantHistory("j", "1h0m0s #1 failed", "1h0m0s #2 failed", "1h0m0s #3 succeeded")
		c.wantEvents(schedule.EventRetry, hour, hour)
		c.wantEvents(schedule.EventGivenUp)
		if r := c.runsOf("j"); r[0].token >= r[1].token || r[1].token >= r[2].token {
			c.Errorf("the tokens of %+v do not rise", r)
		}
		c.until(2*hour + minute)
		c.wantTicks("j", hour, hour, hour, 2*hour, 2*hour, 2*hour)
	})
}

func TestATickIsGivenUpOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		job      schedule.Job
		noRuns   bool
		attempts int
	}{
		"no retries":       {job: schedule.Job{FixedRate: hour}, attempts: 1},
		"retries used up":  {job: schedule.Job{FixedRate: hour, Retries: 2}, attempts: 3},
		"next tick is due": {job: schedule.Job{FixedRate: hour, Retries: 9, RetryDelay: 25 * minute}, attempts: 2},
		"overlap":          {job: schedule.Job{FixedRate: hour, Overlap: 2}, attempts: 1},
		"fixed delay":      {job: schedule.Job{FixedDelay: hour, InitialDelay: hour}, attempts: 1},
		"no run records":   {job: schedule.Job{FixedRate: hour}, noRuns: true, attempts: 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(c *cluster) {
				tc.job.Name, tc.job.Task, c.noRuns = "j", failing(100), tc.noRuns
				c.startAll(3, tc.job)
				c.until(2*hour - second)
				c.wantTicks("j", series(hour, 0, tc.attempts)...)
				c.wantEvents(schedule.EventGivenUp, hour)
				for _, e := range c.eventsOf(schedule.EventGivenUp) {
					if e.Attempt != tc.attempts || e.Outcome != shedlock.Failed || e.Err.Error() != errGateway.Error() {
						c.Errorf("event %+v", e)
					}
				}
			})
		})
	}
}

func TestRetriesComeBeforeLaterTicksWithCatchUp(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.startAll(2, schedule.Job{Name: "j", FixedRate: minute, CatchUp: 5, Retries: 1, RetryDelay: 150 * second, Task: func(ctx context.Context) error {
			if c.now() == minute {
				return errGateway
			}
			return nil
		}})
		c.until(4 * minute)
		c.wantTicks("j", minute, minute, 2*minute, 3*minute, 4*minute)
		c.wantStarts("j", minute, 210*second, 210*second, 210*second, 4*minute)
	})
}

func TestADeadNodesRun(t *testing.T) {
	job := schedule.Job{Name: "j", FixedRate: hour, Task: taking(10 * minute)}
	t.Run("is retried within its lease and the delay", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			job := job
			job.Retries = 1
			c.startAll(3, job)
			c.until(hour + 5*minute)
			c.last("j").node.kill()
			c.until(hour + 5*minute + minute + 10*second + second)
			c.wantHistory("j", "1h0m0s #1 interrupted", "1h0m0s #2 running")
			c.until(2*hour - second)
			c.wantEvents(schedule.EventInterrupted, hour)
			c.wantEvents(schedule.EventSuccess, hour)
			c.wantEvents(schedule.EventGivenUp)
		})
	})
	t.Run("is taken up by the first node to start", func(t *testing.T) {
		simulate(t, func(c *cluster) {
			job := job
			job.Retries = 1
			n := c.start(job)
			c.until(hour + minute)
			n.kill()
			c.until(hour + 30*minute)
			c.wantHistory("j", "1h0m0s #1 interrupted")
			c.start(job)
			c.until(2*hour - second)
			c.wantStarts("j", hour, hour+30*minute+10*second)
		})
	})
	for _, overlap := range []int{0, 3} {
		t.Run("is reported by one node without retries", func(t *testing.T) {
			simulate(t, func(c *cluster) {
				job := job
				job.Overlap = overlap
				c.startAll(3, job)
				c.until(hour + 5*minute)
				c.last("j").node.kill()
				c.until(hour + 6*minute + second)
				c.wantEvents(schedule.EventGivenUp, hour)
				c.until(2*hour + 20*minute)
				c.wantHistory("j", "1h0m0s #1 interrupted, given up", "2h0m0s #1 succeeded")
				c.wantEvents(schedule.EventInterrupted, hour)
				c.wantEvents(schedule.EventGivenUp, hour)
			})
		})
	}
}

func TestAShutdownHandsARunOver(t *testing.T) {
	simulate(t, func(c *cluster) {
		// The task returns nil when it is told to stop, as a script that traps TERM does.
		job := jobs{{Name: "j", FixedRate: hour, Retries: 1, RetryDelay: 20 * minute, Task: func(ctx context.Context) error {
			_ = taking(5 * minute)(ctx)
			return nil
		}}}
		for range 4 {
			c.node(job, schedule.WithGrace(7*second)).start()
		}
		for i := range 3 {
			c.until(hour + time.Duration(i+1)*61*second)
			c.ok(c.last("j").node.stop())
			c.until(c.now() + 5*second)
			if r := c.last("j"); r.attempt != i+2 {
				c.Fatalf("5 s after shutdown %d the latest run is %+v", i+1, r)
			}
		}
		c.until(2*hour - second)
		c.wantHistory("j", "1h0m0s #1 interrupted", "1h0m0s #2 interrupted", "1h0m0s #3 interrupted", "1h0m0s #4 succeeded")
		if failures := c.eventsOf(schedule.EventFailure); len(failures) != 3 || !errors.Is(failures[0].Err, shedlock.ErrInterrupted) {
			c.Errorf("failures = %v, want three interruptions", failures)
		}
	})
}

func TestALocalRunThatIsCutShortIsNoSuccess(t *testing.T) {
	simulate(t, func(c *cluster) {
		n := c.start(schedule.Job{Name: "j", FixedRate: hour, Local: true, Task: func(ctx context.Context) error { <-ctx.Done(); return nil }})
		c.until(hour)
		c.ok(n.stop())
		c.wantEvents(schedule.EventSuccess)
		c.wantEvents(schedule.EventInterrupted, hour)
		c.wantEvents(schedule.EventGivenUp, hour)
	})
}

func TestAnOutageAtTheEndOfARunIsNoInterruption(t *testing.T) {
	simulate(t, func(c *cluster) {
		nodes := c.startAll(2, schedule.Job{Name: "j", FixedRate: hour, Retries: 1, KeepAlive: 10 * second, Task: taking(minute)})
		c.until(hour + minute - ms)
		for _, n := range nodes {
			n.link.set(broken)
		}
		c.until(hour + minute + 45*second)
		for _, n := range nodes {
			n.link.set(healthy)
		}
		c.until(2*hour - second)
		c.wantHistory("j", "1h0m0s #1 succeeded")
		c.wantEvents(schedule.EventSuccess, hour)
	})
}

func TestATickThatIsGivenBackIsRunByAnotherNode(t *testing.T) {
	for _, catchUp := range []int{0, 1} {
		simulate(t, func(c *cluster) {
			c.start(schedule.Job{Name: "j", FixedRate: hour, CatchUp: catchUp})
			c.until(hour - ms)
			grant := shedlock.Grant{Name: "j", Owner: "other"}
			must(c.store.Acquire(c.Context(), shedlock.Claim{Name: "j", Owner: grant.Owner, For: minute, Tick: c.epoch.Add(hour)}))
			c.until(hour + 5*second)
			c.ok(c.store.Release(c.Context(), shedlock.Release{Grant: grant, Abandon: true}))
			c.until(hour + minute)
			c.wantTicks("j", hour)
		})
	}
}

func TestTicksOfNodesThatRecordNothingAreNeverInterrupted(t *testing.T) {
	simulate(t, func(c *cluster) {
		c.start(schedule.Job{Name: "j", FixedRate: hour, Retries: 3})
		c.until(2*hour - ms)
		// An older version takes a tick and dies, and later Java does.
		must(c.store.Acquire(c.Context(), shedlock.Claim{Name: "j", Owner: "old:1:abc-1", For: minute, Tick: c.epoch.Add(2 * hour)}))
		c.until(2*hour + 30*minute)
		must(c.store.Acquire(c.Context(), shedlock.Claim{Name: "j", Owner: "java-host", For: minute}))
		c.until(3*hour + minute)
		c.wantHistory("j", "1h0m0s #1 succeeded", "3h0m0s #1 succeeded")
		c.wantEvents(schedule.EventInterrupted)
		c.wantMissed(hour)
	})
}

func TestADamagedOrLostRecordRepeatsAndStopsNothing(t *testing.T) {
	for _, data := range []string{"", "{broken", `{"v":1,"runs":[{"slot":-1}]}`} {
		simulate(t, func(c *cluster) {
			job := schedule.Job{Name: "j", FixedRate: hour, Retries: 3}
			c.start(job)
			c.until(hour + minute)
			record := must(c.store.ReadRuns(c.Context(), []string{"j"}))[0]
			record.Name, record.Data = "j", data
			must(c.store.SwapRuns(c.Context(), []shedlock.RunRecord{record}))
			if _, err := c.operator.History(c.Context(), "j"); (err != nil) != (data != "") {
				c.Errorf("History of %q: %v", data, err)
			}
			c.start(job)
			c.until(2*hour + minute)
			c.wantTicks("j", hour, 2*hour)
			c.wantHistory("j", "2h0m0s #1 succeeded")
		})
	}
}

func TestRetriesNeedRunRecords(t *testing.T) {
	simulate(t, func(c *cluster) {
		job := schedule.Job{Name: "j", FixedRate: second, Retries: 1, Task: nothing}
		if err := schedule.New(shedlock.New(struct{ shedlock.Provider }{c.store})).Add(job); !errors.Is(err, shedlock.ErrConfig) {
			c.Errorf("Add with a provider that keeps none = %v", err)
		}
		c.noRuns = true
		if err := c.node(jobs{job}).Run(c.Context()); !errors.Is(err, shedlock.ErrConfig) || len(c.runs) > 0 {
			c.Errorf("Run with no table = %v after %d runs", err, len(c.runs))
		}
	})
}

func TestCatchUpGoesBackForATickThatWasGivenBackUnseen(t *testing.T) {
	for _, given := range []time.Duration{second, 3 * second} {
		for _, retries := range []int{0, 1} {
			simulate(t, func(c *cluster) {
				// The next tick comes before the node would look at the lock again.
				c.start(schedule.Job{Name: "j", FixedRate: second, CatchUp: 10, Retries: retries})
				c.until(given - ms)
				grant := shedlock.Grant{Name: "j", Owner: "other"}
				must(c.store.Acquire(c.Context(), shedlock.Claim{Name: "j", Owner: grant.Owner, For: minute, Tick: c.epoch.Add(given)}))
				c.until(given + 999*ms)
				c.ok(c.store.Release(c.Context(), shedlock.Release{Grant: grant, Abandon: true}))
				c.until(5*second + ms)
				c.wantTicks("j", series(second, second, 5)...)
				c.wantMissed(second)
			})
		}
	}
}

// A grant that skips a tick must be given back, which can fail. So a node that
// reads the lock before its claim asks for no such grant.
func TestCatchUpClaimsNoTickBeyondOneThatWasGivenBack(t *testing.T) {
	for _, retries := range []int{0, 1} {
		// At one of these instants the node has read the lock, and not yet claimed it.
		for given := 4 * second; given < 6*second; given += 50 * ms {
			simulate(t, func(c *cluster) {
				c.latency = 30 * ms
				n := c.node(jobs{{Name: "j", FixedRate: second, CatchUp: 100, Retries: retries}})
				n.link.losesAbandons = true
				n.start()
				c.until(2*second - ms)
				grant := shedlock.Grant{Name: "j", Owner: "other"}
				must(c.store.Acquire(c.Context(), shedlock.Claim{Name: "j", Owner: grant.Owner, For: minute, Tick: c.epoch.Add(2 * second)}))
				c.until(given + ms)
				c.ok(c.store.Release(c.Context(), shedlock.Release{Grant: grant, Abandon: true}))
				c.until(30*second + 900*ms)
				c.wantTicks("j", series(second, second, 30)...)
			})
		}
	}
}

func TestDefaultRetryDelayFitsAShortPeriod(t *testing.T) {
	for _, job := range (jobs{{FixedRate: 8 * second}, {Cron: "*/8 * * * * *"}}) {
		simulate(t, func(c *cluster) {
			job.Name, job.Retries, job.Task = "j", 2, failing(2)
			c.until(second)
			c.start(job)
			c.until(15 * second)
			c.wantHistory("j", "8s #1 failed", "8s #2 failed", "8s #3 succeeded")
		})
	}
}

// Redis and etcd keep the owner of the last tick through its retries. So a winner
// that was cut off can give the tick back after another node has run it.
func TestTickThatIsGivenBackAfterItsRetryStopsNothing(t *testing.T) {
	for _, catchUp := range []int{0, 10} {
		for _, restart := range []bool{false, true} {
			simulate(t, func(c *cluster) {
				job := schedule.Job{Name: "j", FixedRate: hour, CatchUp: catchUp, Retries: 3}
				c.latency = 10 * ms
				n := c.start(job)
				c.until(2*hour + minute)
				c.ok(c.store.Unlock(c.Context(), must(c.store.Inspect(c.Context(), "j")), true))
				grant := shedlock.Grant{Name: "j", Owner: "other"}
				must(c.store.Acquire(c.Context(), shedlock.Claim{Name: "j", Owner: grant.Owner, For: minute, Tick: c.epoch.Add(hour)}))
				c.ok(c.store.Release(c.Context(), shedlock.Release{Grant: grant}))
				if restart {
					c.ok(n.stop())
					c.start(job)
				}
				c.until(4*hour + minute)
				c.wantTicks("j", series(hour, hour, 4)...)
				c.wantMissed(hour)
			})
		}
	}
}
