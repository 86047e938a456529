package jdbc_test

import (
	"strings"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// inOwnDatabase moves the site to a new database, where the default table names
// are free. It returns that database's URL, ready for more parameters.
func (s *site) inOwnDatabase() (address string) {
	s.exec("CREATE DATABASE TBL")
	s.url.Path = "/" + s.table
	s.admin = s.pool("")
	base, _, _ := strings.Cut(s.address(), "table=")
	return base
}

func (s *site) tables() string {
	s.Helper()
	return s.text(s.pick(
		"SELECT count(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name LIKE 'TBL%'",
		"SELECT count(*) FROM pg_tables WHERE tablename ILIKE 'TBL%'",
		"SELECT count(*) FROM sqlite_master"))
}

func TestNoSecondTableBesideANamesake(t *testing.T) {
	on(t, networked, func(s *site) {
		address := s.inOwnDatabase()
		namesakes := []string{"SHEDLOCK"}
		if !s.isMySQL() {
			s.exec("CREATE SCHEMA app")
			namesakes = []string{`public."SHEDLOCK"`, "app.shedlock"}
		}
		for _, namesake := range namesakes {
			s.table = namesake
			theirs := s.open()
			s.take(theirs, "job")

			s.table = "shedlock"
			before, p := s.tables(), s.openURL(address)
			s.refuses(p, "job", "table="+namesake)
			s.finds(p, "table", shedlock.Danger, "table="+namesake)
			if s.tables() != before {
				s.Fatal("a table was created")
			}

			// A user who names the table gets it, and both sides are told.
			chosen := s.open()
			s.take(chosen, "job")
			s.finds(chosen, "table", shedlock.Warning, namesake)
			s.finds(p, "table", shedlock.Danger, s.pick(s.url.Path[1:], "public", "")+".shedlock")
			s.exec("DROP TABLE shedlock")
			s.exec("DROP TABLE " + namesake)
		}
		if s.isMySQL() {
			s.exec("CREATE TABLE JOB_LOCKS (id INT)")
			s.refuses(s.openURL(address+jobLayout), "job", "table=JOB_LOCKS")
		}
	})
}

func TestRolesWithSchemasOfTheirOwn(t *testing.T) {
	on(t, []*servers.Store{servers.Postgres}, func(s *site) {
		address := s.inOwnDatabase()
		var nodes []shedlock.Provider
		for range 2 {
			role := "u" + unique()
			s.exec("CREATE USER " + role + " PASSWORD '" + servers.Password + "'; CREATE SCHEMA AUTHORIZATION " + role)
			nodes = append(nodes, s.openURL(strings.Replace(address, servers.User, role, 1)))
		}
		errs := make(chan error)
		for _, p := range nodes {
			go func() { _, err := p.Acquire(s.Context(), claim("job", long)); errs <- err }()
		}
		if first, second := <-errs, <-errs; (first == nil) == (second == nil) {
			s.Fatalf("want one claim to fail, got %v and %v", first, second)
		}
		// A URL that names its schema gets a table there.
		s.exec("CREATE SCHEMA tenant; CREATE SCHEMA first")
		s.take(s.openURL(address+"search_path=tenant"), "job")
		// The run records go beside the locks, wherever a new table would go.
		s.swapsRuns(s.openURL(address + "search_path=first,tenant"))
		if schema := s.text("SELECT schemaname FROM pg_tables WHERE tablename = 'shedlock_runs'"); schema != "tenant" {
			s.Fatalf("the run records are in schema %s", schema)
		}
	})
}

func TestOperatorsCreateNothing(t *testing.T) {
	on(t, databases, func(s *site) {
		layouts := []string{"layout=shedlock"}
		if s.isMySQL() {
			layouts = append(layouts, jobLayout)
		}
		for _, layout := range layouts {
			p := s.open(layout)
			exec := executor(p)
			for r, err := range exec.List(s.Context(), "") {
				s.Fatalf("listed %+v, %v", r, err)
			}
			_, err := exec.Unlock(s.Context(), "job", true)
			s.ok(err)
			for _, f := range exec.Doctor(s.Context()) {
				if f.Severity == shedlock.Danger {
					s.Errorf("%+v", f)
				}
			}
			if runs, ok := p.(shedlock.RunStore); ok {
				records, err := runs.ReadRuns(s.Context(), []string{"job"})
				if s.ok(err); records[0].Version != 0 {
					s.Fatalf("read %+v", records)
				}
			}
			if n := s.tables(); n != "0" {
				s.Fatalf("%s: %s tables were created", layout, n)
			}
		}
	})
}
