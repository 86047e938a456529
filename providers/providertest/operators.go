package providertest

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
)

// near catches a wrong zone or unit; it assumes only that the store's clock is
// within minutes of the test's.
func (f *fixture) near(t time.Time, what string) {
	f.Helper()
	if time.Since(t).Abs() > 5*time.Minute {
		f.Fatalf("%s is %v, far from now", what, t)
	}
}

func (f *fixture) shows(r shedlock.Record, g shedlock.Grant) {
	f.Helper()
	if r.Name != g.Name || !r.Held || !f.traits.NoOwner && r.Owner != g.Owner || r.Token != 0 && r.Token != g.Token {
		f.Fatalf("grant %+v shows as %+v", g, r)
	}
	if r.Left != 0 && (r.Left < long/2 || r.Left > long+f.traits.Slack+rounding) {
		f.Fatalf("a new lock of %v has %v left", long, r.Left)
	}
	if !r.Since.IsZero() {
		f.near(r.Since, "Record.Since")
	}
}

func checkInspect(f *fixture) {
	r := f.inspect(f.name)
	if r.Name != f.name || r.Held || r.Owner != "" || !r.LastTick.IsZero() {
		f.Fatalf("an unused name shows as %+v", r)
	}
	if !f.traits.NoClock {
		f.near(r.Now, "Record.Now")
	}
	g := f.take(f.a, f.name, long)
	f.shows(f.inspect(f.name), g)
	f.release(f.a, g)
	if r := f.inspect(f.name); r.Held || r.Left != 0 {
		f.Fatalf("a released lock shows as %+v", r)
	}
}

