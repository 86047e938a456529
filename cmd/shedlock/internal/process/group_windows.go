package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// killedCode is the exit code of a killed command, as on Unix.
const killedCode = 128 + uint32(syscall.SIGKILL)

var defaultShell = cmp.Or(os.Getenv("ComSpec"), "cmd.exe")

// shellCommand returns the command by which the shell at path runs script.
func shellCommand(path, script string) *exec.Cmd {
	if !strings.EqualFold(filepath.Base(path), "cmd.exe") {
		return exec.Command(path, "-c", script)
	}
	cmd := exec.Command(path)
	// cmd.exe has its own rules for quotes: with /s it drops the outer two.
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: syscall.EscapeArg(cmd.Path) + ` /d /s /c "` + script + `"`}
	return cmd
}

func notifyAttached() <-chan os.Signal { return nil }

// PassOnInterrupt does nothing: on Windows, Ctrl-C reaches the whole console.
func PassOnInterrupt() {}

// A group is a job object. Windows ends its processes when its handle closes,
// and so when this process dies.
type group struct {
	job     windows.Handle
	id      uint32
	changes chan change
}

// startGroup starts the command that build returns.
func (*Command) startGroup(build func() *exec.Cmd, _ time.Duration) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("create a job object: %w", err)
	}
	g, cmd := &group{job: job, changes: make(chan change)}, build()
	if err := g.start(cmd); err != nil {
		g.close()
		return nil, err
	}
	go func() {
		err := cmd.Wait()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			err = &ExitError{Code: exit.ExitCode()}
		}
		g.changes <- change{err: err}
	}()
	return g, nil
}

func (g *group) start(cmd *exec.Cmd) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return fmt.Errorf("set up the job object: %w", err)
	}
	// While suspended, the command can start nothing outside the job.
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, new(syscall.SysProcAttr))
	cmd.SysProcAttr.CreationFlags = windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP
	if err := cmd.Start(); err != nil {
		return err
	}
	g.id = uint32(cmd.Process.Pid)
	if err := g.enrol(); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return fmt.Errorf("put it in a job object: %w", err)
	}
	return nil
}

// enrol adds the suspended command to the job and resumes its one thread.
func (g *group) enrol() error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, g.id)
	if err != nil {
		return err
	}
	defer closeHandle(process)
	if err := windows.AssignProcessToJobObject(g.job, process); err != nil {
		return err
	}
	threads, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return err
	}
	defer closeHandle(threads)
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(threads, &entry); err == nil && entry.OwnerProcessID != g.id; {
		err = windows.Thread32Next(threads, &entry)
	}
	if err != nil {
		return err
	}
	thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
	if err != nil {
		return err
	}
	defer closeHandle(thread)
	_, err = windows.ResumeThread(thread)
	return err
}

func closeHandle(h windows.Handle) { _ = windows.CloseHandle(h) }

// alive reports whether the job still has a process, or might.
func (g *group) alive() bool {
	// This is JOBOBJECT_BASIC_ACCOUNTING_INFORMATION.
	var info struct {
		_                   [4]int64
		_, _, active, ended uint32
	}
	err := windows.QueryInformationJobObject(g.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)), nil)
	return err != nil || info.active > 0
}

// interrupt sends Ctrl-Break, the one event that can be aimed at a group.
// Without a console it fails, and the group is killed after its grace period.
func (g *group) interrupt(syscall.Signal) {
	_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, g.id)
}

func (g *group) pass(sig syscall.Signal) { g.interrupt(sig) }
func (g *group) kill()                   { _ = windows.TerminateJobObject(g.job, killedCode) }
func (g *group) close()                  { closeHandle(g.job) }

// Windows has no job control, and so no watchdog for a stopped process.
func (g *group) guard(time.Duration) error { return nil }
func (g *group) stopped(syscall.Signal)    {}
