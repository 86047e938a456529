package watchdog

import (
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestCommandDiesIfNoOrderCame(t *testing.T) {
	dog, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	defer dog.Dismiss()
	cmd := exec.Command("sh", "-c", "echo; read line")
	cmd.Env, cmd.SysProcAttr = append(cmd.Environ(), dog.Mark), &syscall.SysProcAttr{Setpgid: true}
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := out.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	dog.pipe.Close()
	defer time.AfterFunc(30*time.Second, func() { in.Close() }).Stop()
	if err := cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("the command ended with %v", err)
	}
}
