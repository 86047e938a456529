// Package hazelcasttest makes the calls of Java's HazelcastLockProvider, for tests
// and benchmarks that have no JVM.
package hazelcasttest

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/shedlock-go/shedlock/hazelcast/internal/javalock"
	"github.com/shedlock-go/shedlock/hazelcast/internal/protocol"
)

// A JavaNode locks as a Java node does, over one connection. It is safe for
// concurrent use.
type JavaNode struct {
	conn    *protocol.Conn
	mapName string
	threads atomic.Int64
}

// Dial connects to a member of the cluster "dev", to keep locks in the named map.
func Dial(ctx context.Context, addr, mapName string) (*JavaNode, error) {
	conn, err := protocol.Dial(ctx, addr, protocol.Login{Cluster: "dev"})
	if err != nil {
		return nil, err
	}
	return &JavaNode{conn: conn, mapName: mapName}, nil
}

// Lock takes a lock for d, and reports whether it was free.
func (n *JavaNode) Lock(ctx context.Context, name string, d time.Duration) (locked bool, err error) {
	err = n.update(ctx, name, d, func(m protocol.Map, key protocol.Data, end time.Time) []protocol.Request {
		now := time.Now()
		if locked = !end.After(now); !locked {
			return nil
		}
		stream := javalock.Append(nil, name, javalock.Lock{AtLeastUntil: now, AtMostUntil: now.Add(d), TimeToLive: now.Add(d)})
		return []protocol.Request{m.Set(key, protocol.Serializable(stream), 0)}
	})
	return locked && err == nil, err
}

// Unlock deletes a lock, whoever holds it.
func (n *JavaNode) Unlock(ctx context.Context, name string) error {
	return n.update(ctx, name, 30*time.Second, func(m protocol.Map, key protocol.Data, _ time.Time) []protocol.Request {
		return []protocol.Request{m.Delete(key)}
	})
}

// update takes the key's lock, reads when the stored lock ends, sends what decide
// returns, and frees the key. Each step is a round trip.
func (n *JavaNode) update(
	ctx context.Context, name string, lease time.Duration, decide func(m protocol.Map, key protocol.Data, end time.Time) []protocol.Request,
) error {
	m, key := protocol.Map{Name: n.mapName, Thread: n.threads.Add(1)}, protocol.String(name)
	if _, err := n.conn.Call(ctx, m.Lock(key, lease, 1)); err != nil {
		return err
	}
	replies, err := n.conn.Call(ctx, m.Get(key))
	if err == nil {
		stream, _ := replies[0].Value().Stream()
		lock, _, _ := javalock.Cut(stream)
		_, err = n.conn.Call(ctx, decide(m, key, lock.TimeToLive)...)
	}
	_, unlockErr := n.conn.Call(ctx, m.Unlock(key, 2))
	return errors.Join(err, unlockErr)
}

// Close ends the connection.
func (n *JavaNode) Close() error {
	n.conn.Close()
	return nil
}
