// Package process runs a command under a lock, and sees to it that neither the
// command nor anything that it starts outlives the lock.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/shedlock-go/shedlock"
)

// DefaultGrace is short enough for the lock to be released within the ten
// seconds that a container is given to stop.
const DefaultGrace = 5 * time.Second

// A Command is a program to run in a process group of its own, with this
// process's standard output and error.
type Command struct {
	// Args is the program and its arguments. If it is empty, Script is given to
	// the system's shell.
	Args   []string
	Script string
	// Dir is the working directory, if not this process's.
	Dir string
	// Env holds "NAME=value" entries to add to this process's environment.
	Env []string
	// Lock is the configuration of the lock that the command runs under.
	Lock shedlock.Config
	// Grace is the time from TERM to KILL.
	Grace time.Duration
	// Attached makes the command stand in for this process: it gets its standard
	// input, its terminal and its signals. A process can attach one command.
	Attached bool
	// Log hears of processes that had to be ended.
	Log *slog.Logger
}

// An ExitError says that a command ran and failed.
type ExitError struct {
	// Code is the exit code, or 128 plus Signal.
	Code int
	// Signal is what killed the command, or zero.
	Signal syscall.Signal
	// Keyboard is set if Ctrl-C killed the command without reaching this
	// process's group. See [PassOnInterrupt].
	Keyboard bool
}

func (e *ExitError) Error() string {
	if e.Signal != 0 {
		return fmt.Sprintf("the command died of signal %d (%v)", int(e.Signal), e.Signal)
	}
	return fmt.Sprintf("the command exited with code %d", e.Code)
}

// A StartError says that a command could not be started.
type StartError struct {
	// Code is what a shell would exit with: 127 if the program was not found,
	// and else 126.
	Code int
	Err  error
}

func (e *StartError) Error() string { return "cannot run the command: " + e.Err.Error() }
func (e *StartError) Unwrap() error { return e.Err }

func startError(err error) error {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &StartError{127, err}
	}
	return &StartError{126, err}
}

// Check returns a [*StartError] if the program is missing or not executable, so
// that a node which cannot run it need not take the lock from one that can.
func (c *Command) Check() error {
	_, err := exec.LookPath(c.Args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return startError(err)
	}
	return nil
}

// Run runs the command, for the given tick if that is not zero, and returns
// when its whole group has ended.
//
// If ctx comes from a lock, the group gets TERM shortly before the lock's
// deadline and KILL at the deadline, or KILL at once if the lock is found lost.
// The error then wraps [shedlock.ErrLost]. If ctx ends otherwise, the group gets
// TERM, or the signal of an [Interrupt], and KILL after the grace period. Other
// errors are an [*ExitError] or a [*StartError].
func (c *Command) Run(ctx context.Context, tick time.Time) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// A failed start would blame the program for a missing directory.
	if _, err := os.Stat(cmp.Or(c.Dir, "/")); err != nil {
		return &StartError{126, err}
	}
	lock, _ := shedlock.FromContext(ctx)
	s := &supervisor{Command: c, lock: lock}
	if c.Attached {
		s.signals = notifyAttached()
	}
	var err error
	if s.group, err = startGroup(func() *exec.Cmd { return c.build(lock, tick) }, c.Attached, s.left()); err != nil {
		return startError(err)
	}
	defer s.group.close()
	return s.supervise(ctx)
}

func (c *Command) build(lock *shedlock.Lock, tick time.Time) *exec.Cmd {
	var cmd *exec.Cmd
	if len(c.Args) == 0 {
		cmd = shell(c.Script)
	} else {
		cmd = exec.Command(c.Args[0], c.Args[1:]...)
	}
	// Like a shell, follow a PATH that names the current directory.
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil
	}
	name, token, stamp := c.Lock.Name, "", ""
	if lock != nil {
		name, token = lock.Name(), strconv.FormatInt(lock.Token(), 10)
	}
	if !tick.IsZero() {
		stamp = tick.UTC().Format(time.RFC3339Nano)
	}
	cmd.Dir = c.Dir
	cmd.Env = append(append(cmd.Environ(), c.Env...), "SHEDLOCK_NAME="+name, "SHEDLOCK_TOKEN="+token, "SHEDLOCK_TICK="+stamp)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if c.Attached {
		cmd.Stdin = os.Stdin
	}
	return cmd
}
