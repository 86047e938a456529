package descendants

import (
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestZombieIsNotRunning(t *testing.T) {
	cmd := exec.Command("sleep", "300")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer cmd.Wait() //nolint:errcheck // It is killed.
	running := func() bool {
		_, running := Set{Leader: cmd.Process.Pid}.Groups()
		return running
	}
	if !running() {
		t.Error("a live process counts as a zombie")
	}
	if err := cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	for end := time.Now().Add(time.Minute); running(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("a zombie counts as alive")
		}
	}
}
