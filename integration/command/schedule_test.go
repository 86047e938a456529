//go:build unix

package command

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/integration/servers"
)

var (
	length = flag.Duration("length", 12*time.Second, "how long the cluster of schedulers runs")
	stalls = flag.Int("stalls", 2, "how many ticks may be missed because other tests keep the machine busy; use 0 on an idle one")
)

const (
	lease = 3 * time.Second
	// The job notes its tick. If it is the one to take the file "hang", it names
	// its scheduler and stays, so that the scheduler is killed as a holder.
	clusterJobs = `url: ${SHEDLOCK_URL}
jobs:
  - name: %s
    cron: "* * * * * *"
    keep_alive: 3s
    command: |
      echo $SHEDLOCK_TICK $SHEDLOCK_TOKEN >>runs
      if [ -e hang ]; then rm hang; echo $PPID $SHEDLOCK_TICK >holder; sleep 600; fi
`
)

func TestThreeSchedulersWithOneKilled(t *testing.T) {
	t.Parallel()
	for _, store := range []*servers.Store{servers.MySQL, servers.Redis} {
		t.Run(store.Name, func(t *testing.T) {
			t.Parallel()
			testCluster(newNode(t, servers.Shared(t, store).URL))
		})
	}
}

func testCluster(n *node) {
	n.write("jobs.yaml", fmt.Sprintf(clusterJobs, n.name))
	// One lock waits out the seconds in which a new Redis grants nothing.
	n.start("run", "--name", n.name+"-first", "--", "true").exits(0)
	began := time.Now()
	var nodes []*process
	for range 3 {
		nodes = append(nodes, n.start("schedule", "jobs.yaml"))
		time.Sleep(700 * time.Millisecond)
	}
	time.Sleep(time.Until(began.Add(*length / 3)))

	n.write("hang", "")
	n.eventually("a holder", func() bool { return len(n.lines("holder")) > 0 })
	pid, hungText, _ := strings.Cut(n.lines("holder")[0], " ")
	victim := slices.IndexFunc(nodes, func(p *process) bool { return strconv.Itoa(p.cmd.Process.Pid) == pid })
	n.check(nodes[victim].cmd.Process.Kill())
	killed, runsBefore := time.Now(), len(n.lines("runs"))
	// Its output ends only when the hung command has died with it.
	nodes[victim].exits(-1)
	time.Sleep(time.Second)
	nodes[victim] = n.start("schedule", "jobs.yaml")

	time.Sleep(time.Until(began.Add(*length)))
	n.eventually("runs to resume", func() bool { return len(n.lines("runs")) >= runsBefore+3 })
	for _, p := range nodes {
		n.check(p.cmd.Process.Signal(syscall.SIGTERM))
	}
	var logs string
	for _, p := range nodes {
		logs += p.exits(0)
	}

	hung, err := time.Parse(time.RFC3339, hungText)
	n.check(err)
	var inLease, otherwise []string
	for _, tick := range n.missedTicks() {
		if tick.After(hung) && tick.Before(killed.Add(lease)) {
			inLease = append(inLease, tick.Format(time.TimeOnly))
		} else {
			otherwise = append(otherwise, tick.Format(time.TimeOnly))
		}
	}
	n.Logf("%d runs in %v, none twice; the holder was killed at %s; missed during its lease: %v; missed otherwise: %v",
		len(n.lines("runs")), *length, killed.UTC().Format("15:04:05.000"), inLease, otherwise)
	if len(inLease) == 0 {
		n.Error("the dead holder's lease kept no tick from running")
	}
	if len(otherwise) > *stalls {
		n.Errorf("ticks were missed outside the lease; the logs:\n%s", logs)
	}
}

// missedTicks checks that ticks and tokens only rise, and returns the gaps.
func (n *node) missedTicks() (missed []time.Time) {
	var lastTick time.Time
	var lastToken int64
	for i, line := range n.lines("runs") {
		var text string
		var token int64
		_, err := fmt.Sscan(line, &text, &token)
		n.check(err)
		tick, err := time.Parse(time.RFC3339, text)
		n.check(err)
		if !tick.After(lastTick) || token <= lastToken {
			n.Fatalf("the run %q follows one with tick %v and token %d", line, lastTick, lastToken)
		}
		for gap := lastTick.Add(time.Second); i > 0 && gap.Before(tick); gap = gap.Add(time.Second) {
			missed = append(missed, gap)
		}
		lastTick, lastToken = tick, token
	}
	return missed
}
