package proxy

import (
	"bytes"
	"net"
	"time"
)

// A link is a client's connection and the proxy's own to the server. The
// proxy's mutex guards its flags.
type link struct {
	client, server net.Conn
	done           chan struct{} // closed with the connections
	asked          bool          // the client spoke last
	damaged        bool          // bytes were dropped
	held           bool          // its requests are kept back
	carried        [2]int        // bytes that count against a limit, by direction
}

// A chunk is what one read returned, and when.
type chunk struct {
	data []byte
	at   time.Time
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.workers.Go(func() { p.connect(client) })
	}
}

func (p *Proxy) connect(client net.Conn) {
	server, err := net.DialTimeout("tcp", p.upstream, 5*time.Second)
	if err != nil {
		client.Close()
		return
	}
	l := &link{client: client, server: server, done: make(chan struct{})}
	p.update(func() {
		p.links[l] = struct{}{}
		if p.refusing || p.closed {
			p.closeLocked(l)
		}
	})
	p.workers.Go(func() { p.forward(l, replies, server, client) })
	p.forward(l, requests, client, server)
}

// forward copies one direction, and closes the link once all has arrived.
// Reading runs ahead of writing, so that delays overlap as on a real wire.
func (p *Proxy) forward(l *link, direction int, from, to net.Conn) {
	wire := make(chan chunk, 256)
	p.workers.Go(func() {
		defer close(wire)
		for buf := make([]byte, 32<<10); ; {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			wire <- chunk{bytes.Clone(buf[:n]), time.Now()}
		}
	})
	for c := range wire {
		if direction == requests {
			p.fire(c.data)
		}
		if p.admit(l, direction, c) {
			n := p.allowance(l, direction, len(c.data))
			// If the peer has gone, the other direction closes the link.
			_, _ = to.Write(c.data[:n])
			if n < len(c.data) {
				p.update(func() { p.closeLocked(l) })
			}
		}
	}
	p.update(func() { p.closeLocked(l) })
}

// admit waits as long as the faults say, and reports whether c goes on.
func (p *Proxy) admit(l *link, direction int, c chunk) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if wait := time.Until(c.at.Add(p.faults[direction].delay)); wait > 0 {
		p.mu.Unlock()
		select {
		case <-time.After(wait):
		case <-l.done:
		}
		p.mu.Lock()
	}
	for (p.faults[direction].hold || l.held && direction == requests) && p.openLocked(l) {
		p.changed.Wait()
	}
	if !p.openLocked(l) {
		return false
	}
	if p.faults[direction].drop {
		l.damaged = true
		p.dropped += len(c.data)
		return false
	}
	if direction == replies && l.asked {
		p.trips++
	}
	l.asked = direction == requests
	return true
}

// allowance returns how many of n more bytes the link may carry.
func (p *Proxy) allowance(l *link, direction, n int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if limit := p.faults[direction].limit; limit > 0 {
		n = max(0, min(n, limit-l.carried[direction]))
		l.carried[direction] += n
	}
	return n
}

func (p *Proxy) openLocked(l *link) bool {
	_, open := p.links[l]
	return open
}

func (p *Proxy) closeLocked(l *link) {
	if p.openLocked(l) {
		delete(p.links, l)
		close(l.done)
		l.client.Close()
		l.server.Close()
	}
}
