//go:build unix

package main

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"
)

// stubborn is a shell whose grandchild ignores every request to end.
const stubborn = `exec 3>alive; sh -c 'trap "" TERM INT HUP; echo ready; sleep 300 & wait' & wait`

func (f *fixture) run(script string, flags ...string) *child {
	f.Helper()
	c := f.start(append(append([]string{"run", "--name", "job"}, flags...), "--", "sh", "-c", script)...)
	c.await("ready")
	return c
}

// groupEndsBeforeLock waits for the lock to be free, as a rival would.
func (f *fixture) groupEndsBeforeLock() {
	f.Helper()
	f.eventually("the lock to be free", func() bool { return !f.held("job") })
	if f.groupLives() {
		f.Fatal("the lock is free while a process of the command lives")
	}
}

func TestInterruptEndsGroupBeforeRelease(t *testing.T) {
	t.Parallel()
	// Under nohup the command would inherit the ignored signal. A handler is not inherited.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		t.Run(sig.String(), func(t *testing.T) {
			f := newFixture(t)
			c := f.run(stubborn, "--at-most-for", "1h", "--grace", "300ms")
			if !f.groupLives() {
				t.Fatal("the group does not show as alive")
			}
			sent := time.Now()
			c.signal(sig)
			f.groupEndsBeforeLock()
			if took := time.Since(sent); took < 300*time.Millisecond {
				t.Errorf("the group got only %v of its grace", took)
			}
			c.exits(128 + int(sig))
		})
	}
}

func TestGroupDiesWithWrapper(t *testing.T) {
	f := newFixture(t)
	c := f.run(stubborn, "--at-most-for", "1h")
	// A supervisor may kill the wrapper's whole group.
	f.check(syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL))
	f.eventually("the group to end", func() bool { return !f.groupLives() })
}

func TestGroupEndsBeforeLockOfStoppedWrapper(t *testing.T) {
	f := newFixture(t)
	// The pause before "ready" lets the deadline move first.
	c := f.run("sleep 2.5;"+stubborn, "--keep-alive", "3s")
	c.signal(syscall.SIGSTOP)
	f.groupEndsBeforeLock()
	c.signal(syscall.SIGCONT)
	c.exits(exitLost)
}

func TestGroupEndsBeforeLockRunsOut(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"plain":  {"--at-most-for", "3s"},
		"capped": {"--at-most-for", "4s", "--keep-alive", "3s"},
	} {
		t.Run(name, func(t *testing.T) {
			f, began := newFixture(t), time.Now()
			c := f.run(`trap 'echo warned; exit 0' TERM;`+stubborn, append(flags, "--grace", "1h")...)
			c.await("warned")
			if took := time.Since(began); took < 2*time.Second {
				t.Errorf("the command got only %v of its lock", took)
			}
			f.groupEndsBeforeLock()
			c.exits(exitLost)
			c.await("lock was lost")
		})
	}
}

func TestObedientCommandThatIsCutShortIsNoSuccess(t *testing.T) {
	f := newFixture(t)
	f.run(`trap 'exit 0' TERM; echo ready; sleep 300 & wait`, "--at-most-for", "2s").exits(exitLost)
}

func TestHealthyKeepAliveSendsNoSignal(t *testing.T) {
	f := newFixture(t)
	f.run("echo ready; sleep 7", "--keep-alive", "3s", "--at-least-for", "4s", "--grace", "1h").exits(0)
}

func TestLockLostEarlyEndsGroupWithoutGrace(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"running", "in its grace period"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			// The deadline is an hour away, and renewals come each second.
			c := f.run(stubborn, "--keep-alive", "3s", "--at-least-for", "1h", "--grace", "1h")
			if name != "running" {
				c.signal(syscall.SIGTERM)
			}
			_, err := f.exec.Unlock(t.Context(), "job", true)
			f.check(err)
			c.exits(exitLost)
			c.await("unlocked")
			if f.groupLives() {
				t.Error("a process outlived the wrapper")
			}
		})
	}
}

func TestSignalsArePassedOn(t *testing.T) {
	f := newFixture(t)
	c := f.run(`trap 'echo usr1' USR1; trap 'echo term; trap "exit 9" TERM; echo again' TERM; echo ready; while :; do sleep 0.1; done`, "--grace", "1h")
	c.signal(syscall.SIGUSR1)
	c.await("usr1")
	c.signal(syscall.SIGTERM)
	c.await("again")
	c.signal(syscall.SIGTERM)
	c.exits(9)
}

func TestPauseWaitsForRun(t *testing.T) {
	f := newFixture(t)
	holder := f.run("echo ready; sleep 300")
	pause := f.start("pause", "job", "--for", "1h")
	pause.await("Waiting")
	pause.signal(syscall.SIGINT)
	pause.exits(130)

	pause = f.start("pause", "job", "--for", "1h")
	pause.await("Waiting")
	if strings.Contains(pause.output.String(), "Paused") {
		t.Fatal("the pause did not wait for the run")
	}
	holder.signal(syscall.SIGTERM)
	pause.exits(0)
}

func TestInterruptedCommandThatExitsWithZero(t *testing.T) {
	const obedient = `trap 'exit 0' TERM; echo ready; sleep 300 & wait`
	f := newFixture(t)
	c := f.run(obedient)
	c.signal(syscall.SIGTERM)
	c.exits(0)

	c = f.run(obedient, "--once-per", "18000d")
	c.signal(syscall.SIGTERM)
	c.exits(128 + int(syscall.SIGTERM))
	c.await("cut short")
}

func TestLogThatNobodyReadsHoldsNoLockAndBlocksNoShutdown(t *testing.T) {
	f := newFixture(t)
	f.write("jobs.yaml", `jobs: [{name: job, fixed_rate: 100ms, command: "echo run >>runs"}]`)
	r, w, err := os.Pipe()
	f.check(err)
	defer r.Close()
	defer w.Close()
	f.check(w.SetWriteDeadline(time.Now().Add(500 * time.Millisecond)))
	if _, err := w.Write(make([]byte, 2<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the pipe is not full: %v", err)
	}
	c := &child{fixture: f, cmd: f.command("shedlock", "schedule", "jobs.yaml")}
	c.cmd.Stderr = w
	f.check(c.cmd.Start())
	c.watch()
	f.eventually("three runs", func() bool { return strings.Count(f.read("runs"), "run") >= 3 })
	c.signal(syscall.SIGTERM)
	c.exits(0)
	if f.held("job") {
		t.Error("the lock is still held")
	}
}
