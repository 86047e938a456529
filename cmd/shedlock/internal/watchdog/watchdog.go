//go:build unix

// Package watchdog kills a command and its descendants on behalf of a program
// that no longer can, because it was killed or stopped.
//
// The watchdog is the same executable, started again with a pipe as its
// standard input. This package's init function takes it over. Go initializes
// packages as soon as their imports allow, so importing next to nothing (not
// even fmt) lets the watchdog start before any store's client is initialized.
package watchdog

import (
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/shedlock-go/shedlock/cmd/shedlock/internal/descendants"
)

// name is the watchdog's only argument. It leaves out the program's name, so
// that killing by that name spares the watchdog.
const name = "lock-watchdog"

const (
	markName   = "SHEDLOCK_WATCHDOG"
	markPrefix = markName + "="
)

// An order is a command's leader and session and the nanoseconds that it has
// left, as three little-endian numbers. A pipe delivers so few bytes whole.
type order [24]byte

func newOrder(command descendants.Set, left time.Duration) (o order) {
	for i := range 8 {
		o[i], o[8+i], o[16+i] = byte(int64(command.Leader)>>(8*i)), byte(int64(command.Session)>>(8*i)), byte(left>>(8*i))
	}
	return o
}

func (o order) read() (leader, session int, left time.Duration) {
	for i := range 8 {
		leader |= int(o[i]) << (8 * i)
		session |= int(o[8+i]) << (8 * i)
		left |= time.Duration(o[16+i]) << (8 * i)
	}
	return leader, session, left
}

func init() {
	if len(os.Args) == 1 && os.Args[0] == name {
		// A service manager may ask all of a service's processes to end. This one
		// must be the last.
		signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
		serve(os.Stdin)
		os.Exit(0)
	}
}

// serve kills the command of the latest order when its time is up or orders end.
func serve(pipe io.Reader) {
	orders := make(chan order)
	go func() {
		defer close(orders)
		for {
			var o order
			if _, err := io.ReadFull(pipe, o[:]); err != nil {
				return
			}
			orders <- o
		}
	}()
	// The mark alone finds a command whose program died before its first order.
	command := descendants.Set{Mark: markPrefix + os.Getenv(markName)}
	var due <-chan time.Time
	for open := true; open; {
		var o order
		select {
		case o, open = <-orders:
			if open {
				var left time.Duration
				command.Leader, command.Session, left = o.read()
				due = time.After(left)
			}
		case <-due:
			open = false
		}
	}
	// A process may move to a new group just as its old one is killed.
	for try := 0; try < 10 && command.Signal(syscall.SIGKILL); try++ {
		time.Sleep(10 * time.Millisecond)
	}
}

// A Watchdog is a running watchdog process.
type Watchdog struct {
	// Mark goes in the environment of the command to guard.
	Mark    string
	process *os.Process
	pipe    *os.File
}

// Start starts a watchdog that guards nothing yet. It has a session of its own,
// out of reach of the terminal and of signals to the caller's group.
func Start() (*Watchdog, error) {
	// Unlike a path, this still names the running program after an upgrade.
	self := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		var err error
		if self, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	mark := markPrefix + strconv.Itoa(os.Getpid()) + "-" + strconv.FormatUint(rand.Uint64(), 36)
	process, err := os.StartProcess(self, []string{name}, &os.ProcAttr{
		Env:   append([]string{mark}, os.Environ()...),
		Files: []*os.File{r, nil, os.Stderr},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		w.Close()
		return nil, err
	}
	return &Watchdog{mark, process, w}, nil
}

// Guard has the command killed after left, unless Guard or [Watchdog.Dismiss] is
// called first, and at once if this process dies. An error means that the
// watchdog is gone or does not read.
func (w *Watchdog) Guard(command descendants.Set, left time.Duration) error {
	if err := w.pipe.SetWriteDeadline(time.Now().Add(time.Second)); err != nil {
		return err
	}
	o := newOrder(command, left)
	_, err := w.pipe.Write(o[:])
	return err
}

// Dismiss ends the watchdog and leaves the command alone.
func (w *Watchdog) Dismiss() {
	// Both fail only for a process that has ended already.
	_ = w.process.Kill()
	_, _ = w.process.Wait()
	w.pipe.Close()
}
