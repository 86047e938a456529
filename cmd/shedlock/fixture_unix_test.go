//go:build unix

package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
)

// patience bounds every wait for something that should happen at once.
const patience = 45 * time.Second

// A fixture is a folder with a SQLite store and a FIFO named "alive". A command
// opens that for writing, so its end of file says that all which inherited it
// have ended.
type fixture struct {
	*testing.T
	dir   string
	url   string
	exec  *shedlock.Executor
	alive int
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, dir: t.TempDir()}
	f.url = "sqlite:" + f.path("locks.db")
	store, err := providers.Open(t.Context(), f.url)
	f.check(err)
	f.exec = shedlock.New(store)
	f.check(syscall.Mkfifo(f.path("alive"), 0o600))
	f.alive, err = syscall.Open(f.path("alive"), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	f.check(err)
	t.Cleanup(func() {
		store.Close()
		syscall.Close(f.alive)
	})
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) write(name, text string) {
	f.Helper()
	f.check(os.WriteFile(f.path(name), []byte(text), 0o700))
}

func (f *fixture) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = f.dir, append(os.Environ(), "SHEDLOCK_URL="+f.url)
	return cmd
}

func (f *fixture) groupLives() bool {
	_, err := syscall.Read(f.alive, make([]byte, 1))
	return errors.Is(err, syscall.EAGAIN)
}

func (f *fixture) eventually(what string, ok func() bool) {
	f.Helper()
	for end := time.Now().Add(patience); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (f *fixture) held(name string) bool {
	f.Helper()
	r, err := f.exec.Inspect(f.Context(), name)
	f.check(err)
	return r.Held
}

// A transcript collects a process's output.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *transcript) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *transcript) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// A child is a process that a test started.
type child struct {
	*fixture
	cmd    *exec.Cmd
	output transcript
	ended  chan struct{}
}

// start runs shedlock in a session of its own, away from any terminal.
func (f *fixture) start(args ...string) *child {
	f.Helper()
	c := &child{fixture: f, cmd: f.command("shedlock", args...)}
	c.cmd.Stdout, c.cmd.Stderr = &c.output, &c.output
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	f.check(c.cmd.Start())
	c.watch()
	return c
}

func (c *child) watch() {
	c.ended = make(chan struct{})
	go func() {
		defer close(c.ended)
		_ = c.cmd.Wait()
	}()
	c.Cleanup(func() {
		_ = c.cmd.Process.Kill()
		if c.Failed() {
			c.Logf("%s printed:\n%s", c.cmd, &c.output)
		}
	})
}

func (c *child) signal(sig syscall.Signal) {
	c.Helper()
	c.check(c.cmd.Process.Signal(sig))
}

func (c *child) await(text string) {
	c.Helper()
	c.eventually(text, func() bool { return strings.Contains(c.output.String(), text) })
}

func (c *child) exits(want int) {
	c.Helper()
	select {
	case <-c.ended:
	case <-time.After(patience):
		c.Fatal("the process did not end")
	}
	if got := c.cmd.ProcessState.ExitCode(); got != want {
		c.Fatalf("exit code %d, want %d", got, want)
	}
}
