//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// report is a hook that appends what it is told to a file named after the job.
const report = `'echo "$SHEDLOCK_OUTCOME|$SHEDLOCK_ATTEMPT|$SHEDLOCK_TICK|$SHEDLOCK_TICK_DATE|$SHEDLOCK_ERROR|$(tail -c 20)" >>$SHEDLOCK_NAME'`

// soon is a schedule in zone with one tick in a few seconds, and then none for a day.
func soon(zone *time.Location) (keys string, tick time.Time) {
	tick = time.Now().Add(4 * time.Second).Truncate(time.Second).In(zone)
	return fmt.Sprintf(`cron: "%d %d %d * * *", zone: "%s"`, tick.Second(), tick.Minute(), tick.Hour(), zone), tick
}

func (f *fixture) awaitFile(name, pattern string) {
	f.Helper()
	defer func() {
		if f.Failed() {
			f.Logf("%s holds %q", name, f.read(name))
		}
	}()
	f.eventually(name+" to match "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(f.read(name)) })
}

func TestHooksHearOfResults(t *testing.T) {
	f := newFixture(t)
	c := f.schedule(`
defaults: {on_failure: ` + report + `, on_success: ` + report + `}
jobs:
  - {name: good, fixed_delay: 1h, command: 'yes | head -c 100000; echo done'}
  - {name: bad, fixed_delay: 1h, local: true, output: log, command: 'echo oops >&2; exit 3'}
  - {name: nowhere, fixed_delay: 1h, dir: missing, command: pwd}
  - {name: leftover, fixed_delay: 1h, command: 'sleep 60 &'}
  - {name: slow-hook, fixed_rate: 200ms, hook_timeout: 3s, command: 'echo >>runs', on_success: 'mkdir once && sleep 60'}
`)
	f.awaitFile("good", `^succeeded\|1\|20\S+\|\|(y\n)*\n?(y\n)*done\n$`)
	f.awaitFile("bad", `^failed\|1\|20\S+\|the command exited with code 3\|oops\n$`)
	f.awaitFile("nowhere", `^failed.*missing: no such`)
	f.awaitFile("leftover", `^failed.*leftovers`)
	c.await("hook_timeout of 3s")
	if runs := strings.Count(f.read("runs"), "\n"); runs < 2 {
		t.Errorf("a hook that hangs left time for %d runs", runs)
	}
	c.await("y\ny\ndone\n")
	c.await("msg=oops job=bad stream=stderr")
}

func TestFailureIsReportedOnceAfterRetries(t *testing.T) {
	f := newFixture(t)
	// In this zone the date is not UTC's.
	zone := time.FixedZone("+14:00", 14*3600)
	if time.Now().UTC().Hour() < 11 {
		zone = time.FixedZone("-12:00", -12*3600)
	}
	c := f.schedule(`jobs: [{name: first, cron: "-", command: x}]`, "--watch")
	c.await("running")
	keys, tick := soon(zone)
	f.write("jobs.yaml", `jobs: [{name: job, `+keys+`, retries: 2, retry_delay: 50ms, on_failure: `+report+`,
  command: 'echo $SHEDLOCK_ATTEMPT $SHEDLOCK_TICK_DATE | tee -a attempts; false'}]`)
	f.awaitFile("job", "failed")
	c.signal(syscall.SIGTERM)
	c.exits(0)
	date := tick.Format(time.DateOnly)
	if got, want := f.read("attempts"), fmt.Sprintf("1 %s\n2 %[1]s\n3 %[1]s\n", date); got != want {
		t.Errorf("the attempts were %q, want %q", got, want)
	}
	if got, want := f.read("job"), fmt.Sprintf("failed|3|%s|%s|the command exited with code 1|3 %[2]s\n", tick.UTC().Format(time.RFC3339), date); got != want {
		t.Errorf("the hook got %q, want %q", got, want)
	}
}

func TestAnotherNodeReportsADeadOne(t *testing.T) {
	f := newFixture(t)
	file := `jobs: [{name: job, fixed_delay: 1h, keep_alive: 3s, on_failure: ` + report + `, command: 'mkdir once && echo ready && sleep 60; true'}]`
	first := f.schedule(file)
	first.await("ready")
	f.eventually("the run to be recorded", func() bool {
		history, err := f.exec.History(t.Context(), "job")
		return err == nil && len(history) > 0
	})
	first.signal(syscall.SIGKILL)
	f.schedule(file)
	f.awaitFile("job", `^interrupted\|1\|20\S+\|.*\|\n$`)
}

