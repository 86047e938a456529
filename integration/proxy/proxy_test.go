package proxy_test

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/integration/proxy"
)

// An echo is a server that sends lines back, behind a proxy.
type echo struct {
	*proxy.Proxy
	t     *testing.T
	heard atomic.Int32
}

func newEcho(t *testing.T) *echo {
	t.Parallel()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	e := &echo{Proxy: proxy.New(t, l.Addr().String()), t: t}
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					e.heard.Add(1)
					fmt.Fprintln(conn, lines.Text())
				}
			}()
		}
	}()
	return e
}

func (e *echo) dial() net.Conn {
	conn, err := net.Dial("tcp", e.Addr())
	if err != nil {
		e.t.Fatal(err)
	}
	e.t.Cleanup(func() { conn.Close() })
	return conn
}

// expect sends a line, unless it is empty, and checks what comes back: a line,
// "silence" or "closed".
func (e *echo) expect(conn net.Conn, line, want string) {
	e.t.Helper()
	if line != "" {
		fmt.Fprintln(conn, line)
	}
	patience := 30 * time.Second
	if want == "silence" {
		patience = 100 * time.Millisecond
	}
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	var got string
	if _, err := fmt.Fscanln(conn, &got); errors.Is(err, os.ErrDeadlineExceeded) {
		got = "silence"
	} else if err != nil {
		got = "closed"
	}
	if got != want {
		e.t.Fatalf("sent %q: got %s, want %s", line, got, want)
	}
}

func (e *echo) eventually(what string, holds func() bool) {
	e.t.Helper()
	for end := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			e.t.Fatal("never saw that " + what)
		}
	}
}

func TestCounts(t *testing.T) {
	e := newEcho(t)
	a, b := e.dial(), e.dial()
	e.expect(a, "1", "1")
	e.expect(a, "2", "2")
	e.expect(b, "3", "3")
	if e.RoundTrips() != 3 || e.Open() != 2 {
		t.Errorf("%d round trips on %d connections, want 3 on 2", e.RoundTrips(), e.Open())
	}
	a.Close()
	e.eventually("one connection is left", func() bool { return e.Open() == 1 })
}

func TestDelay(t *testing.T) {
	e := newEcho(t)
	e.Delay(40*time.Millisecond, 60*time.Millisecond)
	start := time.Now()
	e.expect(e.dial(), "a", "a")
	if took := time.Since(start); took < 100*time.Millisecond {
		t.Errorf("a round trip took %v", took)
	}
}

func TestHeldReplyArrivesAfterHeal(t *testing.T) {
	e := newEcho(t)
	conn := e.dial()
	e.HoldReplies()
	e.expect(conn, "a", "silence")
	e.eventually("the request landed", func() bool { return e.heard.Load() == 1 })
	e.Heal()
	e.expect(conn, "", "a")
}

func TestHeldRequestLandsAfterItsClientHasGone(t *testing.T) {
	e := newEcho(t)
	conn := e.dial()
	e.HoldRequests()
	e.expect(conn, "a", "silence")
	conn.Close()
	if e.heard.Load() != 0 {
		t.Fatal("the request landed early")
	}
	e.Heal()
	e.eventually("the request landed", func() bool { return e.heard.Load() == 1 })
}

func TestNewConnectionOvertakesHeldRequest(t *testing.T) {
	e := newEcho(t)
	conn := e.dial()
	e.expect(conn, "a", "a")
	e.HoldOpenRequests()
	e.expect(conn, "b", "silence")
	e.expect(e.dial(), "c", "c")
	e.Heal()
	e.expect(conn, "", "b")
}

func TestCutAfter(t *testing.T) {
	e := newEcho(t)
	conn := e.dial()
	e.CutAfter(0, len("a\nbb"))
	e.expect(conn, "a", "a")
	e.expect(conn, "bbbb", "bb")
	e.expect(conn, "", "closed")
	e.Heal()
	e.expect(e.dial(), "cccccc", "cccccc")
}

func TestDropRequests(t *testing.T) {
	e := newEcho(t)
	conn := e.dial()
	e.HoldReplies()
	e.expect(conn, "a", "silence")
	e.eventually("the first request landed", func() bool { return e.heard.Load() == 1 })
	e.DropRequests()
	e.expect(conn, "b", "silence")
	e.eventually("the second was dropped", func() bool { return e.Dropped() == len("b\n") })
}

func TestDropTheReplyToOneRequest(t *testing.T) {
	e := newEcho(t)
	conn, bystander := e.dial(), e.dial()
	e.OnRequest("b", e.DropReplies)
	e.expect(conn, "a", "a")
	e.expect(conn, "b", "silence")
	e.eventually("the reply was dropped", func() bool { return e.Dropped() == len("b\n") })
	e.Heal()
	e.expect(conn, "", "closed")
	e.expect(bystander, "b", "b")
}

func TestSilence(t *testing.T) {
	e := newEcho(t)
	e.Silence()
	e.expect(e.dial(), "a", "silence")
	e.eventually("the request was dropped", func() bool { return e.Dropped() > 0 })
	e.Heal()
	e.expect(e.dial(), "b", "b")
	if n := e.heard.Load(); n != 1 {
		t.Errorf("the server heard %d requests, want 1", n)
	}
}

func TestRefuse(t *testing.T) {
	e := newEcho(t)
	conn := e.dial()
	e.expect(conn, "a", "a")
	e.Refuse()
	e.expect(conn, "b", "closed")
	e.expect(e.dial(), "c", "closed")
	e.Heal()
	e.expect(e.dial(), "d", "d")
}

func TestURL(t *testing.T) {
	p := proxy.New(t, "127.0.0.1:12345")
	if got, want := p.URL("dynamodb://t?endpoint=http://127.0.0.1:12345"), "dynamodb://t?endpoint=http://"+p.Addr(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
