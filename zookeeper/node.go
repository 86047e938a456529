package zookeeper

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock/providers/java"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// A node is a lock's node as it stood at one moment, and serves as its version.
// It is never changed.
type node struct {
	entry rules.Entry
	stat  zk.Stat
	// details are the children that the next write deletes.
	details []string
	// foreign says that the last write left no details, as Java's does.
	foreign bool
	// blank says that the node is there only as a parent.
	blank bool
}

// item returns the lock that n has; n is nil if there is no node.
func (n *node) item(name string) item {
	if n == nil {
		return item{Name: name}
	}
	return item{Name: name, Entry: n.entry, Version: n}
}

// decode returns the node whose last write left d.
func decode(d details, stat *zk.Stat, children []string) *node {
	if d.token == 0 && d.owner != "" {
		d.token, d.since = stat.Mzxid, stat.Mtime
	}
	return &node{stat: *stat, details: children, entry: rules.Entry{
		Owner: d.owner, Token: d.token, Released: d.term == 0,
		Since: storeutil.FromMillis(d.since), Until: storeutil.FromMillis(stat.Mtime + d.term),
		LastTick: storeutil.FromMillis(d.lastTick), PreviousTick: storeutil.FromMillis(d.previousTick),
	}}
}

// encode returns the details and Java's data that turn old into e.
func encode(old *node, e rules.Entry, now rules.Now) (details, []byte) {
	d := details{
		version: old.stat.Version + 1, owner: e.Owner,
		lastTick: storeutil.Millis(e.LastTick), previousTick: storeutil.Millis(e.PreviousTick),
	}
	sameHolder := e.Token == old.entry.Token
	if sameHolder {
		d.token, d.since = e.Token, storeutil.Millis(e.Since)
	}
	if !e.Live(now) {
		return d, []byte(java.Time(now.Earliest))
	}
	term := e.Until.Sub(now.Latest)
	// The write may be stamped before Latest, and an extension must not shorten the lock.
	if sameHolder && e.Until.After(old.entry.Until) {
		term = max(term, old.entry.Until.Sub(now.Earliest))
	}
	d.term = max(1, term.Milliseconds())
	return d, []byte(java.Time(now.Latest.Add(term).Add(time.Millisecond - 1)))
}

// parseChildren returns the node that has these children, and those of them that
// are nested locks. If the node is foreign, it still needs [node.parseData].
func parseChildren(children []string, stat *zk.Stat) (n *node, nested []string, err error) {
	var own []string
	var last details
	for _, child := range children {
		if !strings.HasPrefix(child, detailsPrefix) {
			nested = append(nested, child)
			continue
		}
		d, ok := parseDetails(child)
		if !ok {
			return nil, nil, fmt.Errorf("its child %.80q cannot be read", child)
		}
		if own = append(own, child); len(own) == 1 || d.version > last.version {
			last = d
		}
	}
	if len(own) > 0 && last.version == stat.Version {
		return decode(last, stat, own), nested, nil
	}
	return &node{stat: *stat, details: own, foreign: true, entry: rules.Entry{LastTick: storeutil.FromMillis(last.lastTick)}}, nested, nil
}

var errNoData = errors.New("it is empty")

// parseData completes a foreign node. Java's holders have no name, and differ only
// in when they wrote.
func (n *node) parseData(data []byte) error {
	if len(data) == 0 {
		return errNoData
	}
	until, err := java.ParseTime(string(data))
	if err != nil {
		return fmt.Errorf("its data, %.40q, is no time", data)
	}
	if n.blank = string(data) == placeholder; !n.blank {
		n.entry.Since, n.entry.Until = storeutil.FromMillis(n.stat.Mtime), until
	}
	return nil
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