func checkList(f *fixture) {
	optional[shedlock.Lister](f, f.a)
	grants := map[string]shedlock.Grant{}
	for _, part := range []string{"a", "ab", "a/b", "%x", "_x", "*x", "?x", "[a]x", `\x`, ".x", "{x}", "报表"} {
		grants[f.name+part] = f.take(f.a, f.name+part, long)
	}
	for _, part := range []string{"", "a", "a/", "%", "_", "*", "?", "[a]", `\`, ".", "{", "报", "none"} {
		var got []string
		for r, err := range f.executor(f.b).List(f.ctx, f.name+part) {
			f.ok(err)
			f.shows(r, grants[r.Name])
			got = append(got, r.Name)
		}
		slices.Sort(got)
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(grants)), func(name string) bool { return !strings.HasPrefix(name, f.name+part) })
		if !slices.Equal(got, want) {
			f.Fatalf("prefix %q lists %q, want %q", f.name+part, got, want)
		}
	}
	if f.traits.NoTicks {
		return
	}
	// A name that has only its last tick left is listed too, and once.
	f.release(f.a, f.takeTick(f.a, f.name+"tick-free", long, tick(1)))
	f.takeTick(f.a, f.name+"tick-held", long, tick(1))
	listed := 0
	for r, err := range f.executor(f.b).List(f.ctx, f.name+"tick-") {
		f.ok(err)
		f.sameTick(r.LastTick, tick(1), "a listing")
		if listed++; r.Held != strings.HasSuffix(r.Name, "held") {
			f.Fatalf("a listing shows %+v", r)
		}
	}
	if listed != 2 {
		f.Fatalf("listed %d records, want 2", listed)
	}
}

func checkUnlock(f *fixture) {
	unlocker := optional[shedlock.Unlocker](f, f.c)
	f.ok(unlocker.Unlock(f.ctx, f.inspect(f.name), false))
	last := f.tickOrNone(1)
	first := f.takeTick(f.a, f.name, long, last)
	seen := f.inspect(f.name)
	f.ok(unlocker.Unlock(f.ctx, seen, false))
	f.is(f.a.Extend(f.ctx, shedlock.Extension{Grant: first, For: 2 * long}), shedlock.ErrLost, "extending after a forced unlock")
	f.sameTick(f.inspect(f.name).LastTick, last, "after a forced unlock")

	second := f.take(f.b, f.name, long)
	if second.Token <= first.Token {
		f.Fatalf("token %d follows %d after a forced unlock", second.Token, first.Token)
	}
	f.is(unlocker.Unlock(f.ctx, seen, true), shedlock.ErrHeld, "unlocking a lock that changed hands")
	f.sameTick(f.inspect(f.name).LastTick, last, "after a refused unlock")
	f.release(f.b, second)

	// Whose a free lock was does not matter.
	free := f.inspect(f.name)
	free.Owner = "nobody"
	f.ok(unlocker.Unlock(f.ctx, free, true))
	f.takeTick(f.a, f.name, long, last)
}

// checkUnlockComparesSince stands for Java, whose owner is only a host name: that
// host may take the lock again while an operator frees it.
func checkUnlockComparesSince(f *fixture) {
	f.needStrict()
	unlocker := optional[shedlock.Unlocker](f, f.c)
	f.take(f.a, f.name, long)
	earlier := f.inspect(f.name)
	if earlier.Since.IsZero() {
		f.Skip("the store does not keep Record.Since")
	}
	earlier.Since = earlier.Since.Add(-time.Second)
	f.is(unlocker.Unlock(f.ctx, earlier, false), shedlock.ErrHeld, "unlocking a lock that its owner has taken again")
	f.refused(f.b, f.name)
}

// listed returns the records of the fixture's names.
func (f *fixture) listed() map[string]shedlock.Record {
	f.Helper()
	records := map[string]shedlock.Record{}
	for r, err := range f.executor(f.c).List(f.ctx, f.name) {
		f.ok(err)
		records[r.Name] = r
	}
	return records
}

func checkPrune(f *fixture) {
	pruner := optional[shedlock.Pruner](f, f.a)
	// The second name lies under the first in a store that has folders.
	names := []string{f.name + "a", f.name + "a/held", f.name + "ran", f.name + "idle", f.name + "running"}
	var grants []shedlock.Grant
	for _, name := range names {
		grants = append(grants, f.takeTick(f.b, name, long, f.tickOrNone(1)))
		if name != names[1] {
			f.release(f.b, grants[len(grants)-1])
		}
	}
	before := f.listed()
	if idle, found := before[names[3]]; !found || !pruner.Prunable(idle) {
		f.Skipf("the record of a released lock is not prunable: %+v", idle)
	}
	time.Sleep(rounding)
	f.release(f.b, f.takeTick(f.b, names[2], long, f.tickOrNone(2)))
	f.take(f.b, names[4], long)

	var seen []shedlock.Record
	for _, name := range names {
		seen = append(seen, before[name])
	}
	deleted, after := inBatches(f, seen, pruner.Prune), f.listed()
	for i, want := range []bool{true, false, false, true, false} {
		if _, kept := after[names[i]]; deleted[i] != want || kept == want {
			f.Fatalf("%q is reported deleted: %t, and is still listed: %t; want it deleted: %t", names[i], deleted[i], kept, want)
		}
	}
	f.refused(f.c, names[1])
	f.refused(f.c, names[4])
	f.sameTick(after[names[2]].LastTick, f.tickOrNone(2), "a lock that was used since it was listed")
	for _, old := range []shedlock.Grant{grants[0], grants[3]} {
		if g := f.takeTick(f.b, old.Name, long, f.tickOrNone(1)); g.Token <= old.Token {
			f.Fatalf("token %d follows %d after pruning", g.Token, old.Token)
		}
	}
}

func checkPause(f *fixture) {
	optional[shedlock.Unlocker](f, f.a)
	exec := f.executor(f.a)
	g := f.take(f.b, f.name, long)
	_, err := exec.Unlock(f.ctx, f.name, false)
	f.is(err, shedlock.ErrHeld, "unlocking a run without force")
	f.release(f.b, g)

	f.ok(exec.Pause(f.ctx, f.name, long))
	f.refused(f.b, f.name)
	_, err = f.executor(f.c).Unlock(f.ctx, f.name, false)
	f.ok(err)
	f.take(f.b, f.name, long)
}

func checkCheck(f *fixture) {
	findings := optional[shedlock.Checker](f, f.a).Check(f.ctx)
	if len(findings) == 0 {
		f.Fatal("Check reports nothing")
	}
	for _, finding := range findings {
		known := slices.Contains([]shedlock.Severity{shedlock.Healthy, shedlock.Warning, shedlock.Danger}, finding.Severity)
		if !known || finding.Check == "" || finding.Detail == "" || (finding.Remedy == "") != (finding.Severity == shedlock.Healthy) {
			f.Errorf("incomplete finding: %+v", finding)
		}
	}
}
