package common_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/integration/servers"
)

// releasedCommit is the latest release.
const releasedCommit = "44d665d"

// buildReleased builds the command of the latest release, once, into the test cache.
func buildReleased(t *testing.T) string {
	if out, err := exec.Command("git", "cat-file", "-e", releasedCommit+"^{commit}").CombinedOutput(); err != nil {
		t.Skipf("the git history with commit %s is needed: %v: %s", releasedCommit, err, out)
	}
	dir, err := servers.Cached("shedlock-"+releasedCommit, func(dir string) error {
		// It gets today's versions of the stores' clients, which are already compiled.
		const script = `cd ../..
			git archive "$1" | tar -x -C "$2"
			clients=$(go list -deps -f '{{with .Module}}{{if not .Main}}-require={{.Path}}@{{.Version}}{{end}}{{end}}' ./cmd/shedlock)
			cat cmd/shedlock/go.sum >>"$2/cmd/shedlock/go.sum"
			cd "$2"
			export GOWORK="$2/go.work"
			go work edit -go=1.27.0
			go mod edit $clients cmd/shedlock/go.mod
			go build -buildvcs=false -o shedlock ./cmd/shedlock`
		if out, err := exec.Command("sh", "-ec", script, "sh", releasedCommit, dir).CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", releasedCommit, err, out)
		}
		return nil
	})
	servers.Require(t, err)
	return filepath.Join(dir, "shedlock")
}

// build builds the program in a folder of this repository.
func build(t *testing.T, folder string, flags ...string) string {
	program := filepath.Join(t.TempDir(), filepath.Base(folder))
	if out, err := exec.Command("go", append([]string{"build", "-C", "../../" + folder, "-buildvcs=false", "-o", program}, flags...)...).CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", folder, err, out)
	}
	return program
}

// A command is a build of shedlock and a store. A failure ends the test.
type command struct {
	t         *testing.T
	path, url string
}

func (c command) prepare(ctx context.Context, args []string) (*exec.Cmd, *bytes.Buffer) {
	cmd, stderr := exec.CommandContext(ctx, c.path, args...), new(bytes.Buffer)
	cmd.Env, cmd.Stderr = append(cmd.Environ(), "SHEDLOCK_URL="+c.url), stderr
	return cmd, stderr
}

func (c command) run(args ...string) (stdout []byte) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*patience)
	defer cancel()
	cmd, stderr := c.prepare(ctx, args)
	stdout, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("%s %q: %v\n%s", c.path, args, err, stderr)
	}
	return stdout
}

// start runs the command until stop, which shuts it down in good order.
func (c command) start(args ...string) (stop func()) {
	c.t.Helper()
	cmd, stderr := c.prepare(context.Background(), args)
	if err := cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	stop = sync.OnceFunc(func() {
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended.
		if err := cmd.Wait(); err != nil || c.t.Failed() {
			c.t.Errorf("%s %q: %v\n%s", c.path, args, err, stderr)
		}
	})
	c.t.Cleanup(stop)
	return stop
}

// token runs a command under the lock, and returns its token, or zero for a skip.
func (c command) token(name string, flags ...string) int64 {
	c.t.Helper()
	out := c.run(slices.Concat([]string{"run", "--name", name}, flags, []string{"--", "sh", "-c", "echo $SHEDLOCK_TOKEN"})...)
	token, err := strconv.ParseInt(strings.TrimSpace(string(out)), 10, 64)
	if err != nil && len(out) > 0 {
		c.t.Fatal(err)
	}
	return token
}

type listedLock struct {
	Name, Owner  string
	Held, Paused bool
	Token        int64
	LastTick     time.Time `json:"last_tick"`
}

// list lists the whole store, and returns the locks that have text in their names.
func (c command) list(text string) (locks []listedLock) {
	c.t.Helper()
	c.decode(&locks, "list")
	locks = slices.DeleteFunc(locks, func(l listedLock) bool { return !strings.Contains(l.Name, text) })
	for i := range locks {
		if !locks[i].Held {
			locks[i].Owner = "" // Stores need not keep it.
		}
	}
	slices.SortFunc(locks, func(a, b listedLock) int { return strings.Compare(a.Name, b.Name) })
	return locks
}

type pastRun struct {
	Tick    time.Time
	Outcome string
}

func (c command) history(name string) (runs []pastRun) {
	c.t.Helper()
	c.decode(&runs, "history", name)
	return runs
}

func (c command) decode(into any, args ...string) {
	c.t.Helper()
	if err := json.Unmarshal(c.run(append(args, "--json")...), into); err != nil {
		c.t.Fatalf("%q: %v", args, err)
	}
}
