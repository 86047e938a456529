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

	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/watchdog"
)

const shellPath = "/bin/sh"

func shell(script string) *exec.Cmd { return exec.Command(shellPath, "-c", "--", script) }

// notifyAttached catches the signals that an attached command gets as they are.
func notifyAttached() <-chan os.Signal {
	signals := []os.Signal{syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGWINCH, syscall.SIGCONT}
	if controllingTerminal() != nil {
		signals = append(signals, syscall.SIGTSTP)
	}
	return notify(signals...)
}

// A group is a command's process group. The command leads it, so that one which
// makes a group of its own, as timeout(1) does, stays in it.
type group struct {
	id       int
	changes  chan change
	watchdog *watchdog.Watchdog
	// terminal is nil unless the command is attached and there is one.
	terminal *terminal
}

// startGroup starts the command that build returns, which has left to live.
func startGroup(build func() *exec.Cmd, attached bool, left time.Duration) (*group, error) {
	began := time.Now()
	dog, err := watchdog.Start()
	if err != nil {
		// Not %w: it is not the command that is missing.
		return nil, fmt.Errorf("start its watchdog: %v", err) //nolint:errorlint // See above.
	}
	g := &group{changes: make(chan change), watchdog: dog}
	attr := &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(attr)
	if attached {
		g.terminal = controllingTerminal()
		g.terminal.prepare(attr)
	}
	process, err := start(func() *exec.Cmd {
		cmd := build()
		cmd.Env = append(cmd.Environ(), dog.Mark)
		return cmd
	}, attr)
	if err != nil {
		g.terminal.recover(attr)
		dog.Dismiss()
		return nil, err
	}
	g.id = process.Pid
	_ = g.guard(left - time.Since(began)) // The supervisor tries again and reports.
	g.terminal.adopt(g.id)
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
		cmd.Path, cmd.Args = shellPath, append([]string{shellPath, "--", cmd.Path}, cmd.Args[1:]...)
		cmd.SysProcAttr = attr
		err = cmd.Start()
	}
	if errors.Is(err, fs.ErrNotExist) && cmd.Dir == "" {
		if _, missing := os.Stat(cmd.Path); missing == nil {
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
		_, err := syscall.Wait4(g.id, &status, syscall.WUNTRACED, nil)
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
	if g.watchdog.Guard(g.id, left) == nil {
		return nil
	}
	dog, err := watchdog.Start()
	if err != nil {
		return err
	}
	g.watchdog.Dismiss()
	g.watchdog = dog
	return dog.Guard(g.id, left-time.Since(began))
}

// alive reports whether the group still has a process, once the command's own
// has ended.
func (g *group) alive() bool {
	// As process 1 of a container, this process inherits the group's orphans.
	for {
		if pid, _ := syscall.Wait4(-g.id, nil, syscall.WNOHANG, nil); pid <= 0 {
			break
		}
	}
	if errors.Is(syscall.Kill(-g.id, 0), syscall.ESRCH) {
		return false
	}
	if !onlyZombies(g.id) {
		return true
	}
	// The look was not atomic and may have missed a fork. A signal cannot.
	g.kill()
	return !onlyZombies(g.id)
}

func (g *group) signal(sig syscall.Signal) {
	_ = syscall.Kill(-g.id, sig) // Whether it worked shows in alive.
}

// pass hands the group a signal that this process got.
func (g *group) pass(sig syscall.Signal) {
	if sig == syscall.SIGCONT {
		g.terminal.resume()
	}
	g.signal(sig)
}

// interrupt sends sig, and wakes the group in case it is stopped.
func (g *group) interrupt(sig syscall.Signal) {
	g.signal(sig)
	g.signal(syscall.SIGCONT)
}

func (g *group) kill() { g.signal(syscall.SIGKILL) }

// stopped responds to the command's being stopped by sig.
func (g *group) stopped(sig syscall.Signal) {
	if g.terminal.stopped(sig) {
		g.signal(syscall.SIGCONT)
	}
}

func (g *group) close() {
	g.terminal.reclaim()
	g.watchdog.Dismiss()
}
