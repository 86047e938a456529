// Package proxy puts a faulty network between a client and a store, on
// loopback, and counts what passes.
//
// A fault applies to all connections, open and future, until [Proxy.Heal].
package proxy

import (
	"bytes"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Proxy forwards TCP connections to one server. Its methods are safe for
// concurrent use.
type Proxy struct {
	upstream string
	listener net.Listener
	workers  sync.WaitGroup

	mu       sync.Mutex
	changed  sync.Cond // signals a change of faults, or a closed link
	links    map[*link]struct{}
	faults   [2]fault // by direction
	refusing bool
	closed   bool
	triggers []*trigger
	trips    int
	dropped  int
}

// The directions of a connection.
const (
	requests = iota
	replies
)

type fault struct {
	delay      time.Duration
	hold, drop bool
	limit      int // bytes after which a connection is cut, or zero
}

type trigger struct {
	text []byte
	do   func()
}

// Listen starts a proxy to the server at upstream, a host and port.
func Listen(upstream string) (*Proxy, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{upstream: upstream, listener: l, links: map[*link]struct{}{}}
	p.changed.L = &p.mu
	p.workers.Go(p.accept)
	return p, nil
}

// New starts a proxy that ends with the test. It skips the test if upstream is
// empty, as it is for a store with no network.
func New(t testing.TB, upstream string) *Proxy {
	t.Helper()
	if upstream == "" {
		t.Skip("the store has no address to put a proxy before")
	}
	p, err := Listen(upstream)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// Addr is the host and port at which clients reach the proxy.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// URL returns storeURL with the proxy's address in place of the server's. A
// client that learns addresses from its server, as in a cluster, goes around it.
func (p *Proxy) URL(storeURL string) string {
	return strings.NewReplacer(p.upstream, p.Addr(), url.QueryEscape(p.upstream), url.QueryEscape(p.Addr())).Replace(storeURL)
}

// Close ends all connections and returns once the proxy's goroutines have ended.
func (p *Proxy) Close() {
	p.listener.Close()
	p.update(func() { p.closed = true })
	p.Cut()
	p.workers.Wait()
}

// Delay makes bytes take that much longer in each direction.
func (p *Proxy) Delay(request, reply time.Duration) {
	p.update(func() { p.faults[requests].delay, p.faults[replies].delay = request, reply })
}

// HoldRequests keeps requests back. Heal delivers them, even those whose client
// has gone.
func (p *Proxy) HoldRequests() { p.update(func() { p.faults[requests].hold = true }) }

// HoldOpenRequests is HoldRequests for the connections that are open now, so that
// a request on a new one can overtake theirs.
func (p *Proxy) HoldOpenRequests() {
	p.update(func() {
		for l := range p.links {
			l.held = true
		}
	})
}

// HoldReplies lets requests land and keeps replies back. Heal delivers them.
func (p *Proxy) HoldReplies() { p.update(func() { p.faults[replies].hold = true }) }

// DropRequests discards requests, and lets replies that are due arrive.
func (p *Proxy) DropRequests() { p.update(func() { p.faults[requests].drop = true }) }

// CutAfter closes each connection, in mid-message if need be, once it has carried
// that many more bytes of requests or of replies. Zero sets no limit.
func (p *Proxy) CutAfter(request, reply int) {
	p.update(func() { p.faults[requests].limit, p.faults[replies].limit = request, reply })
}

// DropReplies lets requests land and discards replies.
func (p *Proxy) DropReplies() { p.update(func() { p.faults[replies].drop = true }) }

// Silence accepts connections and discards everything in both directions.
func (p *Proxy) Silence() {
	p.update(func() { p.faults[requests].drop, p.faults[replies].drop = true, true })
}

// Refuse closes all connections, and new ones as they come.
func (p *Proxy) Refuse() {
	p.update(func() { p.refusing = true })
	p.Cut()
}

// Cut closes the connections that are open now, and loses what they hold.
func (p *Proxy) Cut() {
	p.update(func() {
		for l := range p.links {
			p.closeLocked(l)
		}
	})
}

// Heal ends all faults. It closes the connections that lost bytes, since those
// cannot go on.
func (p *Proxy) Heal() {
	p.update(func() {
		p.faults, p.refusing = [2]fault{}, false
		for l := range p.links {
			if l.held, l.carried = false, [2]int{}; l.damaged {
				p.closeLocked(l)
			}
		}
	})
}

// OnRequest calls do once, just before the next request that contains text goes
// on. It aims a fault at one call: p.OnRequest(name, p.DropReplies).
func (p *Proxy) OnRequest(text string, do func()) {
	p.update(func() { p.triggers = append(p.triggers, &trigger{[]byte(text), do}) })
}

// RoundTrips counts the times that a server has answered after its client
// spoke. Pipelined requests count once. Handshakes count too, as do a client's
// own pings, so warm the connection and take a difference.
func (p *Proxy) RoundTrips() int { return p.read(func() int { return p.trips }) }

// Open counts the connections that are open now.
func (p *Proxy) Open() int { return p.read(func() int { return len(p.links) }) }

// Dropped counts the bytes that were discarded.
func (p *Proxy) Dropped() int { return p.read(func() int { return p.dropped }) }

func (p *Proxy) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

func (p *Proxy) read(value func() int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return value()
}

// fire runs and removes the triggers that request matches.
func (p *Proxy) fire(request []byte) {
	var due, rest []*trigger
	p.mu.Lock()
	for _, t := range p.triggers {
		if bytes.Contains(request, t.text) {
			due = append(due, t)
		} else {
			rest = append(rest, t)
		}
	}
	p.triggers = rest
	p.mu.Unlock()
	for _, t := range due {
		t.do()
	}
}
