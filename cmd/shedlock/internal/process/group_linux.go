package process

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// dieWithParent covers the moment before the watchdog knows the group.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// onlyZombies reports whether the group has members and all have ended. They
// stay in it until they are reaped, which process 1 of a container may never do.
func onlyZombies(group int) bool {
	paths, _ := filepath.Glob("/proc/[1-9]*/stat") // The pattern is valid.
	id, found := strconv.Itoa(group), false
	for _, path := range paths {
		stat, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		// After the name come the state, the parent, the group and, in 18th place,
		// the number of threads: the first can end before the others.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) < 18 || string(fields[2]) != id {
			continue
		}
		if string(fields[0]) != "Z" || string(fields[17]) != "1" {
			return false
		}
		found = true
	}
	return found
}
