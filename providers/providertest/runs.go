package providertest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock"
)

// century is how long a pause with no end lasts.
const century = 100 * 365 * 24 * time.Hour

// runStore returns p as a RunStore, or skips the check if it keeps no run records.
func (f *fixture) runStore(p shedlock.Provider) shedlock.RunStore {
	f.Helper()
	store := optional[shedlock.RunStore](f, p)
	if _, err := store.ReadRuns(f.ctx, []string{f.name}); errors.Is(err, errors.ErrUnsupported) {
		f.Skip(err)
	}
	return store
}

// readRun returns the fixture's run record as another node reads it, and checks its data.
func (f *fixture) readRun(want string) shedlock.RunRecord {
	f.Helper()
	r := inBatches(f, []string{f.name}, optional[shedlock.RunStore](f, f.c).ReadRuns)[0]
	if r.Name != f.name || r.Data != want || (r.Version == 0) != (want == "") {
		f.Fatalf("the run record is %.200q of %q with version %d, want %.200q", r.Data, r.Name, r.Version, want)
	}
	return r
}

func (f *fixture) swapRun(store shedlock.RunStore, version int64, data string, want bool) {
	f.Helper()
	if got := inBatches(f, []shedlock.RunRecord{{Name: f.name, Data: data, Version: version}}, store.SwapRuns)[0]; got != want {
		f.Fatalf("storing %.200q over version %d: swapped is %t, want %t", data, version, got, want)
	}
}

func checkRunRecord(f *fixture) {
	stores := []shedlock.RunStore{f.runStore(f.a), f.runStore(f.b)}
	const odd = "{\"a\": 'b'}\\ %s $1 ? \r\n\t报表 😀 "
	largest := odd + strings.Repeat("x", shedlock.MaxRunRecordBytes-len(odd))
	current := f.readRun("")
	var stale []int64
	// The same data twice is two writes. The record is deleted and made anew.
	for i, data := range []string{"first", "first", largest, "", "first", odd, ""} {
		f.swapRun(stores[i%2], current.Version, data, true)
		stale = append(stale, current.Version)
		current = f.readRun(data)
		if data != "" && slices.Contains(stale, current.Version) {
			f.Fatalf("version %d came back after %v", current.Version, stale)
		}
		for _, version := range stale {
			if version != current.Version {
				f.swapRun(stores[0], version, "stale", false)
			}
			if version != 0 {
				f.swapRun(stores[1], version, "", false)
			}
		}
		f.readRun(data)
	}
}

func checkRunRecordBesideLock(f *fixture) {
	store := f.runStore(f.a)
	f.swapRun(store, 0, "kept", true)
	first := f.readRun("kept")
	if r := f.inspect(f.name); r.Held || r.Owner != "" {
		f.Fatalf("a run record made the lock %+v", r)
	}
	if _, lists := f.c.(shedlock.Lister); lists && len(f.listed()) != 0 {
		f.Fatalf("a run record is listed: %+v", f.listed())
	}
	f.takeTick(f.a, f.name, 50*time.Millisecond, f.tickOrNone(1))
	f.awaitExpiry(f.name)
	f.release(f.b, f.take(f.b, f.name, long))
	g := f.take(f.b, f.name, long)
	f.readRun("kept")
	f.swapRun(store, first.Version, "", true)
	f.shows(f.inspect(f.name), g)
	f.release(f.b, g)
}

// checkRunRecordNames sends batches in which every other swap must fail.
func checkRunRecordNames(f *fixture) {
	store := f.runStore(f.a)
	var names []string
	var records []shedlock.RunRecord
	for i, part := range append(f.oddParts(), strings.Repeat("表", 64-len(f.name))) {
		names = append(names, f.name+part)
		records = append(records, shedlock.RunRecord{Name: names[i], Data: fmt.Sprint(i)})
	}
	if swapped := inBatches(f, records, store.SwapRuns); slices.Contains(swapped, false) {
		f.Fatalf("of the new records %q, these were stored: %v", names, swapped)
	}
	records = inBatches(f, names, store.ReadRuns)
	for i := range records {
		if records[i].Data += "+"; i%2 == 1 {
			records[i].Version = 0
		}
	}
	swapped := inBatches(f, records, store.SwapRuns)
	for i, r := range inBatches(f, names, f.runStore(f.b).ReadRuns) {
		if want := fmt.Sprint(i) + []string{"+", ""}[i%2]; r.Name != names[i] || r.Data != want || swapped[i] != (i%2 == 0) {
			f.Fatalf("record %d of a batch is %+v, swapped: %t; want %q for %q", i, r, swapped[i], want, names[i])
		}
	}
}

func checkRunRecordRace(f *fixture) {
	f.runStore(f.a)
	current := f.readRun("")
	for round := range 4 {
		var winner atomic.Pointer[string]
		f.together(12, func(i int, p shedlock.Provider) {
			r := shedlock.RunRecord{Name: f.name, Data: fmt.Sprint(round, "-", i), Version: current.Version}
			swapped, err := p.(shedlock.RunStore).SwapRuns(f.ctx, []shedlock.RunRecord{r})
			if err != nil {
				f.Errorf("a racer failed: %v", err)
			} else if swapped[0] && winner.Swap(&r.Data) != nil {
				f.Errorf("round %d has two winners", round)
			}
		})
		if winner.Load() == nil {
			f.Fatalf("round %d has no winner", round)
		}
		current = f.readRun(*winner.Load())
	}
}

// checkLastOwner is for stores with run records: the owner of a tick's lock tells
// whether a run that left no record was interrupted.
func checkLastOwner(f *fixture) {
	f.runStore(f.a)
	f.needTicks()
	released := f.takeTick(f.a, f.name+"r", long, tick(1))
	f.release(f.a, released)
	expired := f.takeTick(f.a, f.name+"e", 50*time.Millisecond, tick(1))
	f.awaitExpiry(expired.Name)
	for _, g := range []shedlock.Grant{released, expired} {
		if r := f.inspect(g.Name); r.Owner != g.Owner {
			f.Fatalf("the lock that %s had shows as %+v", g.Owner, r)
		}
	}
}

// checkHoldMoves is for stores with run records: a pause is a hold of up to a
// century, and any process moves its end by repeating its claim.
func checkHoldMoves(f *fixture) {
	f.runStore(f.a)
	c := newClaim(f.name, century, time.Time{})
	f.expect(f.a, c, shedlock.Granted)
	f.refused(f.b, f.name)
	c.For = long
	move := func(p shedlock.Provider, hold time.Duration) {
		f.Helper()
		f.ok(p.Release(f.ctx, shedlock.Release{Grant: grantOf(c, f.expect(p, c, shedlock.Granted)), Hold: hold}))
	}
	move(f.b, 3*long)
	f.lasts(f.name, 3*long)
	move(f.c, century)
	// A store may cut it to the latest time that it can hold.
	if r := f.inspect(f.name); !r.Held || r.Left != 0 && r.Left < century/100 {
		f.Fatalf("a hold of a century shows as %+v", r)
	}
	move(f.a, 50*time.Millisecond)
	f.awaitExpiry(f.name)
}
