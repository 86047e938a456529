package main

import (
	"syscall"
	"testing"
)

// regrouped has timeout(1) move the stubborn processes to a group of their own.
const regrouped = `timeout 5m ./stubborn; echo finished`

func TestDescendantInAnotherGroupEndsWithTheRest(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*child){
		"the wrapper is interrupted": func(c *child) { c.signal(syscall.SIGTERM) },
		"the wrapper is killed":      func(c *child) { c.signal(syscall.SIGKILL) },
		"the wrapper is stopped":     func(c *child) { c.signal(syscall.SIGSTOP) },
		"the lock runs out":          func(*child) {},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.write("stubborn", stubborn)
			end(f.run("env -i "+regrouped, "--at-most-for", "3s", "--grace", "100ms"))
			f.groupEndsBeforeLock()
		})
	}
	t.Run("on a terminal", func(t *testing.T) {
		f := newFixture(t)
		f.write("stubborn", stubborn)
		s := f.shell()
		s.press("sleep 30 & shedlock run --name job --at-most-for 3s -c '"+regrouped+"'\n", "ready")
		f.groupEndsBeforeLock()
		s.expect(prompt)
		// The shell's other job shares the session, and is none of the command's.
		s.press("jobs; kill %1\n", "Running")
	})
}
