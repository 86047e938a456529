package servers

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// nobody is the user and group of programs that refuse to run as root.
const nobody = 65534

// A command is a program to run, as a server or once.
type command struct {
	path string
	args []string
	env  []string // added to this process's environment
	// unprivileged runs the program as nobody if this process is root.
	unprivileged bool
	// ready tells whether the server answers.
	ready probe
	// stop ends the server for good. The default is KILL.
	stop syscall.Signal
}

func (c *command) stopSignal() syscall.Signal { return cmp.Or(c.stop, syscall.SIGKILL) }

func (c *command) prepare(ctx context.Context, dir string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.path, c.args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), c.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if c.unprivileged && os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// output runs the program to its end in dir. An error includes what it printed.
func (c command) output(ctx context.Context, dir, stdin string) (string, error) {
	cmd := c.prepare(ctx, dir)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(c.path), err, out)
	}
	return string(out), nil
}

// tool runs a program to its end in dir.
func tool(ctx context.Context, dir, path string, args ...string) error {
	_, err := command{path: path, args: args}.output(ctx, dir, "")
	return err
}

// A process is a running server and the leader of its process group.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

func (c *command) start(dir, logPath string) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := c.prepare(context.Background(), dir)
	cmd.SysProcAttr.Setpgid = true
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, done: make(chan struct{})}
	dismiss, err := atExit(`kill -"$1" -"$2"`, strconv.Itoa(int(c.stopSignal())), strconv.Itoa(cmd.Process.Pid))
	go func() {
		_ = cmd.Wait() // await reports the exit status
		dismiss()
		close(p.done)
	}()
	if err != nil {
		p.end(syscall.SIGKILL)
		return nil, err
	}
	return p, nil
}

// await polls until ready succeeds, the process ends or ctx does.
func (p *process) await(ctx context.Context, ready func() error) error {
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return fmt.Errorf("the server ended with %v", p.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("the server does not answer (%w): %w", err, ctx.Err())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// end signals the process group and waits for its leader.
func (p *process) end(sig syscall.Signal) {
	select {
	case <-p.done:
	default:
		_ = syscall.Kill(-p.cmd.Process.Pid, sig) // fails only if the group is gone
		<-p.done
	}
}

// watchdogs keeps the pipes of atExit from the garbage collector, which would
// close them.
var watchdogs sync.Map

// atExit has a shell run script once this process has ended, even by KILL: the
// shell waits on a pipe that only this process writes to. dismiss calls it off.
func atExit(script string, args ...string) (dismiss func(), err error) {
	cmd := exec.Command("sh", append([]string{"-c", "read _ || { " + script + "; }", "sh"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return func() {}, err
	}
	watchdogs.Store(pipe, nil)
	return func() {
		_, _ = io.WriteString(pipe, "\n") // fails only if the shell is gone
		_ = cmd.Wait()
		watchdogs.Delete(pipe)
	}, nil
}

var tempRoot = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "shedlock-test-")
	if err != nil {
		return "", err
	}
	// The pause lets the servers end first.
	if _, err := atExit(`sleep 2; rm -rf "$1"`, dir); err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o711)
})

// tempDir makes a folder that goes away with this process.
func tempDir(name string) (string, error) {
	root, err := tempRoot()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(root, name+"-")
}

// handOver gives dir to the user of unprivileged commands.
func handOver(dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, nobody, nobody)
	})
}
