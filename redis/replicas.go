package redis

import (
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// automatic stands for as many replicas as a primary has.
	automatic = -1
	// grace is how long a replica that left is still waited for. It may have left
	// because it was promoted, and Sentinel takes a moment to tell the clients.
	grace = 3 * time.Second
)

// A quorum follows how many replicas of one primary must confirm a write.
type quorum struct {
	mu sync.Mutex
	// history is the primary's replication id.
	history string
	want    int
	counted time.Time
	// shortSince is when the primary was first seen with fewer than want.
	shortSince time.Time
	// noInfo is set once the server has denied INFO.
	noInfo bool
}

func (q *quorum) denyInfo() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.noInfo = true
}

// A replication is what a primary says of its replicas.
type replication struct {
	// history is its replication id, and parent the one that it followed before
	// it was promoted.
	history, parent string
	// need is how many of them should confirm a write.
	need int
}

// update takes in a report that was asked for at sent and came at now, and
// returns how many replicas must confirm.
func (q *quorum) update(c replication, sent, now time.Time) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.counted = sent
	if c.need < q.want && q.shortSince.IsZero() {
		q.shortSince = sent
	}
	// A successor is rightly one replica short. A primary that has merely
	// restarted is not: a failover may be under way without it.
	succeeded := c.parent != "" && c.parent == q.history
	if c.need >= q.want || succeeded || now.Sub(q.shortSince) >= grace {
		q.want, q.shortSince = c.need, time.Time{}
	}
	q.history = c.history
	return q.want
}

// parseReplication reads INFO replication. All replicas that keep up are needed. Those
// that have gone silent are excused only while the rest, with the primary, are
// a majority: otherwise it may be the primary that is cut off.
func parseReplication(info map[string]string) replication {
	var synced, live int
	written, _ := strconv.ParseInt(info["master_repl_offset"], 10, 64)
	for i := 0; info["slave"+strconv.Itoa(i)] != ""; i++ {
		replica := parseFields(info["slave"+strconv.Itoa(i)], ",", "=")
		// A replica stays at offset 0 while it loads its first copy, which can take
		// minutes. Only on a new primary is that a true offset.
		if replica["state"] != "online" || replica["offset"] == "0" && written > 1<<20 {
			continue
		}
		synced++
		// A replica reports once a second.
		if replica["lag"] == "0" || replica["lag"] == "1" {
			live++
		}
	}
	return replication{history: info["master_replid"], parent: info["master_replid2"], need: max(live, (synced+1)/2)}
}

// parseInfo reads a reply of INFO.
func parseInfo(text string) map[string]string { return parseFields(text, "\r\n", ":") }

func parseFields(text, between, within string) map[string]string {
	fields := make(map[string]string)
	for field := range strings.SplitSeq(text, between) {
		if name, value, ok := strings.Cut(field, within); ok {
			fields[name] = value
		}
	}
	return fields
}
