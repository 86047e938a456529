package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
)

// shared maps a *Store to the function that gets its server once.
var shared sync.Map

// Shared returns the one server of its kind that the tests of a package share.
// Use lock names, tables or databases of your own on it, and never kill it.
//
// A store that cannot be had skips the test or, with CI=true, fails it.
func Shared(t testing.TB, st *Store) *Server {
	t.Helper()
	get, _ := shared.LoadOrStore(st, sync.OnceValues(func() (*Server, error) {
		return st.Get(context.Background())
	}))
	return obtain(t, st, get.(func() (*Server, error)))
}

// Private starts a server for one test, as [Store.Start] does, and stops it
// when the test ends. It skips or fails as [Shared] does.
func Private(t testing.TB, st *Store, args ...string) *Server {
	t.Helper()
	s := obtain(t, st, func() (*Server, error) { return st.Start(t.Context(), args...) })
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Errorf("stop %s: %v", st.Name, err)
		}
	})
	return s
}

// Each runs test on the shared server of every store, in parallel subtests.
func Each(t *testing.T, test func(t *testing.T, s *Server)) {
	for _, st := range All {
		t.Run(st.Name, func(t *testing.T) {
			t.Parallel()
			test(t, Shared(t, st))
		})
	}
}

// Require ends the test if err is set. [ErrUnavailable] skips it, unless CI=true.
func Require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrUnavailable) && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func obtain(t testing.TB, st *Store, get func() (*Server, error)) *Server {
	t.Helper()
	s, err := get()
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		report(t, st, "missing", reason)
	}
	Require(t, err)
	t.Cleanup(func() {
		switch {
		case t.Failed():
			report(t, st, "failed", s.Source)
		case !t.Skipped():
			report(t, st, "passed", s.Source)
		}
	})
	return s
}

// report adds a line to the file from which "make test" draws its table.
func report(t testing.TB, st *Store, result, detail string) {
	path := os.Getenv("SHEDLOCK_TEST_REPORT")
	if path == "" {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err == nil {
		_, err = fmt.Fprintf(file, "%s\t%s\t%s\n", st.Name, result, detail)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		t.Errorf("report on %s: %v", st.Name, err)
	}
}
