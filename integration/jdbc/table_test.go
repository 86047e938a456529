package jdbc_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/jdbc"
	"github.com/shedlock-go/shedlock/providers"
)

// finds wants Check to report on a subject, with the word in its detail or remedy.
func (s *site) finds(p shedlock.Provider, check string, severity shedlock.Severity, word string) {
	s.Helper()
	findings := p.(shedlock.Checker).Check(s.Context())
	if !slices.ContainsFunc(findings, func(f shedlock.Finding) bool {
		return f.Check == check && f.Severity == severity && f.Remedy != "" && strings.Contains(strings.ToLower(f.Detail+f.Remedy), strings.ToLower(word))
	}) {
		s.Fatalf("no %s about %s with %q in %+v", severity, check, word, findings)
	}
}

func TestSchemaMakesAHealthyTable(t *testing.T) {
	on(t, databases, func(s *site) {
		definition, err := jdbc.Schema(s.server.Store.Name, jdbc.WithTable(s.table))
		s.ok(err)
		p := s.open("create=false")
		s.refuses(p, "job", "does not exist", definition)
		s.finds(p, "table", shedlock.Danger, definition)
		s.exec(definition)
		runs, err := jdbc.RunsSchema(s.server.Store.Name, jdbc.WithTable(s.table))
		s.ok(err)
		s.exec(runs)
		s.swapsRuns(p)
		for _, f := range executor(p).Doctor(s.Context()) {
			if f.Severity != shedlock.Healthy && f.Check != "connection" {
				s.Errorf("%+v", f)
			}
		}
	})
}

func TestDroppedTableComesBack(t *testing.T) {
	on(t, databases, func(s *site) {
		p := s.open()
		s.release(p, s.take(p, "job"))
		first := s.take(p, "job")
		s.exec("DROP TABLE TBL")
		s.lost(p.Extend(s.Context(), shedlock.Extension{Grant: first, For: long}))
		s.take(p, "other")
		s.exec("DROP TABLE TBL")
		if second := s.take(p, "job"); second.Token <= first.Token {
			s.Fatalf("token %d follows %d", second.Token, first.Token)
		}
	})
}

func TestNameMustBeUnique(t *testing.T) {
	on(t, databases, func(s *site) {
		s.ourTable()
		early := s.open()
		s.exec("DROP TABLE TBL")
		s.exec(`CREATE TABLE TBL (name VARCHAR(64), lock_until TIMESTAMP(3) NULL, locked_at TIMESTAMP(3) NULL,
			locked_by VARCHAR(255), UNIQUE (name, locked_by))`)
		s.exec("CREATE INDEX TBL_plain ON TBL (name)")
		_, err := providers.Open(s.Context(), s.address())
		s.fails(err, "not unique", "CREATE UNIQUE INDEX")
		s.refuses(s.over(s.admin), "job", "not unique")
		s.finds(s.over(s.admin), "table", shedlock.Danger, "not unique")

		s.exec("INSERT INTO TBL (name) VALUES ('twice'), ('twice')")
		s.refuses(early, "twice", "unique")
		s.refuses(early, "job", "not unique")
		s.exec("DELETE FROM TBL")
		s.exec("CREATE UNIQUE INDEX TBL_unique ON TBL (name)")
		s.take(early, "job")
	})
}

func TestWrongTable(t *testing.T) {
	on(t, networked, func(s *site) {
		s.tableOf("BIGINT")
		s.refuses(s.over(s.admin), "job", "lock_until", "bigint", s.pick("DATETIME(3)", "TIMESTAMP", ""))
		s.refuses(s.over(s.admin, jdbc.WithColumns(jdbc.Columns{LockedBy: "owner"})), "job", "no column owner")
	})
}

func TestNamesAreNeverCutShort(t *testing.T) {
	on(t, databases, func(s *site) {
		p := s.open(s.pick("sql_mode=%27%27", "", ""))
		stem := strings.Repeat("表", 64)
		s.refuses(p, stem+"x", "65 characters", "limit of 64")
		s.refuses(p, stem+" ", "limit of 64")
		s.take(p, stem)
		if s.is(servers.SQLite) {
			return
		}
		resize := func(column string, length int) {
			s.exec("DELETE FROM TBL")
			s.exec(fmt.Sprintf("ALTER TABLE TBL "+s.pick("MODIFY %s", "ALTER %s TYPE", "")+" VARCHAR(%d)", column, length))
		}
		resize("name", 100)
		s.take(p, stem+"x")
		resize("name", 10)
		s.refuses(p, "0123456789x", "limit of 10")
		resize("name", 5)
		s.refuses(p, "01234 ", "limit of 5")
		resize("locked_by", 40)
		s.refuses(p, "job", "locked_by", "limit of 40")
		if rows := s.text("SELECT count(*) FROM TBL"); rows != "0" {
			s.Fatalf("%s rows were written", rows)
		}
	})
}

