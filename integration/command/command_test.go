//go:build unix

// Package command tests the built shedlock command on real servers.
package command

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/integration/servers"
)

// patience bounds every wait for something that should happen at once.
const patience = time.Minute

var binary = flag.String("shedlock", "", "the `path` of the command to test, instead of building it")

func TestMain(m *testing.M) {
	// The tests mostly sleep. The command line can still override this.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	flag.Parse()
	if *binary == "" {
		dir, err := os.MkdirTemp("", "shedlock-command")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dir)
		*binary = filepath.Join(dir, "shedlock")
		if out, err := exec.Command("go", "build", "-C", "../../cmd/shedlock", "-buildvcs=false", "-o", *binary).CombinedOutput(); err != nil {
			panic(fmt.Sprintf("build the command: %v\n%s", err, out))
		}
	}
	m.Run()
}

// A node runs commands in one folder, against one store, on a lock of its own.
type node struct {
	*testing.T
	url, dir, name string
}

func newNode(t *testing.T, url string) *node {
	return &node{t, url, t.TempDir(), "job-" + rand.Text()}
}

func (n *node) check(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n *node) write(name, text string) {
	n.Helper()
	n.check(os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o700))
}

// lines returns the lines of a file, which need not exist yet.
func (n *node) lines(name string) []string {
	text, _ := os.ReadFile(filepath.Join(n.dir, name))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func (n *node) eventually(what string, ok func() bool) {
	n.Helper()
	for end := time.Now().Add(patience); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			n.Fatalf("gave up waiting for %s", what)
		}
	}
}

type process struct {
	*node
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	ended          chan struct{}
}

// start starts the command, which is killed when the test ends.
func (n *node) start(args ...string) *process {
	n.Helper()
	p := &process{node: n, cmd: exec.CommandContext(n.Context(), *binary, args...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = n.dir, append(os.Environ(), "SHEDLOCK_URL="+n.url)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	n.check(p.cmd.Start())
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait()
	}()
	return p
}

func (p *process) done() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// exits waits for that exit code and returns all the output.
func (p *process) exits(want int) string {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.Context(), patience)
	defer cancel()
	select {
	case <-p.ended:
	case <-ctx.Done():
		p.Fatalf("%s did not end", p.cmd.Args[1:])
	}
	out := p.stdout.String() + p.stderr.String()
	if got := p.cmd.ProcessState.ExitCode(); got != want || strings.Contains(out, servers.Password) {
		p.Fatalf("%s: exit code %d, want %d and no password in:\n%s", p.cmd.Args[1:], got, want, out)
	}
	return out
}

// expect runs the command, whose output must contain text or, if that is empty, be empty.
func (n *node) expect(code int, text string, args ...string) {
	n.Helper()
	if out := n.start(args...).exits(code); !strings.Contains(out, text) || text == "" && out != "" {
		n.Fatalf("%s printed %q, want %q", args, out, text)
	}
}

type listed struct {
	Name, Owner  string
	Held, Paused bool
}

// listed returns the node's lock as "list --json" shows it.
func (n *node) listed() listed {
	n.Helper()
	var locks []listed
	n.check(json.Unmarshal([]byte(n.start("list", "--json", "--prefix", n.name).exits(0)), &locks))
	if len(locks) != 1 || locks[0].Name != n.name {
		n.Fatalf("the list is %+v, want only %s", locks, n.name)
	}
	return locks[0]
}
