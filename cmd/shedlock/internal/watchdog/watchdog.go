//go:build unix

// Package watchdog kills a process group on behalf of a program that no longer
// can, because it was killed or stopped.
//
// The watchdog is the same executable, started again with a pipe as its
// standard input. This package's init function takes it over. Go initializes
// packages as soon as their imports allow, so importing next to nothing (not
// even fmt) lets the watchdog start before any store's client is initialized.
package watchdog

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// name is the watchdog's only argument. It leaves out the program's name, so
// that killing by that name spares the watchdog.
const name = "lock-watchdog"

const (
	markName   = "SHEDLOCK_WATCHDOG"
	markPrefix = markName + "="
)

// An order is a process group and the nanoseconds that it has left, as two
// little-endian numbers. A pipe delivers so few bytes whole.
type order [16]byte

func newOrder(group int, left time.Duration) (o order) {
	for i := range 8 {
		o[i], o[8+i] = byte(int64(group)>>(8*i)), byte(left>>(8*i))
	}
	return o
}

func (o order) read() (group int, left time.Duration) {
	for i := range 8 {
		group |= int(o[i]) << (8 * i)
		left |= time.Duration(o[8+i]) << (8 * i)
	}
	return group, left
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

// serve kills the group of the latest order when its time is up or orders end.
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
	var group int
	var due <-chan time.Time
	for open := true; open; {
		var o order
		select {
		case o, open = <-orders:
			if open {
				var left time.Duration
				group, left = o.read()
				due = time.After(left)
			}
		case <-due:
			open = false
		}
	}
	if group == 0 {
		killMarked(markPrefix + os.Getenv(markName))
	}
	kill(group)
}

// killMarked kills the groups of the processes that have mark in their
// environment, where there is a /proc to tell. The program may have died after
// it started the command and before its first order.
func killMarked(mark string) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		environment, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
		if group, err := syscall.Getpgid(pid); err == nil && bytes.Contains(environment, []byte(mark+"\x00")) {
			kill(group)
		}
	}
}

func kill(group int) {
	// To kill, 0 and 1 mean other things than one group.
	if group > 1 {
		_ = syscall.Kill(-group, syscall.SIGKILL) // The group may be gone.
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

// Guard has the group killed after left, unless Guard or [Watchdog.Dismiss] is
// called first, and at once if this process dies. An error means that the
// watchdog is gone or does not read.
func (w *Watchdog) Guard(group int, left time.Duration) error {
	if err := w.pipe.SetWriteDeadline(time.Now().Add(time.Second)); err != nil {
		return err
	}
	o := newOrder(group, left)
	_, err := w.pipe.Write(o[:])
	return err
}

// Dismiss ends the watchdog and leaves the group alone.
func (w *Watchdog) Dismiss() {
	// Both fail only for a process that has ended already.
	_ = w.process.Kill()
	_, _ = w.process.Wait()
	w.pipe.Close()
}
