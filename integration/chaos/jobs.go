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

// makeJobs returns n jobs of all kinds, without ticks if the store has none.
func makeJobs(n int, traits shedlock.Traits) []job {
	jobs := make([]job, n)
	for i := range jobs {
		jobs[i] = kinds[i%len(kinds)]
		jobs[i].Name = fmt.Sprint(jobs[i].Name, "-", i)
		if traits.NoTicks {
			jobs[i].sharedTick, jobs[i].ownTick = false, false
		}
	}
	return jobs
}
