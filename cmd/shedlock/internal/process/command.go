// Package process runs a command under a lock, and ensures that neither the
// command nor anything that it starts outlives the lock.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/shedlock-go/shedlock"
)

// DefaultGrace is short enough for the lock to be released within the ten
// seconds that a container is given to stop.
const DefaultGrace = 5 * time.Second

// A Command is a program to run. The program and its descendants are its group.
type Command struct {
	// Args is the program and its arguments. If it is empty, Script is given to
	// Shell, or to the system's shell. A program or shell is looked up in the
	// command's own PATH and Dir.
	Args          []string
	Script, Shell string
	// Dir is the working directory, if not this process's.
	Dir string
	// Env holds "NAME=value" entries to add to the environment.
	Env []string
	// User, if set, is the account to run as. The command then inherits only
	// PATH, the locale and TZ, since any other variable may hold a secret of this
	// process, such as the store's password.
	User *User
	// Input is the standard input of a command that is not attached.
	Input string
	// Stdout and Stderr get the output, and are this process's if nil. Each is
	// written from one goroutine, also if they are equal, and never after
	// [Command.Run] has returned. While a write blocks, the command may too.
	Stdout, Stderr io.Writer
	// Zone is the time zone of SHEDLOCK_TICK_DATE; nil is UTC.
	Zone *time.Location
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

var (
	// ErrCutShort means that a command was told to end because its context did.
	ErrCutShort = errors.New("the command was cut short")
	// ErrLeftovers means that a command exited while processes that it had started
	// ran on, and that they had to be ended.
	ErrLeftovers = errors.New(`the command left processes behind, and these leftovers were ended; make it wait for its background work (in /bin/sh, "&>" may start some)`)
)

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

// Check returns a [*StartError] if the command plainly cannot start, as when the
// program is missing, so that a node which cannot run it need not take the lock
// from one that can.
func (c *Command) Check() error {
	_, err := c.prepare()
	return err
}

// prepare returns the path of the program or the shell.
func (c *Command) prepare() (path string, err error) {
	// A failed start would blame the program for a missing directory.
	if _, err := os.Stat(cmp.Or(c.Dir, "/")); err != nil {
		return "", &StartError{126, err}
	}
	if err := c.User.check(); err != nil {
		return "", &StartError{126, err}
	}
	program := cmp.Or(c.Shell, defaultShell)
	if len(c.Args) > 0 {
		program = c.Args[0]
	}
	if path, err = lookPath(program, c.Dir, c.environ()); err != nil {
		return "", startError(err)
	}
	return path, nil
}

// Run runs the command, and returns when its whole group has ended. The tick and
// the attempt go in its environment; tick may be zero.
//
// If ctx comes from a lock, the group gets TERM shortly before the lock's
// deadline and KILL at the deadline, or KILL at once if the lock is found lost.
// The error then wraps [shedlock.ErrLost]. If ctx ends otherwise, the group gets
// TERM, or the signal of an [Interrupt], and KILL after the grace period. The
// error then wraps [ErrCutShort], the context's cause and any [*ExitError]. Other
// errors are an [*ExitError], a [*StartError] or [ErrLeftovers].
func (c *Command) Run(ctx context.Context, tick time.Time, attempt int) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	path, err := c.prepare()
	if err != nil {
		return err
	}
	out, err := c.openOutput()
	if err != nil {
		return startError(err)
	}
	defer out.close()
	lock, _ := shedlock.FromContext(ctx)
	s := &supervisor{Command: c, lock: lock}
	if c.Attached {
		s.signals = notifyAttached()
	}
	s.group, err = c.startGroup(func() *exec.Cmd {
		cmd := c.build(path)
		cmd.Env = append(c.environ(), c.runVariables(lock, tick, attempt)...)
		cmd.Stdout, cmd.Stderr = out.stdout, out.stderr
		return cmd
	}, s.left())
	if err != nil {
		return startError(err)
	}
	defer s.group.close()
	return s.supervise(ctx)
}

func (c *Command) build(path string) *exec.Cmd {
	cmd := &exec.Cmd{Path: path, Args: c.Args}
	if len(c.Args) == 0 {
		cmd = shellCommand(path, c.Script)
	}
	cmd.Dir = c.Dir
	if c.Attached {
		cmd.Stdin = os.Stdin
	} else if c.Input != "" {
		cmd.Stdin = strings.NewReader(c.Input)
	}
	return cmd
}