func TestEmojiOnUTF8MB3(t *testing.T) {
	on(t, mysqls, func(s *site) {
		s.javaTable()
		s.exec("ALTER TABLE TBL CONVERT TO CHARACTER SET utf8mb3 COLLATE utf8mb3_bin")
		p := s.open("sql_mode=%27%27")
		for _, name := range []string{"a", "a?", "a????"} {
			s.release(p, s.take(p, name))
		}
		s.refuses(p, "a😀", "utf8")
	})
}

func TestOwnIdentifiers(t *testing.T) {
	on(t, databases, func(s *site) {
		schema := s.pick(strings.Trim(s.url.Path, "/"), "public", "main")
		s.table = schema + `."` + s.table + "'s ?`; {by}.Locks" + `"`
		columns := jdbc.Columns{Name: "Order", LockUntil: `"End Time"`, LockedAt: "`$1`", LockedBy: "locked-by"}
		own := s.over(s.admin, jdbc.WithColumns(columns))
		s.table = url.QueryEscape(s.table)
		byURL := s.open("name_column=order", "lock_until_column="+url.QueryEscape(columns.LockUntil), "locked_at_column=%22$1%22", "locked_by_column=locked-by")
		for range 2 {
			g := s.take(own, "job")
			s.held(byURL, "job")
			s.release(own, g)
		}
		s.winsBatch(byURL, "job", "new", "newer")
		if findings := own.Check(s.Context()); slices.ContainsFunc(findings, func(f shedlock.Finding) bool { return f.Severity != shedlock.Healthy }) {
			s.Fatalf("%+v", findings)
		}
	})
}

// restricted returns the site as a new user sees it, who has only these rights
// on its table.
func (s *site) restricted(rights string) *site {
	user := "u" + unique()
	s.exec("CREATE USER " + user + s.pick(" IDENTIFIED BY", " PASSWORD", "") + " '" + servers.Password + "'")
	s.exec("GRANT " + rights + " ON TBL TO " + user)
	limited := *s
	limited.url.User = url.UserPassword(user, servers.Password)
	return &limited
}

func TestRights(t *testing.T) {
	on(t, networked, func(s *site) {
		s.javaTable()
		for _, rights := range []string{"SELECT, UPDATE", "SELECT, INSERT"} {
			s.finds(s.restricted(rights).open(), "rights", shedlock.Danger, "SELECT, INSERT and UPDATE")
		}
		s.refuses(s.restricted("SELECT").open(), "job", "denied", "SELECT, INSERT and UPDATE")
		user := s.restricted("SELECT, INSERT, UPDATE")
		p := user.open()
		s.release(p, s.take(p, "job"))
		s.winsBatch(p, "job", "a", "b")
		user.table += "missing"
		s.refuses(user.open(), "job", "denied", "CREATE TABLE IF NOT EXISTS", "PRIMARY KEY")
	})
}

func TestWrongZoneIsFound(t *testing.T) {
	on(t, databases, func(s *site) {
		s.ourTable()
		p := s.open("timezone=UTC")
		javaNode{s, s.zone("Asia/Shanghai")}.plant("job", 0, long)
		s.finds(p, "timezone", shedlock.Danger, "future")
	})
}

func TestListPages(t *testing.T) {
	on(t, databases, func(s *site) {
		s.javaTable()
		const count = 2100
		var values []string
		for i := range count {
			// Bytes order these otherwise than a case-blind table does.
			values = append(values, fmt.Sprintf("('%c%d', 'UNTIL', 'UNTIL', 'java-host')", "aAB"[i%3], i))
		}
		until := time.Now().Add(long).UTC().Format(timeLayout)
		s.exec("INSERT INTO TBL VALUES " + strings.ReplaceAll(strings.Join(values, ","), "UNTIL", until))
		p := s.open("timezone=UTC").(shedlock.Lister)
		for prefix, want := range map[string]int{"": count, "a": count / 3, "A": count / 3, "!": 0} {
			seen, listed := map[string]bool{}, 0
			s.ok(p.List(s.Context(), prefix, func(page []shedlock.Record) error {
				for _, r := range page {
					seen[r.Name] = true
					if listed++; !r.Held || len(page) > 1000 {
						return fmt.Errorf("%+v is in a page of %d", r, len(page))
					}
				}
				return nil
			}))
			if len(seen) != want || listed != want {
				s.Fatalf("prefix %q lists %d records with %d names, want %d", prefix, listed, len(seen), want)
			}
		}
	})
}

func TestListPrefixBeforeEmoji(t *testing.T) {
	on(t, databases, func(s *site) {
		if s.isMySQL() {
			s.javaTable()
			s.exec("ALTER TABLE TBL CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin")
		}
		p := s.open()
		s.take(p, "a😀")
		s.winsBatch(p, strings.Split("bcdefghijklmnopqrstuvwxyz", "")...)
		s.listsOnly(p, "a", "a😀")
	})
}

func (s *site) listsOnly(p shedlock.Provider, prefix, want string) {
	s.Helper()
	var names []string
	for r, err := range executor(p).List(s.Context(), prefix) {
		s.ok(err)
		names = append(names, r.Name)
	}
	if !slices.Equal(names, []string{want}) {
		s.Fatalf("listed %q", names)
	}
}
