//go:build unix

// Package descendants finds and signals the processes that a command started.
//
// On Linux that includes those which moved to another process group, as
// timeout(1) and a shell with job control do, but not those which called setsid.
// Elsewhere it is the command's process group alone.
//
// The watchdog uses this package, so it must import as little as that does.
package descendants

import (
	"errors"
	"slices"
	"syscall"
)

// A Set describes a command and its descendants. Its zero value has no process.
type Set struct {
	// Leader is the command's process, which leads a process group.
	Leader int
	// Session is the command's session. If the command leads it, all of its
	// processes are in the set. Otherwise the session is shared, as on a
	// terminal, and Mark tells them apart. Zero means any session.
	Session int
	// Mark is a "NAME=value" in the command's environment and in no other.
	Mark string
}

// A member is one process of a [Set].
type member struct {
	group int
	// zombie is set for a process that has ended and is not yet reaped, which
	// process 1 of a container may never do.
	zombie bool
}

// Groups returns the set's process groups, and whether any process in them is
// still running.
func (s Set) Groups() (groups []int, running bool) {
	for _, m := range s.members() {
		if running = running || !m.zombie; !slices.Contains(groups, m.group) {
			groups = append(groups, m.group)
		}
	}
	// /proc may be missing, or may hide another user's processes.
	if s.Leader > 1 && !slices.Contains(groups, s.Leader) && !errors.Is(syscall.Kill(-s.Leader, 0), syscall.ESRCH) {
		return append(groups, s.Leader), true
	}
	return groups, running
}

// Signal sends the signals to each process group of the set, and reports whether
// a process was running before that.
func (s Set) Signal(signals ...syscall.Signal) (running bool) {
	groups, running := s.Groups()
	for _, group := range groups {
		for _, sig := range signals {
			_ = syscall.Kill(-group, sig) // The group may be gone.
		}
	}
	return running
}
