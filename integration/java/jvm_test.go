package java_test

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/integration/servers"
)

// A jvm is a release of ShedLock, running in a default time zone.
type jvm struct{ release, zone string }

func (j jvm) String() string { return j.release + " in " + filepath.Base(j.zone) }

// latest is the release that has every provider. The others have SQL alone.
const latest = "7.9.0"

// Each of these is one process, which all tests share.
var (
	east      = jvm{latest, "Asia/Shanghai"}
	west      = jvm{latest, "America/Los_Angeles"}
	version6  = jvm{"6.10.0", "Asia/Shanghai"}
	version4  = jvm{"4.42.0", "America/Los_Angeles"}
	processes sync.Map // from a jvm to the function that starts it once
)

// A process is a running node/Node.java, which describes the protocol. It ends
// with the test binary, when its standard input closes.
type process struct {
	mu      sync.Mutex
	stdin   io.Writer
	lastID  int
	replies map[string]chan string
}

// process returns the running JVM.
func (j jvm) process(t *testing.T) *process {
	t.Helper()
	start, _ := processes.LoadOrStore(j, sync.OnceValues(j.start))
	p, err := start.(func() (*process, error))()
	servers.Require(t, err)
	return p
}

func (j jvm) start() (*process, error) {
	dir, err := build(j.release)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", "-Duser.timezone="+j.zone, "-cp", ".:*", "Node")
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	p := &process{replies: map[string]chan string{}}
	if p.stdin, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go p.read(stdout)
	return p, nil
}

// build returns a folder of the test cache that has a release's jars and the compiled node.
func build(release string) (string, error) {
	fetch := []string{"--batch-mode", "--quiet", "--file", "node/pom.xml", "-Dshedlock.version=" + release, "dependency:copy-dependencies"}
	sources := []string{"node/Node.java", "node/Sql.java"}
	if release == latest {
		fetch = append(fetch, "-Pall")
		sources, _ = filepath.Glob("node/*.java") // The pattern is well formed.
	}
	sum := sha256.New()
	for _, path := range append(sources, "node/pom.xml") {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", err
		}
		sum.Write(text)
	}
	for _, tool := range []string{"mvn", "javac", "java"} {
		if _, err := exec.LookPath(tool); err != nil {
			return "", fmt.Errorf("%w: Java ShedLock needs Maven and JDK 25: %w", servers.ErrUnavailable, err)
		}
	}
	return servers.Cached(fmt.Sprintf("java-shedlock-%s-%x", release, sum.Sum(nil)[:4]), func(dir string) error {
		if err := servers.Maven(append(fetch, "-DoutputDirectory="+dir)...); err != nil {
			return err
		}
		javac := exec.Command("javac", append([]string{"-J-XX:TieredStopAtLevel=1", "--release", "25", "-proc:none", "-cp", dir + "/*", "-d", dir}, sources...)...)
		if out, err := javac.CombinedOutput(); err != nil {
			return fmt.Errorf("javac: %w\n%s", err, out)
		}
		return nil
	})
}

func (p *process) read(stdout io.Reader) {
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		id, reply, _ := strings.Cut(lines.Text(), "\t")
		p.mu.Lock()
		if waiter, ok := p.replies[id]; ok {
			waiter <- reply
		}
		p.mu.Unlock()
	}
}

// call sends a request, and returns its id and whether the answer was yes. An exception ends the test.
func (p *process) call(t *testing.T, command string, args ...string) (id string, yes bool) {
	t.Helper()
	waiter := make(chan string, 1)
	p.mu.Lock()
	p.lastID++
	id = fmt.Sprint(p.lastID)
	p.replies[id] = waiter
	_, err := fmt.Fprintf(p.stdin, "%s\t%s\t%s\n", id, command, strings.Join(args, "\t"))
	p.mu.Unlock()
	if err != nil {
		t.Fatalf("Java's %s: %v", command, err)
	}
	var reply string
	select {
	case reply = <-waiter:
	case <-time.After(2 * patience):
		reply = "no reply"
	}
	if reply != "yes" && reply != "no" {
		t.Fatalf("Java's %s: %s", command, reply)
	}
	return id, reply == "yes"
}
