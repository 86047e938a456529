package zookeeper

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

// A link chooses and dials servers for the client. The client's own way looks
// names up only once, has no TLS, pauses before it reconnects to a single server,
// waits many session timeouts for a silent one, and leaves the connection of an
// expired session open.
type link struct {
	hosts          []string
	tls            *tls.Config
	sessionTimeout time.Duration
	// ctx ends all connections.
	ctx    context.Context
	cancel context.CancelFunc

	// Only the client's connecting goroutine uses these. failures counts the
	// servers that were tried since the last session or pause.
	next, failures int
	hangUp         func()

	mu      sync.Mutex
	lastErr error
}

// Init implements [zk.HostProvider].
func (*link) Init([]string) error { return nil }

// Len implements [zk.HostProvider].
func (l *link) Len() int { return len(l.hosts) }

// Connected implements [zk.HostProvider].
func (l *link) Connected() { l.failures = 0 }

// Next implements [zk.HostProvider]. On a pause the client fails the calls that
// wait, and sleeps for a second.
func (l *link) Next() (server string, pause bool) {
	if pause = l.failures == len(l.hosts); pause {
		l.failures = 0
	}
	l.failures++
	l.next = (l.next + 1) % len(l.hosts)
	return l.hosts[l.next], pause
}

func (l *link) dial(network, address string, _ time.Duration) (net.Conn, error) {
	if l.hangUp != nil {
		l.hangUp()
	}
	ctx, cancel := context.WithTimeout(l.ctx, l.sessionTimeout/2)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if l.tls != nil {
		dial = (&tls.Dialer{Config: l.tls}).DialContext
	}
	conn, err := dial(ctx, network, address)
	if err != nil {
		l.note(err)
		return nil, err
	}
	life, hangUp := context.WithCancel(l.ctx)
	l.hangUp = hangUp
	context.AfterFunc(life, func() { conn.Close() })
	return &wire{Conn: conn, link: l, reader: bufio.NewReader(conn)}, nil
}

func (l *link) note(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastErr = err
}

// withCause adds to err why there is no session.
func (l *link) withCause(err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch _, untrusted := errors.AsType[*tls.CertificateVerificationError](l.lastErr); {
	case untrusted:
		// Unlike err, this is not transient.
		return l.lastErr
	case l.lastErr == nil:
		return fmt.Errorf("no server answered: %w", err)
	case errors.Is(l.lastErr, io.EOF):
		return fmt.Errorf("%w: the server hung up; it may have no quorum, or want TLS", err)
	}
	return fmt.Errorf("%w: %w", err, l.lastErr)
}

// A wire is a connection that limits the wait for the server's first bytes, and
// buffers reads, as the client makes two for each reply.
type wire struct {
	net.Conn
	link    *link
	reader  *bufio.Reader
	greeted bool
}

func (w *wire) Read(b []byte) (int, error) {
	if w.greeted {
		return w.reader.Read(b)
	}
	if err := w.SetReadDeadline(time.Now().Add(w.link.sessionTimeout / 2)); err != nil {
		return 0, err
	}
	n, err := w.reader.Read(b)
	if w.greeted = err == nil; err != nil {
		w.link.note(err)
	}
	return n, err
}
