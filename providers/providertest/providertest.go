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

	// Strict adds checks that a new provider should pass: a name that is too long
	// is an error that wraps [shedlock.ErrConfig], Unlock compares
	// [shedlock.Record.Since], and clients that come and go, like one-shot
	// processes, share locks with those that stay.
	Strict bool
	// StallWrites makes the store hold back writes to the named lock, or to all,
	// while it serves reads, as during a backup. The suite calls resume once, and
	// runs no other check meanwhile. Without it, that fault is not checked.
	StallWrites func(ctx context.Context, name string) (resume func(), err error)
	// OpenThroughLink opens one more client, whose requests pass a [Link]. Without
	// it, a claim that arrives after its sender gave up is not checked.
	OpenThroughLink func(t *testing.T) (shedlock.Provider, Link)
	// ClaimsCarryDeadline declares that the store itself refuses a claim that it
	// gets to after its context's deadline. Otherwise such a claim must be harmless
	// once it has been abandoned.
	ClaimsCarryDeadline bool
}

// A Link is a proxy between a client and its store that can keep requests back.
type Link interface {
	// OnRequest calls do once, before the next request that contains text goes on.
	OnRequest(text string, do func())
	// HoldRequests keeps that request and all later ones back.
	HoldRequests()
	// Heal delivers them, even if their sender has gone, and holds no more.
	Heal()
}

// Run checks a provider, in subtests that run at the same time. It calls open
// three times, or more with [Options.Strict]. Each call must return a client of
// the same store, as another node would have, and arrange with its t.Cleanup to
// close it. The store need not be empty: the suite uses fresh names, and leaves
// their records behind.
//
// The suite reads [shedlock.Traits] for what the store cannot do, and then
// checks that asking for it is an error.
func Run(t *testing.T, open func(t *testing.T) shedlock.Provider, options Options) {
	t.Helper()
	nodes := [3]shedlock.Provider{open(t), open(t), open(t)}
	// The checks mostly sleep, so they are not held to the limit of t.Parallel.
	// Those that load the store come after, lest they starve the timed ones, and
	// the one that stalls it comes last.
	for _, group := range [][]check{timedChecks(), loadChecks(), {{"StalledWrites", checkStalledWrites}}} {
		var wg sync.WaitGroup
		for _, c := range group {
			wg.Go(func() {
				t.Run(c.name, func(t *testing.T) { c.run(newFixture(t, open, nodes, options)) })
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
		{"Prefetch", checkPrefetch},
		{"Inspect", checkInspect},
		{"Unlock", checkUnlock},
		{"UnlockComparesSince", checkUnlockComparesSince},
		{"Pause", checkPause},
		{"Prune", checkPrune},
		{"RunRecord", checkRunRecord},
		{"RunRecordBesideLock", checkRunRecordBesideLock},
		{"LastOwner", checkLastOwner},
		{"HoldMoves", checkHoldMoves},
		{"LateClaim", checkLateClaim},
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
		{"BatchContention", checkBatchContention},
		{"InspectBatch", checkInspectBatch},
		{"RunRecordNames", checkRunRecordNames},
		{"RunRecordRace", checkRunRecordRace},
		{"OneShotClients", checkOneShotClients},
	}
}
