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
	// longest is how long one task in twenty may take; the others are instant.
	longest time.Duration
	// stubborn tasks go on writing after their context has ended.
	stubborn bool
	// period, if set, has the nodes' schedulers run the job at that rate.
	period time.Duration
	// oneShots has one-shot processes ask for a scheduled job's ticks too.
	oneShots bool
}

var kinds = []job{
	{Config: shedlock.Config{Name: "tick", KeepAlive: lease}, sharedTick: true},
	{Config: shedlock.Config{Name: "tick-fixed", AtMostFor: lease}, sharedTick: true},
	{Config: shedlock.Config{Name: "tick-long", KeepAlive: lease}, sharedTick: true, longest: lease},
	{Config: shedlock.Config{Name: "tick-own", KeepAlive: lease}, ownTick: true},
	{Config: shedlock.Config{Name: "hold", KeepAlive: lease, AtLeastFor: hold}},
	{Config: shedlock.Config{Name: "long", KeepAlive: lease}, longest: 2 * lease},
	{Config: shedlock.Config{Name: "overrun", AtMostFor: lease}, longest: 2 * lease, stubborn: true},
	{Config: shedlock.Config{Name: "plain", AtMostFor: lease}},
}

var scheduledKinds = []job{
	{Config: shedlock.Config{Name: "scheduled", KeepAlive: lease}, period: time.Second, longest: lease},
	{Config: shedlock.Config{Name: "scheduled-shared", KeepAlive: lease}, period: time.Second, oneShots: true},
}

// makeJobs returns n jobs of all kinds, without ticks if the store has none.
// If it has, each scheduled kind is added once for every 16 of those.
func makeJobs(n int, traits shedlock.Traits) []job {
	jobs := make([]job, n)
	for i := range jobs {
		jobs[i] = kinds[i%len(kinds)]
		jobs[i].Name = fmt.Sprint(jobs[i].Name, "-", i)
		if traits.NoTicks {
			jobs[i].sharedTick, jobs[i].ownTick = false, false
		}
	}
	for i := 0; i < max(1, n/16) && !traits.NoTicks; i++ {
		for _, j := range scheduledKinds {
			j.Name = fmt.Sprint(j.Name, "-", i)
			jobs = append(jobs, j)
		}
	}
	return jobs
}
