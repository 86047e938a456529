//go:build unix

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func (f *fixture) schedule(file string, flags ...string) *child {
	f.Helper()
	f.write("jobs.yaml", file)
	f.write("stubborn", stubborn)
	return f.start(append([]string{"schedule", "jobs.yaml"}, flags...)...)
}

func (f *fixture) read(name string) string {
	text, _ := os.ReadFile(f.path(name))
	return string(text)
}

func TestScheduleRunsAndLogsJobs(t *testing.T) {
	f := newFixture(t)
	f.check(os.Mkdir(f.path("sub"), 0o700))
	c := f.schedule(`
jobs:
  - {name: shell, fixed_rate: 500ms, command: 'echo "$SHEDLOCK_NAME $SHEDLOCK_TOKEN $SHEDLOCK_TICK" >>shell'}
  - {name: list, fixed_delay: 1h, dir: sub, env: {A: $B}, command: [sh, -c, 'echo "$A $0" >list', $HOME]}
  - {name: local, fixed_delay: 1h, local: true, command: 'echo "[$SHEDLOCK_TOKEN]" >local; exit 7'}
  - {name: missing, fixed_delay: 1h, command: [./missing]}
  - {name: nowhere, fixed_delay: 1h, dir: nowhere, command: pwd}
`, "--log-format", "json")
	for _, text := range []string{`start","job":"shell"`, `success","job":"shell"`, `success","job":"list"`, "exited with code 7", "./missing: no such", "nowhere: no such"} {
		c.await(text)
	}
	c.signal(syscall.SIGTERM)
	c.exits(0)
	for line := range strings.Lines(c.output.String()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, "interpreter") {
			t.Errorf("bad log line: %s", line)
		}
	}
	for name, want := range map[string]string{"shell": `^shell \d+ \S+:\d\d(\.5)?Z\n`, "sub/list": `^\$B \$HOME\n$`, "local": `^\[\]\n$`} {
		if got := f.read(name); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s holds %q, want %s", name, got, want)
		}
	}
}

func TestShutdownLetsRunsFinish(t *testing.T) {
	f := newFixture(t)
	c := f.schedule(`{shutdown_grace: 1h, jobs: [{name: job, fixed_rate: 500ms, command: 'echo ready; until [ -e go ]; do sleep 0.05; done; echo finished'}]}`)
	c.await("ready")
	// Ctrl-C goes to the whole group, which the commands are not in.
	f.check(syscall.Kill(-c.cmd.Process.Pid, syscall.SIGINT))
	c.await("stopping")
	f.write("go", "")
	c.exits(0)
	if n := strings.Count(c.output.String(), "finished"); n != 1 || f.held("job") {
		t.Errorf("%d runs finished; the lock is held: %v", n, f.held("job"))
	}
}

func TestShutdownEndsRunsBeforeRelease(t *testing.T) {
	t.Parallel()
	for name, grace := range map[string]string{"after its grace": "100ms", "on a second signal": "1h"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			c := f.schedule(`{shutdown_grace: ` + grace + `, jobs: [{name: job, fixed_rate: 500ms, at_most_for: 1h, grace: 200ms, command: ./stubborn}]}`)
			c.await("ready")
			c.signal(syscall.SIGTERM)
			if c.await("stopping"); grace == "1h" {
				c.signal(syscall.SIGTERM)
			}
			f.groupEndsBeforeLock()
			c.exits(0)
		})
	}
}

func TestCommandsDieWithScheduler(t *testing.T) {
	f := newFixture(t)
	c := f.schedule(`jobs: [{name: a, fixed_delay: 1h, command: ./stubborn}, {name: b, fixed_delay: 1h, local: true, command: ./stubborn}]`)
	f.eventually("both commands", func() bool { return strings.Count(c.output.String(), "ready") == 2 })
	c.signal(syscall.SIGKILL)
	f.eventually("the groups to end", func() bool { return !f.groupLives() })
}

func TestListen(t *testing.T) {
	f := newFixture(t)
	c := f.schedule(`jobs: [{name: <b>job, fixed_delay: 1h, command: 'true secret'}, {name: rare, fixed_rate: 18000d, overlap: 2, command: x}]`, "--listen", "0", "--show-errors")
	c.await("success")
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(c.output.String())
	if address == "" {
		t.Fatal("a bare port did not bind to loopback")
	}
	for path, wants := range map[string][]string{
		"/healthz": {"200 OK", "ok"},
		"/metrics": {
			"200 OK", `shedlock_lock_acquired_total{lock_name="<b>job"} 1`,
			// An alert sees a first failure only if it has seen the zero before.
			`shedlock_ticks_missed_total{lock_name="rare"} 0`, `shedlock_execution_failures_total{lock_name="rare#2"} 0`,
			`shedlock_runs_interrupted_total{lock_name="rare"} 0`, `shedlock_runs_retried_total{lock_name="rare"} 0`,
			`shedlock_ticks_given_up_total{lock_name="rare"} 0`,
		},
		"/":                {"200 OK", "&lt;b&gt;job"},
		"/?job=%3Cb%3Ejob": {"200 OK", "attempt 1", "<th>Error"},
		"/other":           {"404"},
	} {
		response, err := http.Get(address + path)
		f.check(err)
		body, err := io.ReadAll(response.Body)
		f.check(err)
		response.Body.Close()
		for _, want := range wants {
			if got := response.Status + "\n" + string(body); !strings.Contains(got, want) || strings.Contains(got, "secret") {
				t.Errorf("%s lacks %q or shows the command:\n%s", path, want, got)
			}
		}
	}
	f.start("schedule", "jobs.yaml", "--listen", strings.TrimPrefix(address, "http://")).exits(exitFailure)
}
