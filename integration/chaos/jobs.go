package main

import (
	"fmt"
	"time"

	"github.com/shedlock-go/shedlock"
)

const (
	nodeCount = 5
	lease     = 2 * time.Second
	hold      = 300 * time.Millisecond
	// round is how often nodes ask for the jobs that no scheduler runs.
	round = 200 * time.Millisecond
	// impatience is the store time limit of one-shot processes and of every
	// second node. The others have the default, which outlasts any fault.
	impatience = time.Second
)

// A job is one lock name, for which nodes ask at the same instants.
type job struct {
	shedlock.Config
	// sharedTick gives all nodes the same tick, and ownTick the one that each
	// reads from its clock.
	sharedTick, ownTick bool
	// longest is how long one task in twenty may take, and usual the others.
	longest, usual time.Duration
	// stubborn tasks go on writing after their context has ended.
	stubborn bool
	// period, if set, has the nodes' schedulers run the job at that rate.
	period time.Duration
	// oneShots has one-shot processes ask for those ticks too, and noScheduler
	// leaves the ticks to them alone.
	oneShots, noScheduler bool
	// retries, if set, also makes one attempt in three fail.
	retries int
	// mustSucceed jobs catch up, and have retries to spare: none may give up a tick.
	mustSucceed bool
}

var kinds = []job{
	{Name: "tick", KeepAlive: lease, sharedTick: true},
	{Name: "tick-fixed", AtMostFor: lease, sharedTick: true},
	{Name: "tick-long", KeepAlive: lease, sharedTick: true, longest: lease},
	{Name: "tick-own", KeepAlive: lease, ownTick: true},
	{Name: "hold", KeepAlive: lease, AtLeastFor: hold},
	{Name: "long", KeepAlive: lease, longest: 2 * lease},
	{Name: "overrun", AtMostFor: lease, longest: 2 * lease, stubborn: true},
	{Name: "plain", AtMostFor: lease},
}

// longLease has locks that outlast a restart of the store, and so must survive it.
var longLease = job{Name: "long-lease", KeepAlive: 6 * lease, usual: 10 * lease}

var scheduledKinds = []job{
	{Name: "scheduled", KeepAlive: lease, period: time.Second, longest: lease},
	{Name: "scheduled-shared", KeepAlive: lease, period: time.Second, oneShots: true},
	{Name: "retry", KeepAlive: lease, period: 5 * time.Second, usual: lease / 4, longest: lease, retries: 3},
	{Name: "retry-brief", KeepAlive: lease, period: time.Second, usual: lease / 8, retries: 2},
	{Name: "retry-always", KeepAlive: lease, period: 2 * time.Second, usual: lease / 8, retries: 100, mustSucceed: true},
	{Name: "retry-one-shot", KeepAlive: lease, period: 5 * time.Second, retries: 3, oneShots: true, noScheduler: true},
}

// briefJobs is how many more jobs are scheduled, so that the nodes divide every
// second tick among them and read its locks ahead.
const briefJobs = 5

// makeJobs returns n jobs of all kinds, without ticks if the store has none.
// For every 32 of those it adds a long lease and, given ticks, each scheduled kind.
func makeJobs(n int, traits shedlock.Traits) []job {
	jobs := make([]job, n)
	for i := range jobs {
		jobs[i] = kinds[i%len(kinds)]
		jobs[i].Name = fmt.Sprint(jobs[i].Name, "-", i)
		if traits.NoTicks {
			jobs[i].sharedTick, jobs[i].ownTick = false, false
		}
	}
	more := []job{longLease}
	if !traits.NoTicks {
		more = append(more, scheduledKinds...)
		for i := range briefJobs {
			jobs = append(jobs, job{Name: fmt.Sprint("scheduled-brief-", i), KeepAlive: lease, period: 2 * time.Second})
		}
	}
	for i := range max(1, n/32) {
		for _, j := range more {
			j.Name = fmt.Sprint(j.Name, "-", i)
			jobs = append(jobs, j)
		}
	}
	return jobs
}
