package jdbc_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// A read-only replica must end up with the primary's rows, whichever way they
// are logged.
func TestReplicaHasEveryLock(t *testing.T) {
	t.Parallel()
	for _, store := range mysqls {
		t.Run(store.Name, func(t *testing.T) {
			t.Parallel()
			primary := newSite(t, servers.Private(t, store, "--server-id=1", "--log-bin=binlog"))
			replica := newSite(t, servers.Private(t, store, "--server-id=2", "--relay-log=relay", "--read-only"))
			replica.follow(primary)
			for _, format := range []string{"STATEMENT", "MIXED", "ROW"} {
				primary.exec("SET GLOBAL binlog_format = " + format)
				for layout, columns := range map[string]string{"shedlock": "lock_until, locked_at, locked_by", "job_locks": "id, status, version, update_time"} {
					primary.table = layout + format
					replica.table = primary.table
					primary.writeInEveryWay(primary.open("layout=" + layout))
					primary.exec("CREATE TABLE TBL_done (n INT PRIMARY KEY)")
					replica.eventually("the replica caught up", func() bool {
						return replica.text("SELECT count(*) FROM information_schema.tables WHERE table_name = 'TBL_done'") == "1"
					})
					dumps := []string{"SELECT GROUP_CONCAT(CONCAT_WS(' ', name, " + columns + ") ORDER BY name) FROM TBL"}
					if layout == "shedlock" {
						dumps = append(dumps, "SELECT GROUP_CONCAT(CONCAT_WS(' ', name, version, data) ORDER BY name) FROM TBL_runs")
					}
					for _, dump := range dumps {
						if want, got := primary.text(dump), replica.text(dump); got != want {
							t.Errorf("%s, %s: the primary has\n%s\nand the replica\n%s", format, layout, want, got)
						}
					}
				}
			}
			// The server warns of each statement that it cannot vouch for. Only the
			// insert into job_locks is one, for its auto-increment column.
			for line := range strings.Lines(primary.server.Log()) {
				if strings.Contains(line, "Unsafe statement") && !strings.Contains(line, "FROM DUAL") {
					t.Error(line)
				}
			}
			primary.table, replica.table = "switched", "switched"
			primary.testSwitchToStatements(replica)
			primary.table = "stalled"
			primary.testStalledClaims("layout=shedlock")
		})
	}
}

// testSwitchToStatements changes the format between a read and the write that rests on it.
func (s *site) testSwitchToStatements(replica *site) {
	db := s.pool("")
	db.SetMaxIdleConns(0)
	p := s.over(db)
	c := s.prefetched(p, "job")
	s.exec("SET GLOBAL binlog_format = STATEMENT")
	s.expect(p, c, shedlock.Granted)
	const dump = "SELECT concat_ws(' ', lock_until, locked_by) FROM TBL"
	replica.eventually("the replica has the primary's row", func() bool {
		var got string
		return replica.admin.QueryRow(replica.sql(dump)).Scan(&got) == nil && got == s.text(dump)
	})
}

func (s *site) follow(primary *site) {
	source := "SOURCE"
	change := "CHANGE REPLICATION SOURCE TO GET_SOURCE_PUBLIC_KEY = 1,"
	if s.is(servers.MariaDB) {
		source, change = "MASTER", "CHANGE MASTER TO"
	}
	s.exec(fmt.Sprintf("%s %s_HOST = '127.0.0.1', %[2]s_PORT = %s, %[2]s_USER = '%[4]s', %[2]s_PASSWORD = '%[5]s'",
		change, source, primary.server.Port(), servers.User, servers.Password))
	s.exec("START REPLICA")
}

func (s *site) writeInEveryWay(p shedlock.Provider) {
	s.release(p, s.take(p, "job"))
	l, err := executor(p).Acquire(s.Context(), shedlock.Config{Name: "job", AtMostFor: long})
	s.ok(err)
	s.ok(l.Extend(s.Context(), 2*long))
	if _, ok := p.(shedlock.Batcher); ok {
		s.releaseBatch(p, s.winsBatch(p, "a", "b", "c"))
		s.winsBatch(p, "a", "b")
		s.swapsRuns(p)
	}
}

func TestTokensRiseUnderATrigger(t *testing.T) {
	for _, layout := range []string{"layout=shedlock", jobLayout} {
		t.Run(layout, func(t *testing.T) {
			on(t, mysqls, func(s *site) {
				p := s.open(layout)
				g := s.take(p, "job")
				s.exec("CREATE TABLE TBL_audit (id INT AUTO_INCREMENT PRIMARY KEY)")
				s.exec("CREATE TRIGGER TBL_audit AFTER UPDATE ON TBL FOR EACH ROW INSERT INTO TBL_audit VALUES ()")
				for range 3 {
					s.ok(p.Extend(s.Context(), shedlock.Extension{Grant: g, For: time.Second}))
					s.release(p, g)
					last := g.Token
					if g = s.take(p, "job"); g.Token <= last {
						s.Fatalf("token %d follows %d", g.Token, last)
					}
				}
			})
		})
	}
}

func TestTiDBIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, servers.Private(t, servers.MariaDB, "--version=8.0.11-TiDB-v8.5.0"))
	s.refuses(s.over(s.admin), "job", "TiDB is not supported")
}