func TestRunThatShutdownEndsIsNoSuccess(t *testing.T) {
	f := newFixture(t)
	c := f.schedule(`{shutdown_grace: 50ms, jobs: [{name: job, fixed_delay: 1h, on_failure: ` + report + `, on_success: ` + report + `,
  command: 'trap "exit 0" TERM; echo ready; sleep 60 & wait'}]}`)
	c.await("ready")
	c.signal(syscall.SIGTERM)
	c.exits(0)
	f.awaitFile("job", `^interrupted\|.*shutdown_grace.*\|ready\n$`)
	if log := c.output.String(); strings.Contains(log, "schedule: success") || !strings.Contains(log, "raise shutdown_grace") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestOutputKeepsTheLogJSON(t *testing.T) {
	f := newFixture(t)
	c := f.schedule(`jobs: [{name: job, fixed_delay: 1h, stdin: "in\n", command: 'cat; echo "{\"" >&2; printf "\033[1m\377 end"'}]`, "--log-format", "json")
	c.await("success")
	c.signal(syscall.SIGTERM)
	c.exits(0)
	var got []string
	for line := range strings.Lines(c.output.String()) {
		var record struct{ Msg, Job, Stream string }
		if f.check(json.Unmarshal([]byte(line), &record)); record.Stream != "" {
			got = append(got, record.Job+" "+record.Stream+" "+record.Msg)
		}
	}
	if slices.Sort(got); !slices.Equal(got, []string{`job stderr {"`, "job stdout \x1b[1m\ufffd end", "job stdout in"}) {
		t.Errorf("got %q", got)
	}
}

func TestUnreadLogStopsNothing(t *testing.T) {
	f := newFixture(t)
	f.write("jobs.yaml", `
jobs:
  - {name: logged, fixed_rate: 200ms, output: log, command: 'seq 5000; echo >>logged'}
  - {name: copied, fixed_rate: 200ms, on_success: "true", command: 'head -c 10000000 /dev/zero; echo >>copied'}
`)
	r, w, err := os.Pipe()
	f.check(err)
	defer r.Close()
	c := &child{fixture: f, cmd: f.command("shedlock", "schedule", "jobs.yaml")}
	c.cmd.Stdout, c.cmd.Stderr = w, w
	f.check(c.cmd.Start())
	c.watch()
	w.Close()
	f.awaitFile("logged", `\n\n\n`)
	f.awaitFile("copied", `\n\n\n`)
	c.signal(syscall.SIGTERM)
	if c.exits(0); f.held("logged") || f.held("copied") {
		t.Error("a lock is still held")
	}
}

func TestJobAsAnotherUser(t *testing.T) {
	nobody, err := user.Lookup("nobody")
	if err != nil || os.Geteuid() != 0 {
		t.Skip("this needs root, and an account named nobody")
	}
	f := newFixture(t)
	c := f.schedule(`jobs: [{name: job, fixed_delay: 1h, user: nobody, dir: /, command: 'echo "[$(id -u) $LOGNAME $HOME $SHEDLOCK_URL]"; exec sleep 60'}]`)
	c.await(fmt.Sprintf("[%s nobody %s ]", nobody.Uid, nobody.HomeDir))
	c.signal(syscall.SIGKILL)
	// The output is a pipe, which ends only when the command has.
	c.exits(-1)
}

func TestImportedCrontabMailsFailures(t *testing.T) {
	f := newFixture(t)
	f.write("sendmail", "#!/bin/sh\n{ echo \"$*\"; cat; } >mail\n")
	f.write("crontab", fmt.Sprintf("HOME=%s\nPATH=%[1]s:/usr/bin:/bin\nCRON_TZ=UTC\nMAILTO=a@example.com,$(touch x)\n* * * * * cat; false%%went wrong\n", f.dir))
	file, err := f.command("shedlock", "import", "crontab").Output()
	f.check(err)
	f.schedule(strings.Replace(string(file), `cron: "* * * * *"`, `cron: "* * * * * *"`, 1))
	f.awaitFile("mail", `^-i -t\nTo: a@example.com,\$\(touch x\)\nSubject: Job cat failed\n.*\n\nthe command exited with code 1\n\nwent wrong\n$`)
}
