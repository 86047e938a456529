//go:build unix

package main

import (
	"slices"
	"syscall"
	"testing"

	"github.com/shedlock-go/shedlock"
)

func (f *fixture) outcomes(name string) (newestFirst []shedlock.Outcome) {
	f.Helper()
	runs, err := f.exec.History(f.Context(), name)
	f.check(err)
	for _, r := range runs {
		newestFirst = append(newestFirst, r.Outcome)
	}
	return newestFirst
}

func TestLaterStartRepeatsAnInterruptedTick(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(sig.String(), func(t *testing.T) {
			f := newFixture(t)
			flags := []string{"--once-per", "18000d", "--retries", "1", "--keep-alive", "3s", "--wait", "1m"}
			f.run(`trap 'exit 0' TERM; echo ready; sleep 300 & wait`, flags...).signal(sig)
			retry := f.run(`echo "attempt $SHEDLOCK_ATTEMPT is ready"`, flags...)
			retry.await("attempt 2")
			retry.exits(0)
			if got := f.outcomes("job"); !slices.Equal(got, []shedlock.Outcome{shedlock.Succeeded, shedlock.Interrupted}) {
				t.Errorf("the outcomes are %v", got)
			}
		})
	}
}

func TestAcceptedPauseOutlivesItsCommand(t *testing.T) {
	f := newFixture(t)
	holder := f.run("echo ready; until [ -e go ]; do sleep 0.05; done", "--once-per", "18000d")
	pause := f.start("pause", "job")
	pause.await("accepted")
	pause.signal(syscall.SIGINT)
	pause.exits(130)
	pause.await("stays paused")
	f.start("list").await(" pausing ")
	f.write("go", "")
	holder.exits(0)
	f.start("run", "--name", "job", "--skip-exit-code", "3", "--", "true").exits(3)
	f.start("unlock", "job").exits(0)
	f.start("run", "--name", "job", "--skip-exit-code", "3", "--", "true").exits(0)
}

func TestInterruptedRunByHandIsNoSuccess(t *testing.T) {
	f := newFixture(t)
	f.write("jobs.yaml", `jobs: [{name: job, cron: "@daily", command: "trap 'exit 0' INT; echo ready; while :; do sleep 0.1; done"}]`)
	c := f.start("run-now", "jobs.yaml", "job")
	c.await("ready")
	c.signal(syscall.SIGINT)
	c.exits(130)
	if got := f.outcomes("job"); !slices.Equal(got, []shedlock.Outcome{shedlock.Interrupted}) || f.held("job") {
		t.Errorf("the outcomes are %v; the lock is held: %v", got, f.held("job"))
	}
}
