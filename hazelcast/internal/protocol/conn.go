package protocol

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
)

const (
	// A connection pings every pingEvery, and ends if no reply of any kind has
	// come for silenceLimit.
	pingEvery    = time.Second
	silenceLimit = 4 * time.Second
)

// A Conn is a connection to one member, which passes requests on to the others.
// It is safe for concurrent use. Once it has failed, every call returns a
// transient error.
type Conn struct {
	// ClusterID changes when all members have restarted.
	ClusterID [16]byte
	// Partitions is how many the cluster has.
	Partitions int32

	socket net.Conn
	out    chan []byte
	// pings stands still until the login, as a member hangs up on an earlier ping.
	pings *time.Ticker
	// life ends with the connection, and has the reason as its cause.
	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]*call
}

// A call is requests with consecutive ids that wait for their replies.
type call struct {
	firstID uint64
	replies []Reply
	missing int
	done    chan struct{}
}

func newConn(socket net.Conn) *Conn {
	c := &Conn{socket: socket, out: make(chan []byte), pings: time.NewTicker(pingEvery), pending: map[uint64]*call{}}
	c.pings.Stop()
	c.life, c.end = context.WithCancelCause(context.Background())
	c.workers.Go(func() { c.fail(c.read()) })
	c.workers.Go(func() { c.fail(c.write()) })
	return c
}

// Call sends requests in one round trip, and returns their replies in the same
// order. If any fails it returns that error, and the others may have taken effect.
func (c *Conn) Call(ctx context.Context, requests ...Request) ([]Reply, error) {
	if len(requests) == 0 {
		return nil, nil
	}
	waiting := &call{replies: make([]Reply, len(requests)), missing: len(requests), done: make(chan struct{})}
	c.register(waiting)
	err := c.send(ctx, requests, waiting.firstID)
	if err == nil {
		select {
		case <-waiting.done:
		case <-ctx.Done():
			err = ctx.Err()
		case <-c.life.Done():
			err = c.Err()
		}
	}
	// A member that refuses a login answers and hangs up. The answer says more.
	if err != nil && c.forget(waiting) > 0 {
		return nil, err
	}
	for i, reply := range waiting.replies {
		if err := reply.check(requests[i].kind); err != nil {
			return nil, err
		}
	}
	return waiting.replies, nil
}

// Send sends requests and ignores their replies.
func (c *Conn) Send(ctx context.Context, requests ...Request) error {
	if len(requests) == 0 {
		return nil
	}
	return c.send(ctx, requests, c.register(&call{missing: len(requests)}))
}

// register gives a call its ids, and returns the first.
func (c *Conn) register(waiting *call) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiting.firstID = c.lastID + 1
	c.lastID += uint64(waiting.missing)
	for i := range waiting.replies {
		c.pending[waiting.firstID+uint64(i)] = waiting
	}
	return waiting.firstID
}

// forget stops waiting, and returns how many replies are missing.
func (c *Conn) forget(waiting *call) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range waiting.replies {
		delete(c.pending, waiting.firstID+uint64(i))
	}
	return waiting.missing
}

func (c *Conn) send(ctx context.Context, requests []Request, firstID uint64) error {
	b := make([]byte, 0, 128*len(requests))
	for i, r := range requests {
		b = r.appendTo(b, firstID+uint64(i), c.Partitions)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case c.out <- b:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.life.Done():
		return c.Err()
	}
}

func (c *Conn) write() error {
	for {
		var b []byte
		select {
		case b = <-c.out:
		case <-c.pings.C:
			b = Ping().appendTo(nil, c.register(&call{missing: 1}), 0)
		case <-c.life.Done():
			return c.Err()
		}
		if _, err := c.socket.Write(b); err != nil {
			return err
		}
	}
}

func (c *Conn) read() error {
	in := bufio.NewReaderSize(impatientReader{c.socket}, 32<<10)
	for {
		reply, err := readReply(in)
		if err != nil {
			return err
		}
		c.deliver(reply)
	}
}

func (c *Conn) deliver(reply Reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiting := c.pending[reply.id]; waiting != nil {
		delete(c.pending, reply.id)
		waiting.replies[reply.id-waiting.firstID] = reply
		if waiting.missing--; waiting.missing == 0 {
			close(waiting.done)
		}
	}
}

// An impatientReader fails if nothing arrives for silenceLimit.
type impatientReader struct{ net.Conn }

func (r impatientReader) Read(b []byte) (int, error) {
	if err := r.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	return r.Conn.Read(b)
}

func (c *Conn) fail(err error) {
	c.end(shedlock.Transient(fmt.Errorf("the connection to Hazelcast has ended: %w", err)))
	_ = c.socket.Close() // It may be closed already.
}

// Err returns why the connection has ended, or nil.
func (c *Conn) Err() error { return context.Cause(c.life) }

// Close ends the connection and its goroutines.
func (c *Conn) Close() {
	c.fail(net.ErrClosed)
	c.workers.Wait()
}
