//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestReload(t *testing.T) {
	f := newFixture(t)
	const steady = "\n- {name: steady, fixed_rate: 1s, catch_up: 100, command: 'echo $SHEDLOCK_TICK >>ticks'}"
	c := f.schedule("jobs:" + steady + "\n- {name: old, fixed_delay: 1h, on_success: echo old hook, command: 'echo ready; until [ -e go ]; do sleep 0.05; done'}")
	c.await("ready")
	f.awaitFile("ticks", `\n`)

	f.write("jobs.yaml", "jobs:"+steady+"\n- {name: new, cron: never, command: x}")
	c.signal(syscall.SIGUSR2)
	c.await("jobs.yaml:3: ")

	f.write("jobs.yaml", "max_concurrent: 9\njobs:"+steady+"\n- {name: new, fixed_delay: 1h, command: echo new job}\n- {name: off, fixed_rate: 1ms, enabled: no, command: touch off}")
	c.signal(syscall.SIGUSR2)
	c.await("new job")
	c.await("only after a restart")
	// The removed job's run goes on, and keeps its hook.
	f.write("go", "")
	c.await("old hook")

	f.eventually("ticks among reloads", func() bool {
		c.signal(syscall.SIGUSR2)
		return strings.Count(f.read("ticks"), "\n") >= 4
	})
	c.signal(syscall.SIGTERM)
	c.exits(0)
	var previous time.Time
	for text := range strings.FieldsSeq(f.read("ticks")) {
		tick, err := time.Parse(time.RFC3339, text)
		if f.check(err); !previous.IsZero() && tick.Sub(previous) != time.Second {
			t.Fatalf("a tick was lost or repeated:\n%s", f.read("ticks"))
		}
		previous = tick
	}
	if _, err := os.Stat(f.path("off")); err == nil {
		t.Error("a disabled job ran")
	}
}

func TestWatchSeesASwappedSymlinkAndWaitsForAWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, dir: t.TempDir()}
		// Kubernetes mounts a ConfigMap like this. Here the versions differ in neither size nor time.
		for _, version := range []string{"v1", "v2"} {
			f.check(os.Mkdir(f.path(version), 0o700))
			f.write(filepath.Join(version, "jobs.yaml"), version)
			f.check(os.Chtimes(f.path(filepath.Join(version, "jobs.yaml")), time.Time{}, time.Unix(1, 0)))
		}
		f.check(os.Symlink("v1", f.path("data")))
		f.check(os.Symlink("data/jobs.yaml", f.path("jobs.yaml")))
		loaded, err := os.Stat(f.path("jobs.yaml"))
		f.check(err)
		changes := make(chan os.Signal, 10)
		go watchFile(t.Context(), f.path("jobs.yaml"), loaded, changes)
		after := func(d time.Duration, want int) {
			t.Helper()
			time.Sleep(d)
			if synctest.Wait(); len(changes) != want {
				t.Fatalf("%d reloads, want %d", len(changes), want)
			}
		}
		after(time.Second, 0)
		f.check(os.Symlink("v2", f.path("next")))
		f.check(os.Rename(f.path("next"), f.path("data")))
		after(time.Second, 1)
		for size := range 5 {
			f.write("jobs.yaml", strings.Repeat("x", 10+size))
			after(watchEvery, 1)
		}
		after(time.Second, 2)
	})
}
