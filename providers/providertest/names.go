package providertest

import (
	"errors"
	"strings"
	"time"

	"github.com/shedlock-go/shedlock"
)

// oddParts returns parts of names that the store must keep apart.
func (f *fixture) oddParts() []string {
	parts := []string{
		"", "a{b}c", "{b}", "{}", "}{", "{", "a", "a/b", "a%2Fb", "a/", "/a", ".", "..", "a:b", "a b", "a|b", "a,b", "$a", "a.b",
		"it's", `"q"`, `back\`, "%", "_", "*", "?", "[a]", "'; DROP TABLE shedlock; --", "<script>", "报表", "report", "cafe", "NULL",
		"a:tick", "\uFFFD", "\uF8FF",
	}
	if !f.FoldsNames {
		parts = append(parts, "Report", "café", "cafe\u0301", "report ")
	}
	if !f.NoEmoji {
		parts = append(parts, "😀")
		if !f.FoldsNames {
			parts = append(parts, "😁")
		}
	}
	return parts
}

func checkNames(f *fixture) {
	// Some names are special only as a whole. They may have records from an
	// earlier run of the suite, so they get no tick.
	grants := []shedlock.Grant{}
	for _, name := range []string{"{}", ".", "..", "/", "$name"} {
		grants = append(grants, f.takeShared(name))
	}
	// Their locks are short, so they do not wait for the many below.
	f.useAndRelease(grants)

	grants = nil
	t := f.tickOrNone(1)
	for _, part := range f.oddParts() {
		grants = append(grants, f.takeTick(f.a, f.name+part, long, t))
		if part != "" {
			grants = append(grants, f.takeTick(f.a, part+f.name, long, t))
		}
	}
	f.useAndRelease(grants)
}

// useAndRelease checks that each lock of node a refuses b, and can be extended and released.
func (f *fixture) useAndRelease(grants []shedlock.Grant) {
	for _, g := range grants {
		f.refused(f.b, g.Name)
		f.ok(f.a.Extend(f.ctx, shedlock.Extension{Grant: g, For: time.Minute}))
		f.release(f.a, g)
	}
}

// takeShared takes a name that another run of the suite may hold for a while.
func (f *fixture) takeShared(name string) (g shedlock.Grant) {
	f.Helper()
	f.eventually("name "+name+" was granted", func() bool {
		c := newClaim(name, 2*patience, time.Time{})
		a, err := f.a.Acquire(f.ctx, c)
		f.ok(err)
		g = grantOf(c, a)
		return a.Verdict == shedlock.Granted
	})
	return g
}

// checkLongNames needs no declared limit: names that differ in their last
// character are either two locks or two errors.
func checkLongNames(f *fixture) {
	exec := f.executor(f.a)
	for _, filler := range []string{"x", "表"} {
		for _, length := range []int{64, 65, 255, 256, 1000} {
			stem := f.name + strings.Repeat(filler, length-len(f.name)-1)
			if len(stem) >= shedlock.MaxNameBytes {
				continue
			}
			first, err1 := exec.Acquire(f.ctx, shedlock.Config{Name: stem + "1", AtMostFor: long})
			second, err2 := exec.Acquire(f.ctx, shedlock.Config{Name: stem + "2", AtMostFor: long})
			_, failed1 := errors.AsType[*shedlock.StoreError](err1)
			_, failed2 := errors.AsType[*shedlock.StoreError](err2)
			invalid := errors.Is(err1, shedlock.ErrConfig) && errors.Is(err2, shedlock.ErrConfig)
			if length > 64 && (invalid || failed1 && failed2) {
				if f.Strict && !invalid {
					f.Fatalf("the error for a name that is too long does not wrap ErrConfig: %v", err1)
				}
				continue
			}
			if err := errors.Join(err1, err2); err != nil {
				f.Fatalf("names of %d characters: %v", length, err)
			}
			f.refused(f.b, first.Name())
			f.ok(errors.Join(first.Release(f.ctx), second.Release(f.ctx)))
		}
	}
}
