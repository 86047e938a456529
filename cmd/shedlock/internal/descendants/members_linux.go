package descendants

import (
	"bytes"
	"os"
	"strconv"
	"syscall"
)

// members reads /proc twice, since a process can fork and exit between the
// listing and its turn in it.
func (s Set) members() (found []member) {
	seen := map[int]bool{os.Getpid(): true}
	for range 2 {
		for _, pid := range processes() {
			if seen[pid] {
				continue
			}
			seen[pid] = true
			// To kill(2), 0 and 1 mean other things than one group.
			if group, err := syscall.Getpgid(pid); err == nil && group > 1 && (group == s.Leader || s.includes(pid)) {
				found = append(found, member{group, zombie(pid)})
			}
		}
	}
	return found
}

func processes() (pids []int) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0) // What was read before an error still counts.
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// includes reports whether a process outside the leader's group is in the set.
func (s Set) includes(pid int) bool {
	if s.Session != 0 {
		session, _, errno := syscall.RawSyscall(syscall.SYS_GETSID, uintptr(pid), 0, 0)
		if inSession := errno == 0 && int(session) == s.Session; !inSession || s.Session == s.Leader {
			return inSession
		}
	}
	return s.Mark != "" && bytes.Contains(read(pid, "environ"), []byte(s.Mark+"\x00"))
}

func zombie(pid int) bool {
	stat := read(pid, "stat")
	// After the name come the state and, in 18th place, the number of threads: the
	// first thread can end before the others.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	return len(fields) >= 18 && string(fields[0]) == "Z" && string(fields[17]) == "1"
}

// read returns nothing for a process that is gone or may not be examined.
func read(pid int, file string) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
	return data
}
