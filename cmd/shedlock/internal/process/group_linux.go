package process

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// dieWithParent covers the moment before the watchdog knows the group.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// mayKillOthers reports whether root can signal other users' processes, which a
// container may forbid.
func mayKillOthers() bool {
	var data [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &data[0])
	return err != nil || data[0].Effective&(1<<unix.CAP_KILL) != 0
}
