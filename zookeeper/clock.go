package zookeeper

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	// sampleLife is how long a reading of the server's clock is extrapolated.
	sampleLife = 2 * time.Minute
	// Two clocks are taken to drift apart by at most one part in drift.
	drift = 1000
)

// A clock follows the server's, which shows only in the reply to a write.
type clock struct {
	mu sync.Mutex
	// The write with this id was stamped at, between sent and received.
	zxid, at       int64
	sent, received time.Time
}

// A span bounds the server's time at one moment, in milliseconds. The zero
// value says that it is unknown.
type span struct {
	earliest, latest int64
	// zxid is the write that it was learnt from.
	zxid int64
}

// observe takes in the reply, just received, to a write.
func (c *clock) observe(stat *zk.Stat, sent time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stat.Mzxid > c.zxid || sent.After(c.received) {
		c.zxid, c.at, c.sent, c.received = stat.Mzxid, stat.Mtime, sent, time.Now()
	}
}

func (c *clock) now() span {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	least, most := now.Sub(c.received), now.Sub(c.sent)
	// The monotonic clock stands still while the machine sleeps.
	slept := now.Round(0).Sub(c.received.Round(0)) - least
	if least > sampleLife || slept > time.Second {
		return span{}
	}
	return span{c.at + (least - least/drift).Milliseconds(), c.at + (most + most/drift).Milliseconds() + 1, c.zxid}
}

// settles reports whether s is enough to tell if n is live. To call a lock
// expired, it must come from no earlier than the lock's write: the clock may
// have stepped, or another server may have become the leader.
func (s span) settles(n *node) bool {
	switch {
	case s.zxid == 0:
		return false
	case !n.timed():
		return true
	}
	return s.latest < n.until || s.earliest >= n.until && s.zxid >= n.modified
}

// askTime writes to the clock node, which it creates if need be.
func (p *Provider) askTime(ctx context.Context) (span, error) {
	path := p.base + "/" + clockNode
	for {
		sent := time.Now()
		stat, err := p.conn.Set(path, []byte(placeholder), -1)
		if err == nil {
			p.clock.observe(stat, sent)
			return span{stat.Mtime, stat.Mtime + time.Since(sent).Milliseconds() + 1, stat.Mzxid}, nil
		}
		if !errors.Is(err, zk.ErrNoNode) {
			return span{}, explain(path, err)
		}
		if err := p.ensure(ctx, path); err != nil {
			return span{}, err
		}
	}
}
