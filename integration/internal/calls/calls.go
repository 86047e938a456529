// Package calls has the provider calls and assertions that stores' own tests share.
package calls

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

// Long is a lock that does not end during a test.
const Long = 10 * time.Minute

// T is a test whose methods end it at the first surprise.
type T struct{ *testing.T }

// OK wants no error.
func (t T) OK(err error) {
	t.Helper()
	t.Is(err, nil)
}

// Is wants an error that wraps want.
func (t T) Is(err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// Mentions wants an error whose text has want in it.
func (t T) Mentions(err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}

// Claim returns a claim with a new owner.
func Claim(name string, d time.Duration) shedlock.Claim {
	return shedlock.Claim{Name: name, Owner: "test:1:" + rand.Text(), For: d}
}

// Expect sends c and wants the verdict.
func (t T) Expect(p shedlock.Provider, c shedlock.Claim, want shedlock.Verdict) shedlock.Grant {
	t.Helper()
	a, err := p.Acquire(t.Context(), c)
	t.OK(err)
	if a.Verdict != want {
		t.Fatalf("claim of %q: got verdict %d, want %d", c.Name, a.Verdict, want)
	}
	return shedlock.Grant{Name: c.Name, Owner: c.Owner, Token: a.Token, State: a.State}
}

// Take wants the name to be granted, for [Long].
func (t T) Take(p shedlock.Provider, name string) shedlock.Grant {
	t.Helper()
	return t.Expect(p, Claim(name, Long), shedlock.Granted)
}

// Refused wants the name to be held.
func (t T) Refused(p shedlock.Provider, name string) {
	t.Helper()
	t.Expect(p, Claim(name, Long), shedlock.Held)
}

// Release wants g to be freed.
func (t T) Release(p shedlock.Provider, g shedlock.Grant) {
	t.Helper()
	t.OK(p.Release(t.Context(), shedlock.Release{Grant: g}))
}
