//go:build unix

package process

import (
	"io/fs"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A terminal does job control for an attached command. Only the foreground
// group may read a terminal and gets its Ctrl-C and Ctrl-Z, and the shell knows
// only this process's group. So this process lends the foreground to the
// command, and stops when the command does. A nil terminal does nothing.
type terminal struct {
	fd int
	// own is this process's group, and command is the command's.
	own, command int
	// wanted says that the command gets the foreground whenever own has it.
	wanted bool
}

// controllingTerminal returns nil if this process has none.
var controllingTerminal = sync.OnceValue(func() *terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	own, _ := unix.Getpgid(0) // It cannot fail for the caller.
	return &terminal{fd: fd, own: own}
})

// foreground returns the foreground group of the terminal at fd, or -1.
func foreground(fd int) int {
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	if err != nil {
		return -1
	}
	return group
}

func (t *terminal) give(group int) {
	_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, group) // It fails if the terminal or the group is gone.
}

// prepare has the command start in the foreground, unless it is part of a
// pipeline, where a pager may need that. It then gets it on first use.
func (t *terminal) prepare(attr *syscall.SysProcAttr) {
	if t == nil {
		return
	}
	out, err := os.Stdout.Stat()
	piped := err == nil && out.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
	t.wanted = !piped && foreground(syscall.Stdin) >= 0
	attr.Foreground, attr.Ctty = t.wanted && foreground(t.fd) == t.own, t.fd
}

// adopt follows the command's start.
func (t *terminal) adopt(command int) {
	if t != nil {
		t.command = command
		// Taking the foreground back would stop this process. Any sooner, the
		// command would inherit the setting.
		signal.Ignore(syscall.SIGTTOU)
	}
}

// recover follows a start that failed, perhaps after it took the foreground.
func (t *terminal) recover(attr *syscall.SysProcAttr) {
	if attr.Foreground {
		t.adopt(0)
		t.give(t.own)
	}
}

// lent reports whether the command has the foreground.
func (t *terminal) lent() bool { return t != nil && foreground(t.fd) == t.command }

func (t *terminal) reclaim() {
	if t.lent() {
		t.give(t.own)
	}
}

// resume follows the shell's fg or bg.
func (t *terminal) resume() {
	if t != nil && t.wanted && foreground(t.fd) == t.own {
		t.give(t.command)
	}
}

// stopped responds to the command's being stopped by sig, and reports whether
// it should go on at once. Otherwise it goes on when this process gets CONT.
func (t *terminal) stopped(sig syscall.Signal) (goOn bool) {
	switch {
	case t == nil:
	case sig == syscall.SIGTTIN || sig == syscall.SIGTTOU:
		t.wanted = true
		if t.resume(); t.lent() {
			return true
		}
		_ = syscall.Kill(0, syscall.SIGTTIN)
	case !t.underShell():
		// Nobody could continue the job, so the system would ignore Ctrl-Z.
		return sig == syscall.SIGTSTP
	case t.lent():
		// Once caught, TSTP no longer stops a Go program.
		t.reclaim()
		_ = syscall.Kill(0, syscall.SIGSTOP)
	case sig == syscall.SIGTSTP:
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	}
	return false
}

// underShell reports whether this process's group is a job, and not the first
// group of its session, as under "ssh -t".
func (t *terminal) underShell() bool {
	session, err := unix.Getsid(0)
	return err == nil && session != t.own
}

// PassOnInterrupt gives this process's group the Ctrl-C that only the command
// got, so that a script or loop around it ends as it would have. A shell takes
// that to be so only if this process dies of it too, and shows it as code 130.
func PassOnInterrupt() {
	if t := controllingTerminal(); t != nil && t.underShell() {
		signal.Reset(syscall.SIGINT)
		_ = syscall.Kill(0, syscall.SIGINT)
		time.Sleep(time.Second) // Another thread may be the one to get it.
	}
}
