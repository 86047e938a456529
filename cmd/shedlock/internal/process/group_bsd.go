//go:build unix && !linux

package process

import "syscall"

// dieWithParent leaves it all to the watchdog, which cannot help before it knows
// the group. Were it to lead the group instead, timeout(1) would leave that.
func dieWithParent(*syscall.SysProcAttr) {}

// onlyZombies need not look: init reaps orphans at once.
func onlyZombies(int) bool { return false }
