package redis

import (
	"fmt"
	"testing"
	"time"
)

func TestCensus(t *testing.T) {
	const (
		live    = "state=online,offset=7,lag=1"
		silent  = "state=online,offset=7,lag=9"
		copying = "state=wait_bgsave,offset=0,lag=0"
		atZero  = "state=online,offset=0,lag=0"
	)
	for _, c := range []struct {
		name     string
		written  int
		replicas []string
		want     int
	}{
		{"alone", 7, nil, 0},
		{"all keep up", 7, []string{live, live, live}, 3},
		{"one of two is silent", 7, []string{live, silent}, 1},
		{"the only one is silent", 7, []string{silent}, 1},
		{"the primary is cut off", 7, []string{silent, silent, silent}, 2},
		{"one is being copied to", 7, []string{copying, live}, 1},
		{"one loads its copy", 1 << 30, []string{atZero}, 0},
		{"nothing was written yet", 0, []string{atZero}, 1},
	} {
		text := fmt.Sprintf("# Replication\r\nrole:master\r\nmaster_replid:abc\r\nmaster_replid2:xyz\r\nmaster_repl_offset:%d\r\n", c.written)
		for i, replica := range c.replicas {
			text += fmt.Sprintf("slave%d:ip=::1,port=1,%s\r\n", i, replica)
		}
		if got := parseReplication(parseInfo(text)); got != (replication{"abc", "xyz", c.want}) {
			t.Errorf("%s: got %+v, want %d", c.name, got, c.want)
		}
	}
}

func TestQuorum(t *testing.T) {
	var q quorum
	now := time.Unix(1e9, 0)
	for _, step := range []struct {
		name  string
		after time.Duration
		seen  replication
		want  int
	}{
		{"the first report", 0, replication{"a", "0", 1}, 1},
		{"a new replica counts at once", 0, replication{"a", "0", 2}, 2},
		{"one that left still counts", time.Hour, replication{"a", "0", 1}, 2},
		{"it is back", grace / 2, replication{"a", "0", 2}, 2},
		{"it leaves again, with a new grace", grace, replication{"a", "0", 1}, 2},
		{"the grace is nearly over", grace - 1, replication{"a", "0", 1}, 2},
		{"the grace is over", 1, replication{"a", "0", 1}, 1},
		{"a promoted replica starts afresh", 0, replication{"b", "a", 0}, 0},
		{"its replica joins", 0, replication{"b", "a", 1}, 1},
		{"and leaves, with a grace", 0, replication{"b", "a", 0}, 1},
		{"a restart is no excuse", 0, replication{"c", "0", 0}, 1},
	} {
		now = now.Add(step.after)
		if got := q.update(step.seen, now, now); got != step.want {
			t.Fatalf("%s: got %d, want %d", step.name, got, step.want)
		}
	}
}
