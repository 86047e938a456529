package jdbc_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

func (s *site) jobFinding(p shedlock.Provider, check string, severity shedlock.Severity, detail string) {
	s.Helper()
	findings := p.(shedlock.Checker).Check(s.Context())
	if !slices.ContainsFunc(findings, func(f shedlock.Finding) bool {
		return f.Check == check && f.Severity == severity && strings.Contains(f.Detail, detail)
	}) {
		s.Errorf("want %s of %s with %q, got %+v", severity, check, detail, findings)
	}
}

func (s *site) jobsDoNotOpen(word string, params ...string) error {
	s.Helper()
	_, err := providers.Open(s.Context(), s.address(params...))
	s.fails(err, word)
	return err
}

func TestJobLocksBadRows(t *testing.T) {
	on(t, mysqls, func(s *site) {
		s.jobTable(plainTime, "twice", "twice", "odd", "future", "sound")
		s.exec("UPDATE TBL SET status = 7 WHERE name = 'odd'")
		s.exec("UPDATE TBL SET version = 9223372036854775807 WHERE name = 'future'")
		p := s.open(jobLayout)
		s.refuses(p, "twice", `"twice"`, "ids 1 and 2")
		s.refuses(p, "odd", `"odd"`, "0 or 1")
		s.refuses(p, "future", `"future"`, "set the version to 0")
		s.refuses(p, strings.Repeat("x", 256), "limit of 255")
		if running := s.text("SELECT COUNT(*) FROM TBL WHERE status = 1"); running != "0" {
			s.Fatalf("%s rows were taken", running)
		}
		s.take(p, "sound")
		s.jobFinding(p, "names", shedlock.Danger, `"twice" has several rows`)
		s.jobFinding(p, "rows", shedlock.Danger, `"odd"`)
		s.jobFinding(p, "collation", shedlock.Warning, "Report")
	})
}

func TestJobLocksListPages(t *testing.T) {
	on(t, mysqls, func(s *site) {
		s.jobTable(plainTime, "JOB", "job odd")
		s.exec("UPDATE TBL SET status = 7 WHERE name = 'job odd'")
		var want, got []string
		for i := range 2100 {
			want = append(want, fmt.Sprint("job", i))
		}
		s.exec("INSERT INTO TBL (status, description, version, name) VALUES (0, '', 0, '" + strings.Join(want, "'), (0, '', 0, '") + "')")
		var err error
		for r, failure := range executor(s.open(jobLayout)).List(s.Context(), "job") {
			if err = failure; err == nil {
				got = append(got, r.Name)
			}
		}
		if s.fails(err, `"job odd"`); !slices.Equal(got, want) {
			s.Fatalf("listed %d of %d locks", len(got), len(want))
		}
	})
}

func TestJobLocksListPrefixBeforeEmoji(t *testing.T) {
	on(t, mysqls, func(s *site) {
		s.jobTable(plainTime, strings.Split("bcdefghijklmnopqrstuvwxyz", "")...)
		s.exec("ALTER TABLE TBL CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin, ADD INDEX (name)")
		p := s.open(jobLayout)
		s.take(p, "a😀")
		s.listsOnly(p, "a", "a😀")
	})
}

func TestJobLocksBadTables(t *testing.T) {
	on(t, mysqls, func(s *site) {
		p := s.open(jobLayout, "create=false")
		s.refuses(p, "job", "does not exist", "CREATE TABLE", "version BIGINT")
		s.jobFinding(p, "table", shedlock.Danger, "does not exist")
		s.jobTable("DATETIME NULL", "job")
		s.release(p, s.take(p, "job"))

		s.exec("DELETE FROM TBL")
		for _, c := range [][2]string{
			{"MODIFY update_time BIGINT", "TIMESTAMP or DATETIME"}, {"MODIFY version INT", "make it BIGINT"},
			{"MODIFY id INT, DROP PRIMARY KEY", "primary key"}, {"DROP COLUMN status", "no column status"},
		} {
			s.exec("ALTER TABLE TBL " + c[0])
			_ = s.jobsDoNotOpen(c[1], jobLayout)
		}
	})
}

func TestJobLocksCreateTheirTable(t *testing.T) {
	on(t, mysqls, func(s *site) {
		p := s.open(jobLayout, "time_zone=%27Asia%2FTokyo%27")
		g := s.take(p, "report")
		s.take(p, "Report")
		if left := s.held(s.open(jobLayout), "report").Left; left < long/2 || left > long+time.Second {
			s.Fatalf("a lock of %v has %v left", long, left)
		}
		s.release(p, g)
		s.mustOldLock("report")
		for _, check := range []string{"table", "collation", "names", "rows"} {
			s.jobFinding(p, check, shedlock.Healthy, "")
		}
	})
}

func TestJobLocksBadURLs(t *testing.T) {
	on(t, []*servers.Store{servers.MySQL, servers.SQLite}, func(s *site) {
		for _, c := range [][2]string{
			{"layout=joblocks", "shedlock and job_locks"},
			{jobLayout + "&timezone=UTC", "no time zone"},
			{jobLayout + "&name_column=job", "fixed columns"},
		} {
			if err := s.jobsDoNotOpen(c[1], c[0]); !errors.Is(err, shedlock.ErrConfig) {
				s.Errorf("%v does not wrap ErrConfig", err)
			}
		}
		if !s.isMySQL() {
			_ = s.jobsDoNotOpen("only on MySQL", jobLayout)
		}
	})
}

func TestJobLocksOnAReadOnlyServer(t *testing.T) {
	t.Parallel()
	s := newSite(t, servers.Private(t, servers.MySQL))
	s.jobTable(plainTime, "free", "held")
	p := s.open(jobLayout)
	l, err := executor(p).Acquire(s.Context(), shedlock.Config{Name: "held", AtMostFor: long})
	s.ok(err)
	s.exec("SET GLOBAL read_only = 1")
	for _, name := range []string{"free", "held", "new"} {
		s.refuses(p, name, "read-only")
	}
	s.fails(l.Extend(s.Context(), 2*long), "read-only")
	s.jobFinding(p, "rows", shedlock.Danger, "read-only")
	s.exec("SET GLOBAL read_only = 0")
	s.ok(l.Release(s.Context()))
	s.take(p, "free")
}
