//go:build unix

package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/descendants"
	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/watchdog"
)

const defaultShell = "/bin/sh"

// shellCommand returns the command by which the shell at path runs script.
func shellCommand(path, script string) *exec.Cmd {
	if path == defaultShell {
		// The script may start with a dash. Not every other shell takes "--".
		return exec.Command(path, "-c", "--", script)
	}
	return exec.Command(path, "-c", script)
}

// notifyAttached catches the signals that an attached command gets as they are.
func notifyAttached() <-chan os.Signal {
	signals := []os.Signal{syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGCONT}
	if controllingTerminal() != nil {
		signals = append(signals, syscall.SIGTSTP)
	}
	return notify(signals...)
}

// A group is a command and its descendants. The command leads a process group,
// and also a session unless it shares this process's terminal.
type group struct {
	descendants.Set
	changes  chan change
	watchdog *watchdog.Watchdog
	// terminal is nil unless the command is attached and there is one.
	terminal *terminal
}

// startGroup starts the command that build returns, which has left to live.
func (c *Command) startGroup(build func() *exec.Cmd, left time.Duration) (*group, error) {
	began := time.Now()
	dog, err := watchdog.Start()
	if err != nil {
		// Not %w: it is not the command that is missing.
		return nil, fmt.Errorf("start its watchdog: %v", err) //nolint:errorlint // See above.
	}
	g := &group{changes: make(chan change), watchdog: dog}
	if c.Attached {
		g.terminal = controllingTerminal()
	}
	attr := &syscall.SysProcAttr{Setsid: g.terminal == nil, Setpgid: g.terminal != nil, Credential: c.User.credential()}
	dieWithParent(attr)
	g.terminal.prepare(attr)
	process, err := start(func() *exec.Cmd {
		cmd := build()
		cmd.Env = append(cmd.Env, dog.Mark)
		return cmd
	}, attr)
	if err != nil {
		g.terminal.recover(attr)
		dog.Dismiss()
		return nil, err
	}
	g.Set = descendants.Set{Leader: process.Pid, Session: process.Pid, Mark: dog.Mark}
	if !attr.Setsid {
		g.Session, _ = unix.Getsid(0) // It cannot fail for the caller.
	}
	_ = g.guard(left - time.Since(began)) // The supervisor tries again and reports.
	g.terminal.adopt(g.Leader)
	go g.wait(process)
	return g, nil
}

func start(build func() *exec.Cmd, attr *syscall.SysProcAttr) (*os.Process, error) {
	cmd := build()
	cmd.SysProcAttr = attr
	err := cmd.Start()
	if errors.Is(err, syscall.ENOEXEC) {
		// Like a shell, take an executable of no known format for a script.
		cmd = build()
		cmd.Path, cmd.Args = defaultShell, append([]string{defaultShell, "--", cmd.Path}, cmd.Args[1:]...)
		cmd.SysProcAttr = attr
		err = cmd.Start()
	}
	if errors.Is(err, fs.ErrNotExist) {
		if _, missing := os.Stat(inDir(cmd.Dir, cmd.Path)); missing == nil {
			err = fmt.Errorf("%w; the file is there, so check the interpreter on its #! line, and that the line does not end in CRLF", err)
		}
	}
	return cmd.Process, err
}

// wait reports on the command until it ends. [os.Process.Wait] would not tell
// of a stop.
func (g *group) wait(process *os.Process) {
	defer process.Release() //nolint:errcheck // It cannot fail on Unix.
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(g.Leader, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
			continue
		case err != nil:
			err = fmt.Errorf("wait for the command: %w", err)
		case status.Signaled():
			sig := status.Signal()
			err = &ExitError{Code: 128 + int(sig), Signal: sig, Keyboard: sig == syscall.SIGINT && g.terminal.lent()}
		case !status.Exited():
			// On the BSDs, Stopped and StopSignal leave out SIGSTOP.
			g.changes <- change{stopped: syscall.Signal(status >> 8 & 0xff)}
			continue
		case status.ExitStatus() != 0:
			err = &ExitError{Code: status.ExitStatus()}
		}
		g.changes <- change{err: err}
		return
	}
}

// guard has the watchdog kill the group after left, and replaces a dead one.
func (g *group) guard(left time.Duration) error {
	began := time.Now()
	if g.watchdog.Guard(g.Set, left) == nil {
		return nil
	}
	dog, err := watchdog.Start()
	if err != nil {
		return err
	}
	g.watchdog.Dismiss()
	g.watchdog = dog
	return dog.Guard(g.Set, left-time.Since(began))
}

// alive reports whether the group still has a process, once the command's own
// has ended.
func (g *group) alive() bool {
	groups, running := g.Groups()
	for _, id := range groups {
		// As process 1 of a container, this process inherits the orphans.
		for pid := 1; pid > 0; {
			pid, _ = syscall.Wait4(-id, nil, syscall.WNOHANG, nil)
		}
	}
	// Where only zombies were seen, the scan may have missed a fork. A signal cannot.
	return running || len(groups) > 0 && g.Signal(syscall.SIGKILL)
}

// pass hands the group a signal that this process got.
func (g *group) pass(sig syscall.Signal) {
	if sig == syscall.SIGCONT {
		g.terminal.resume()
	}
	g.Signal(sig)
}

// interrupt sends sig, and wakes the group in case it is stopped.
func (g *group) interrupt(sig syscall.Signal) { g.Signal(sig, syscall.SIGCONT) }

func (g *group) kill() { g.Signal(syscall.SIGKILL) }

// stopped responds to the command's being stopped by sig.
func (g *group) stopped(sig syscall.Signal) {
	if g.terminal.stopped(sig) {
		g.Signal(syscall.SIGCONT)
	}
}

func (g *group) close() {
	g.terminal.reclaim()
	g.watchdog.Dismiss()
}
