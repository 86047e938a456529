//go:build unix && !linux

package process

import "syscall"

// dieWithParent leaves it all to the watchdog.
func dieWithParent(*syscall.SysProcAttr) {}

// onlyZombies need not look: init reaps orphans at once.
func onlyZombies(int) bool { return false }
