// Package providertest is the conformance suite for a [shedlock.Provider].
//
// It checks the Provider contract, the promises that depend on it, and all that
// Java ShedLock's shared tests check. It also checks each optional interface
// that the provider has. It runs on the real clock, for a few seconds.
package providertest

import (
	"context"
	"sync"
	"testing"

	"github.com/shedlock-go/shedlock"
)

// Options tells [Run] more about the store. The zero value is valid.
type Options struct {
	// Delete removes all that the store keeps for a name, as an operator or an
	// eviction might. Without it, the checks on deleted records are skipped.
	Delete func(ctx context.Context, name string) error
	// FoldsNames declares that the store is set up to ignore letter case,
	// accents or trailing spaces, like many existing MySQL tables.
	FoldsNames bool
	// NoEmoji declares that the store refuses names beyond Unicode's basic
	// plane, like a MySQL table in utf8mb3.
	NoEmoji bool
}

// Run checks a provider, in subtests that run at the same time. It calls open
// three times; each call must return a client of the same store, as another
// node would have, and arrange with t.Cleanup to close it. The store need not
// be empty: the suite uses fresh names, and leaves their records behind.
//
// The suite reads [shedlock.Traits] for what the store cannot do, and then
// checks that asking for it is an error.
func Run(t *testing.T, open func(t *testing.T) shedlock.Provider, options Options) {
	t.Helper()
	nodes := [3]shedlock.Provider{open(t), open(t), open(t)}
	// The checks mostly sleep, so they are not held to the limit of t.Parallel.
	// Those that load the store come after, lest they starve the timed ones.
	for _, group := range [][]check{timedChecks(), loadChecks()} {
		var wg sync.WaitGroup
		for _, c := range group {
			wg.Go(func() {
				t.Run(c.name, func(t *testing.T) { c.run(newFixture(t, nodes, options)) })
			})
		}
		wg.Wait()
	}
}

type check struct {
	name string
	run  func(*fixture)
}

func timedChecks() []check {
	return []check{
		{"LockAndUnlock", checkLockAndUnlock},
		{"Expiry", checkExpiry},
		{"AtLeastFor", checkAtLeastFor},
		{"HoldOutlastsLease", checkHoldOutlastsLease},
		{"StaleHolder", checkStaleHolder},
		{"Extend", checkExtend},
		{"ExtendNeverShortens", checkExtendNeverShortens},
		{"ExtendAfterEnd", checkExtendAfterEnd},
		{"RepeatedClaim", checkRepeatedClaim},
		{"Abandon", checkAbandon},
		{"DeletedRecord", checkDeletedRecord},
		{"KeepAlive", checkKeepAlive},
		{"ToldBeforeLoss", checkToldBeforeLoss},
		{"Reentry", checkReentry},
		{"Ticks", checkTicks},
		{"TickSurvives", checkTickSurvives},
		{"TickAbandoned", checkTickAbandoned},
		{"TickAhead", checkTickAhead},
		{"Inspect", checkInspect},
		{"Unlock", checkUnlock},
		{"Pause", checkPause},
		{"Check", checkCheck},
	}
}

func loadChecks() []check {
	return []check{
		{"Names", checkNames},
		{"LongNames", checkLongNames},
		{"Race", checkRace},
		{"Counters", checkCounters},
		{"List", checkList},
		{"Batch", checkBatch},
		{"BatchTicks", checkBatchTicks},
		{"BatchBadName", checkBatchBadName},
		{"BatchCrowd", checkBatchCrowd},
	}
}
