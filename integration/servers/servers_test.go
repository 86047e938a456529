package servers

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	// Starting a server does not make its store tested.
	os.Unsetenv("SHEDLOCK_TEST_REPORT")
	m.Run()
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestKillRestartStop(t *testing.T) {
	t.Parallel()
	for _, st := range []*Store{Postgres, Redis} {
		t.Run(st.Name, func(t *testing.T) {
			s := Private(t, st)
			if err := s.Kill(); err != nil || listening(s.Addr) {
				t.Fatalf("Kill: error %v, listening %t", err, listening(s.Addr))
			}
			if err := s.Restart(t.Context()); err != nil || !listening(s.Addr) {
				t.Fatalf("Restart: error %v, listening %t", err, listening(s.Addr))
			}
			if err := s.Stop(); err != nil || listening(s.Addr) || exists(s.Dir) {
				t.Fatalf("Stop: error %v, listening %t, data kept %t", err, listening(s.Addr), exists(s.Dir))
			}
		})
	}
}

func TestFailedStartShowsTheLog(t *testing.T) {
	t.Parallel()
	Private(t, Redis) // skips if there is none
	if _, err := Redis.Start(t.Context(), "--no-such-option"); err == nil || !strings.Contains(err.Error(), "no-such-option") {
		t.Errorf("got %v, want the server's complaint", err)
	}
}

// child makes the command that runs the calling test again, in a process of its own.
func child(t *testing.T, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(cmd.Environ(), append(env, "SERVERS_TEST_CHILD=1")...)
	return cmd
}

func isChild() bool { return os.Getenv("SERVERS_TEST_CHILD") != "" }

func TestServersDieWithTheirProcess(t *testing.T) {
	s := Private(t, Redis)
	if isChild() {
		fmt.Println("started", s.Addr, s.Dir)
		time.Sleep(time.Minute)
		return
	}
	t.Parallel()
	cmd := child(t)
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var addr, dir string
	for lines := bufio.NewScanner(out); dir == "" && lines.Scan(); {
		_, _ = fmt.Sscanf(lines.Text(), "started %s %s", &addr, &dir)
	}
	if !listening(addr) || !exists(dir) {
		t.Fatal("the child started no server")
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	for end := time.Now().Add(30 * time.Second); listening(addr) || exists(dir); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("after KILL: listening %t, data kept %t", listening(addr), exists(dir))
		}
	}
}

func TestMissingStoreSkipsButFailsInCI(t *testing.T) {
	if isChild() {
		Private(t, &Store{Name: "absent", local: func(context.Context, *Server, []string) error { return ErrUnavailable }})
		return
	}
	t.Parallel()
	for ci, want := range map[string]string{"": "--- SKIP", "true": "--- FAIL"} {
		if out, _ := child(t, "CI="+ci).Output(); !strings.Contains(string(out), want) {
			t.Errorf("CI=%s: want %s in:\n%s", ci, want, out)
		}
	}
}

func TestURLFromTheEnvironmentComesFirst(t *testing.T) {
	addr, err := FreeAddr()
	if err != nil {
		t.Fatal(err)
	}
	for st, url := range map[*Store]string{MySQL: "mysql://u:p@" + addr + "/db", DynamoDB: "dynamodb://t?endpoint=http://" + addr} {
		t.Setenv("SHEDLOCK_TEST_"+strings.ToUpper(st.Name)+"_URL", url+"\r\n")
		s, err := st.Get(t.Context())
		if err != nil || s.URL != url || s.Addr != addr {
			t.Fatalf("got %+v, %v; want %s at %s", s, err, url, addr)
		}
		if s.Kill() == nil {
			t.Error("Kill of a server that is not ours reported success")
		}
	}
}

func TestCacheIsFilledOnceAndNeverHalf(t *testing.T) {
	t.Setenv("SHEDLOCK_TEST_CACHE", t.TempDir())
	_, err := installed("x", func(dir string) error {
		return errors.Join(os.WriteFile(dir+"/half", nil, 0o600), errors.New("interrupted"))
	})
	if !errors.Is(err, ErrUnavailable) {
		t.Fatalf("a failed download: %v, want ErrUnavailable", err)
	}
	var fills atomic.Int32
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			dir, err := installed("x", func(dir string) error {
				fills.Add(1)
				time.Sleep(20 * time.Millisecond)
				return os.WriteFile(dir+"/whole", nil, 0o600)
			})
			if err != nil || !exists(dir+"/whole") || exists(dir+"/half") {
				t.Errorf("error %v, or an incomplete folder", err)
			}
		})
	}
	wg.Wait()
	if fills.Load() != 1 {
		t.Errorf("filled %d times", fills.Load())
	}
}
