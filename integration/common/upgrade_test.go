package common_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/integration/servers"
)

// wasReleased reports whether the released command knows a store.
func wasReleased(st *servers.Store) bool {
	return slices.Contains([]*servers.Store{
		servers.SQLite, servers.MySQL, servers.MariaDB, servers.Postgres, servers.PgBouncer, servers.Redis,
		servers.Mongo, servers.Etcd34, servers.Etcd, servers.ZooKeeper, servers.DynamoDB,
	}, st)
}

// TestRollingUpgrade has the released command and this one on one store.
func TestRollingUpgrade(t *testing.T) {
	released, current := buildReleased(t), build(t, "cmd/shedlock")
	onFewStoresAtATime(t, wasReleased, func(t *testing.T, server *servers.Server) {
		together(t, map[string]func(*testing.T, command, command){
			"what it stored opens whole": opensWhole,
			"pauses hold against it":     pauseHoldsAgainstReleased,
			"nodes are replaced":         replaceNodes,
		}, func(t *testing.T, test func(*testing.T, command, command)) {
			test(t, command{t, released, server.URL}, command{t, current, server.URL})
		})
	})
}

func opensWhole(t *testing.T, old, next command) {
	prefix := newName()
	done, held, paused := prefix+"-done", prefix+"-held", prefix+"-paused"
	const yearly = "--once-per=@yearly"
	token := old.token(done, yearly)
	old.token(held, "--at-least-for=1h")
	old.run("pause", paused, "--for=1h")

	before, after := old.list(prefix), next.list(prefix)
	if len(before) != 3 || !slices.Equal(before, after) {
		t.Fatalf("the released command lists %+v, and this one %+v", before, after)
	}
	if token == 0 || next.token(done, yearly) != 0 || next.token(held) != 0 || next.token(paused) != 0 {
		t.Fatal("a tick that was done, a hold or a pause was not heeded")
	}
	if runs := next.history(done); len(runs) > 0 {
		t.Errorf("the released command's run shows as %+v", runs)
	}
	if later := next.token(done); later <= token {
		t.Errorf("token %d follows %d", later, token)
	}
	next.run("unlock", paused)
	if next.token(paused) == 0 {
		t.Error("the pause did not end")
	}
}

func pauseHoldsAgainstReleased(t *testing.T, old, next command) {
	name := newName()
	next.token(name, "--once-per=@yearly")
	next.run("pause", name, "--reason=upgrade")
	if locks := old.list(name); len(locks) != 1 || !locks[0].Paused || old.token(name) != 0 {
		t.Fatalf("the released command lists %+v, or ran during the pause", locks)
	}
	next.run("unlock", name)
	if old.token(name, "--once-per=@yearly") != 0 || old.token(name) == 0 {
		t.Error("after the pause, the released command repeated the tick or found the lock held")
	}
}

// replaceNodes goes from a released node to both to a current one, and back to both.
func replaceNodes(t *testing.T, old, next command) {
	name, dir := newName(), t.TempDir()
	log := filepath.Join(dir, "ticks")
	runs := func() []string {
		text, _ := os.ReadFile(log) // It does not exist before the first run.
		return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	}
	start := func(c command, version, more string) (stop func()) {
		file := filepath.Join(dir, version+".yaml")
		jobs := fmt.Sprintf("jobs:\n- {name: %s, fixed_rate: 1s, jitter: 300ms, catch_up: 1000, command: 'echo $SHEDLOCK_TICK %s >> %s'%s}\n", name, version, log, more)
		if err := os.WriteFile(file, []byte(jobs), 0o600); err != nil {
			t.Fatal(err)
		}
		return c.start("schedule", file)
	}
	awaitRunOf := func(version string) {
		seen := len(runs())
		eventually(t, "a "+version+" node ran", func() bool {
			return slices.ContainsFunc(runs()[seen:], func(run string) bool { return strings.HasSuffix(run, version) })
		})
	}
	stopOld := start(old, "released", "")
	awaitRunOf("released")
	stopNext := start(next, "current", ", retries: 3, retry_delay: 100ms")
	awaitRunOf("current")
	awaitRunOf("released")
	stopOld()
	awaitRunOf("current")
	stopNext()
	stopOld = start(old, "released", "")
	awaitRunOf("released")
	stopOld()

	var last time.Time
	version := map[int64]string{}
	for _, run := range runs() {
		text, by, _ := strings.Cut(run, " ")
		tick, err := time.Parse(time.RFC3339, text)
		if err != nil || !last.IsZero() && tick.Sub(last) != time.Second {
			t.Fatalf("a tick was lost or repeated: %q", runs())
		}
		last, version[tick.Unix()] = tick, by
	}
	history := next.history(name)
	if len(history) == 0 || slices.ContainsFunc(history, func(r pastRun) bool { return r.Outcome != "succeeded" || version[r.Tick.Unix()] != "current" }) {
		t.Errorf("the history is %+v after %q", history, runs())
	}
	if locks := old.list(name); len(locks) != 1 || locks[0].Name != name || !locks[0].LastTick.Equal(last) {
		t.Errorf("the released command lists %+v after tick %v", locks, last)
	}
}
