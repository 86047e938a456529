package zookeeper

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeclock"
)

// recent is how old a reading may be before a read brings a new one along.
const recent = time.Second

// A clock follows the leader's, which shows only in the reply to a write.
type clock struct {
	storeclock.Clock

	mu sync.Mutex
	// zxid is the latest write whose time was observed, and received is when.
	zxid     int64
	received time.Time
}

// observe takes in the reply, just received, to a write.
func (c *clock) observe(stat *zk.Stat, sent time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stat.Mzxid > c.zxid || sent.After(c.received) {
		c.Observe(time.UnixMilli(stat.Mtime).UTC(), time.Millisecond, sent)
		c.zxid, c.received = stat.Mzxid, time.Now()
	}
}

func (c *clock) isRecent() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, known := c.Now()
	return known && time.Since(c.received) < recent
}

// canJudge reports whether the clock is good enough for n. To call a lock expired,
// it must have been read no earlier than the lock was written: the leader's clock
// may have stepped back, or another server may have become the leader.
func (c *clock) canJudge(n *node) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, known := c.Now()
	return known && (n == nil || n.entry.Released || n.blank || n.entry.Until.After(now.Latest) || c.zxid >= n.stat.Mzxid)
}

func (s *store) Now() (rules.Now, bool) { return s.clock.Now() }

// readClock writes to the clock node, which it creates if need be. Like any write,
// that also brings this member of an ensemble up to date. A sync would not: the
// leader answers it before applying what it has committed.
func (s *store) readClock(ctx context.Context) error {
	path := s.base + "/" + clockNode
	for {
		sent := time.Now()
		stat, err := s.conn.Set(path, []byte(placeholder), -1)
		if err == nil {
			s.clock.observe(stat, sent)
		}
		if !errors.Is(err, zk.ErrNoNode) {
			return nodeError(path, err)
		}
		if err := s.ensure(ctx, path); err != nil {
			return err
		}
	}
}
