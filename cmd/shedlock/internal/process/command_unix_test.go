//go:build unix

package process

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// run runs c without a lock, and returns all its output.
func run(t *testing.T, c Command) (string, error) {
	t.Helper()
	var out strings.Builder
	c.Stdout, c.Stderr, c.Grace, c.Log = &out, &out, DefaultGrace, slog.Default()
	err := c.Run(t.Context(), time.Date(2027, 1, 1, 15, 0, 0, 0, time.UTC), 2)
	return out.String(), err
}

func TestCommandGetsWhatItIsGiven(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "bin"), 0o700),
		os.WriteFile(filepath.Join(dir, "bin", "own"), []byte("#!/bin/sh\necho own \"$@\""), 0o700)); err != nil {
		t.Fatal(err)
	}
	const variables = "echo $SHEDLOCK_TICK $SHEDLOCK_TICK_DATE $SHEDLOCK_ATTEMPT"
	for want, c := range map[string]Command{
		"own in its PATH\n":                   {Args: []string{"own", "in its PATH"}, Env: []string{"PATH=" + dir + "/bin"}},
		"own in a relative PATH\n":            {Args: []string{"own", "in a relative PATH"}, Dir: dir, Env: []string{"PATH=/nowhere:bin"}},
		"own in its dir\n":                    {Args: []string{"./bin/own", "in its dir"}, Dir: dir},
		"own -c the script\n":                 {Script: "the script", Shell: "bin/own", Dir: dir},
		"one\ntwo\nthree\n":                   {Script: "echo one; cat >&2; echo three", Input: "two\n"},
		"2027-01-01T15:00:00Z 2027-01-01 2\n": {Script: variables},
		"2027-01-01T15:00:00Z 2027-01-02 2\n": {Script: variables, Zone: time.FixedZone("", 9*3600)},
	} {
		if got, err := run(t, c); got != want || err != nil {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	c := Command{Args: []string{"true"}, Env: []string{"PATH=" + dir}}
	if start, ok := errors.AsType[*StartError](c.Check()); !ok || start.Code != 127 {
		t.Errorf("for a program that is only in this process's PATH, Check returned %v", start)
	}
}

func TestDaemonThatKeepsTheOutputOpenDelaysNoRun(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip(err)
	}
	out, err := run(t, Command{Script: "setsid sleep 300 & echo $!"})
	pid, _ := strconv.Atoi(strings.TrimSpace(out))
	if err != nil || pid == 0 {
		t.Fatalf("got %q and %v", out, err)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Errorf("the daemon did not outlive the run: %v", err)
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func TestSlowWriterLosesNoOutput(t *testing.T) {
	got := 0
	c := Command{Script: "head -c 60000 /dev/zero", Stdout: writerFunc(func(p []byte) {
		if got == 0 {
			time.Sleep(drainTime + 200*time.Millisecond)
		}
		got += len(p)
	})}
	if err := c.Run(t.Context(), time.Time{}, 1); err != nil || got != 60000 {
		t.Errorf("got %d bytes and %v", got, err)
	}
}

func TestRunThatIsCutShortIsNoSuccess(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("a shutdown")
	c := Command{
		Script: `trap 'exit 0' TERM; echo ready; while :; do sleep 0.1; done 2>&-`,
		Grace:  time.Minute, Stdout: writerFunc(func([]byte) { cancel(cause) }),
	}
	if err := c.Run(ctx, time.Time{}, 1); !errors.Is(err, ErrCutShort) || !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestCommandRunsAsAnotherUser(t *testing.T) {
	nobody, err := LookupUser("nobody")
	if err != nil || nobody.check() != nil {
		t.Skip("this needs root and a user named nobody")
	}
	t.Setenv("SHEDLOCK_URL", "mysql://app:hunter2@db/app")
	t.Setenv("DB_PASSWORD", "hunter2")
	groups, err := exec.Command("id", "-G", "nobody").Output()
	if err != nil {
		t.Fatal(err)
	}
	got, err := run(t, Command{
		User: nobody, Dir: "/", Env: []string{"OWN=own"},
		Script: `id -un; id -G; echo $USER $LOGNAME $HOME $OWN >/dev/stdout; env | grep hunter2; sleep 300 &`,
	})
	if want := fmt.Sprintf("nobody\n%snobody nobody %s own\n", groups, nobody.Home); got != want || !errors.Is(err, ErrLeftovers) {
		t.Errorf("got %q and %v, want %q and the leftover ended", got, err, want)
	}
}

func TestUnknownUser(t *testing.T) {
	if _, err := LookupUser("no-such-user"); err == nil || !strings.Contains(err.Error(), "no-such-user") {
		t.Errorf("got %v", err)
	}
}
