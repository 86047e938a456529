package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"syscall"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

const (
	// socketTimeout is go-redis's default limit for a read or a write.
	socketTimeout = 5 * time.Second
	// patrolEvery is how long a call can go on after its context has ended.
	patrolEvery = 10 * time.Millisecond
)

// sockets lets a call wait for its reply on the caller's goroutine and still be
// cancelled. The way of [await], a second goroutine, doubles the time of a lone
// call on a fast link, but is the only one for a client that we did not make.
//
// All that go-redis tells a socket about a call is its deadline. So each call
// gets a deadline of its own, by which its sockets are found and woken. One
// timer patrols all calls, which costs less than to watch each context.
type sockets struct {
	open sync.Map // of *socket

	mu         sync.Mutex
	calls      map[*watched]struct{}
	count      uint16
	patrolling bool
}

func newSockets() *sockets { return &sockets{calls: make(map[*watched]struct{})} }

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// dialer returns a client's dial function.
func (s *sockets) dialer(config *tls.Config, timeout time.Duration) dialFunc {
	dial := goredis.NewDialer(&goredis.Options{TLSConfig: config, DialTimeout: cmp.Or(timeout, socketTimeout)})
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		c := &socket{Conn: conn, set: s}
		s.open.Store(c, nil)
		return c, nil
	}
}

// do calls f, and makes the reads and writes under f's context fail when ctx ends.
func (s *sockets) do(ctx context.Context, f func(context.Context) error) error {
	call := &watched{Context: ctx, deadline: time.Now().Add(socketTimeout), done: make(chan struct{})}
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(call.deadline) {
		call.deadline = deadline
	}
	s.mu.Lock()
	// Calls may share their context's deadline, but not these nanoseconds.
	s.count++
	call.deadline = call.deadline.Add(-time.Duration(s.count))
	s.calls[call] = struct{}{}
	if !s.patrolling {
		s.patrolling = true
		time.AfterFunc(patrolEvery, s.patrol)
	}
	s.mu.Unlock()

	err := f(call)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.calls, call)
	return cmp.Or(call.Err(), err)
}

func (s *sockets) patrol() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for call := range s.calls {
		if call.Context.Err() == nil {
			continue
		}
		if call.Err() == nil {
			close(call.done)
		}
		// On every round, as the call may have been between two sockets.
		s.wake(call.deadline)
	}
	if s.patrolling = len(s.calls) > 0; s.patrolling {
		time.AfterFunc(patrolEvery, s.patrol)
	}
}

func (s *sockets) wake(deadline time.Time) {
	for key := range s.open.Range {
		c := key.(*socket)
		c.mu.Lock()
		if c.deadline.Equal(deadline) {
			_ = c.Conn.SetDeadline(time.Unix(1, 0)) // It fails only on a closed socket.
		}
		c.mu.Unlock()
	}
}

// A watched context ends when a patrol finds that its parent has.
type watched struct {
	context.Context
	deadline time.Time
	done     chan struct{}
}

func (c *watched) Deadline() (time.Time, bool) { return c.deadline, true }
func (c *watched) Done() <-chan struct{}       { return c.done }

func (c *watched) Err() error {
	select {
	case <-c.done:
		return c.Context.Err()
	default:
		return nil
	}
}

// A socket is a connection that remembers the last deadline it was given.
type socket struct {
	net.Conn
	set *sockets

	mu       sync.Mutex
	deadline time.Time
	// used is when it last had a reply. Only the call that has the socket uses it.
	used time.Time
}

func (c *socket) SetDeadline(t time.Time) error      { c.mark(t); return c.Conn.SetDeadline(t) }
func (c *socket) SetReadDeadline(t time.Time) error  { c.mark(t); return c.Conn.SetReadDeadline(t) }
func (c *socket) SetWriteDeadline(t time.Time) error { c.mark(t); return c.Conn.SetWriteDeadline(t) }

func (c *socket) mark(deadline time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = deadline
}

func (c *socket) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	c.used = time.Now()
	return n, err
}

// SyscallConn serves go-redis's look at whether the server has hung up on an
// idle socket. One that has only just answered is spared that system call.
func (c *socket) SyscallConn() (syscall.RawConn, error) {
	if plain, ok := c.Conn.(syscall.Conn); ok && time.Since(c.used) > 200*time.Microsecond {
		return plain.SyscallConn()
	}
	return unchecked{}, nil
}

func (c *socket) Close() error {
	c.set.open.Delete(c)
	return c.Conn.Close()
}

type unchecked struct{ syscall.RawConn }

func (unchecked) Read(func(uintptr) bool) error { return nil }
