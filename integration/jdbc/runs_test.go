package jdbc_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// swapsRuns wants run records to be created, changed and deleted.
func (s *site) swapsRuns(p shedlock.Provider) {
	s.Helper()
	store := p.(shedlock.RunStore)
	for _, data := range [][]string{{"one", "two", "three"}, {"four", "", `five\'s`}} {
		records, err := store.ReadRuns(s.Context(), []string{"a", "b", "c"})
		s.ok(err)
		for i := range records {
			records[i].Data = data[i]
		}
		swapped, err := store.SwapRuns(s.Context(), records)
		if s.ok(err); slices.Contains(swapped, false) {
			s.Fatalf("of %+v, these were swapped: %v", records, swapped)
		}
	}
}

func (s *site) keepsNoRuns(p shedlock.Provider, words ...string) {
	s.Helper()
	_, readErr := p.(shedlock.RunStore).ReadRuns(s.Context(), []string{"job"})
	_, swapErr := p.(shedlock.RunStore).SwapRuns(s.Context(), []shedlock.RunRecord{{Name: "job", Data: "text"}})
	for _, err := range []error{readErr, swapErr} {
		if s.fails(err, words...); !errors.Is(err, errors.ErrUnsupported) {
			s.Fatalf("%v does not wrap ErrUnsupported", err)
		}
	}
	s.release(p, s.take(p, "job"))
}

func TestRunRecordsThatCannotBeKept(t *testing.T) {
	on(t, databases, func(s *site) {
		s.ourTable()
		s.keepsNoRuns(s.open("create=false"), s.table+"_runs", "CREATE TABLE")
		if !s.is(servers.SQLite) {
			user := s.restricted("SELECT, INSERT, UPDATE")
			s.keepsNoRuns(user.open(), "denied", "CREATE TABLE")
			if s.isMySQL() {
				// This user is told that the table is missing, but may not create it.
				s.exec("GRANT SELECT, INSERT, UPDATE ON " + servers.Database + ".* TO " + user.url.User.Username())
				s.keepsNoRuns(user.open(), "denied", "CREATE TABLE")
			}
		}
		s.exec("CREATE TABLE TBL_runs (id INT PRIMARY KEY)")
		p := s.open()
		s.keepsNoRuns(p, "not fit", "CREATE TABLE")
		s.exec("DROP TABLE TBL_runs")
		s.swapsRuns(p)
	})
}

func TestRowsThatJavaMayUseAreNotPruned(t *testing.T) {
	on(t, databases, func(s *site) {
		alone, shared := s.open(), s.open("timezone=UTC")
		s.release(alone, s.take(alone, "go"))
		javaNode{s, time.UTC}.plant("java", -time.Hour, -time.Minute)
		prunes := func(p shedlock.Provider, name string) bool {
			seen, err := shared.Inspect(s.Context(), name)
			s.ok(err)
			deleted, err := p.(shedlock.Pruner).Prune(s.Context(), []shedlock.Record{seen})
			s.ok(err)
			return deleted[0] || p.(shedlock.Pruner).Prunable(seen)
		}
		if prunes(shared, "go") || prunes(shared, "java") || prunes(alone, "java") || !prunes(alone, "go") {
			s.Fatal("only a node without a time zone may prune, and only Go's row")
		}
		if left := s.text("SELECT min(name) FROM TBL"); left != "java" {
			s.Fatalf("the first row left is %q", left)
		}
	})
}
