package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A node is a lock as it stood at one moment. It is never changed.
type node struct {
	// mark has the node's version. If the stored one is void or missing, it has
	// besides only the last tick.
	mark
	exists bool
	// foreign says that the last write left no mark, as Java's does.
	foreign bool
	// blank says that the node is there only as a parent.
	blank bool
	// created and modified are transaction ids.
	created, modified int64
	// modifiedAt and until are milliseconds on the server's clock.
	modifiedAt, until int64
	// marks are the children that the next write deletes.
	marks []string
}

// marked returns the node whose last write left m.
func marked(m mark, stat *zk.Stat, marks []string) *node {
	if m.token == 0 && m.owner != "" {
		m.token, m.since = stat.Mzxid, stat.Mtime
	}
	return &node{
		mark: m, exists: true, created: stat.Czxid, modified: stat.Mzxid,
		modifiedAt: stat.Mtime, until: stat.Mtime + m.term, marks: marks,
	}
}

// timed reports whether it takes a clock to tell if the lock is live.
func (n *node) timed() bool { return n.foreign || n.term > 0 }

// left returns the milliseconds that the lock has at most, or zero if it is free.
func (n *node) left(now span) int64 {
	if !n.timed() {
		return 0
	}
	return max(0, n.until-max(now.earliest, n.modifiedAt))
}

func (n *node) heldBy(owner string, now span) bool {
	return !n.foreign && n.owner == owner && n.left(now) > 0
}

func (n *node) record(name string, now span) shedlock.Record {
	// Java's data may lie further ahead than a Duration reaches.
	left := time.UnixMilli(n.left(now)).Sub(time.UnixMilli(0))
	r := shedlock.Record{
		Name: name, Held: left > 0, Left: left, Owner: n.owner, Since: storeutil.FromMillis(n.since),
		Token: n.token, LastTick: storeutil.FromMillis(n.lastTick), Now: storeutil.FromMillis((now.earliest + now.latest) / 2),
	}
	if n.foreign && r.Held {
		r.Since = storeutil.FromMillis(n.modifiedAt)
	}
	return r
}

// A corruptError is about a node that is no lock.
type corruptError struct {
	path string
	why  error
}

func (e *corruptError) Error() string {
	return fmt.Sprintf("node %s is no ShedLock record: %v; delete it or use another name", e.path, e.why)
}

func (e *corruptError) Unwrap() error { return e.why }

var errNoTime = errors.New("it is empty")

// read returns the lock at path, in one round trip unless Java wrote it last.
// It also returns the node's children that are no marks, even with an error.
func (p *Provider) read(ctx context.Context, path string) (*node, []string, error) {
	for ctx.Err() == nil {
		children, stat, err := p.conn.Children(path)
		if errors.Is(err, zk.ErrNoNode) {
			return &node{}, nil, nil
		} else if err != nil {
			return nil, nil, explain(path, err)
		}
		n, nested, err := parseChildren(children, stat)
		if err == nil && n.foreign {
			var data []byte
			data, stat, err = p.conn.Get(path)
			if errors.Is(err, zk.ErrNoNode) || err == nil && stat.Mzxid != n.modified {
				continue
			} else if err != nil {
				return nil, nil, explain(path, err)
			}
			n.blank = string(data) == placeholder
			n.until, err = parseData(data)
		}
		if err != nil {
			return nil, nested, &corruptError{path, err}
		}
		return n, nested, nil
	}
	return nil, nil, ctx.Err()
}

func parseChildren(children []string, stat *zk.Stat) (n *node, nested []string, err error) {
	var marks []string
	var last mark
	for _, child := range children {
		if !strings.HasPrefix(child, markPrefix) {
			nested = append(nested, child)
			continue
		}
		m, ok := parseMark(child)
		if !ok {
			return nil, nil, fmt.Errorf("its child %.80q cannot be read", child)
		}
		if marks = append(marks, child); len(marks) == 1 || m.version > last.version {
			last = m
		}
	}
	if len(marks) > 0 && last.version == stat.Version {
		return marked(last, stat, marks), nested, nil
	}
	n = marked(mark{version: stat.Version, lastTick: last.lastTick}, stat, marks)
	n.foreign = true
	return n, nested, nil
}

func parseData(data []byte) (until int64, err error) {
	if len(data) == 0 {
		return 0, errNoTime
	}
	t, err := java.ParseTime(string(data))
	if err != nil {
		return 0, fmt.Errorf("its data, %.40q, is no time", data)
	}
	return t.Add(time.Millisecond - 1).UnixMilli(), nil
}
