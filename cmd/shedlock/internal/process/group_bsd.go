//go:build unix && !linux

package process

import "syscall"

// dieWithParent leaves it all to the watchdog, which cannot help before it knows
// the group. Were it to lead the group instead, timeout(1) would leave that.
func dieWithParent(*syscall.SysProcAttr) {}

// mayKillOthers reports whether root can signal other users' processes.
func mayKillOthers() bool { return true }
