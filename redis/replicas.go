package redis

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
)

const (
	// automatic stands for as many replicas as a primary has.
	automatic = -1
	// longestWait limits one WAIT; the executor then tries again.
	longestWait = time.Second
	// recountAfter is how often a primary without replicas is asked for new ones.
	recountAfter = time.Second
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

// A census is what a primary says of its replicas.
type census struct {
	// history is its replication id, and parent the one that it followed before
	// it was promoted.
	history, parent string
	// need is how many of them should confirm a write.
	need int
}

// update takes in a census that was asked for at sent and came at now, and
// returns how many replicas must confirm.
func (q *quorum) update(c census, sent, now time.Time) int {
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

// takeCensus reads INFO replication. All replicas that keep up are needed. Those
// that have gone silent are excused only while the rest, with the primary, are
// a majority: otherwise it may be the primary that is cut off.
func takeCensus(info map[string]string) census {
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
	return census{history: info["master_replid"], parent: info["master_replid2"], need: max(live, (synced+1)/2)}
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

// A confirmation is what a round trip adds to learn that replicas have its
// writes. The zero value adds nothing.
type confirmation struct {
	want int
	// recount, if set, is brought up to date by the same round trip.
	recount *quorum
	noInfo  bool
}

func (c confirmation) needless() bool { return c.want == 0 && c.recount == nil }

// confirmation plans the next round trip to a primary. The first call for a
// primary asks it for its replicas.
func (p *Provider) confirmation(ctx context.Context, node *goredis.Client) (confirmation, error) {
	if p.replicas != automatic {
		return confirmation{want: p.replicas}, nil
	}
	known, ok := p.quorums.Load(node.Options().Addr)
	if !ok {
		known, _ = p.quorums.LoadOrStore(node.Options().Addr, new(quorum))
	}
	q := known.(*quorum)
	for {
		q.mu.Lock()
		c, counted := confirmation{want: q.want, recount: q, noInfo: q.noInfo}, q.counted
		q.mu.Unlock()
		if counted.IsZero() {
			if _, _, err := c.send(ctx, node, nil); err != nil {
				return c, err
			}
			continue
		}
		if c.want == 0 && time.Since(counted) < recountAfter {
			c.recount = nil
		}
		return c, nil
	}
}

// around sends cmds, and returns an error unless enough replicas have their writes.
func (c confirmation) around(ctx context.Context, node *goredis.Client, cmds []goredis.Cmder) error {
	have, want, err := c.send(ctx, node, cmds)
	switch {
	case denied(err):
		return fmt.Errorf("wait for replicas: %w; allow WAIT, or set replicas to 0 if a failover may lose locks", err)
	case err != nil:
		return fmt.Errorf("wait for replicas: %w", explain(err, false))
	case have < want:
		return shedlock.Transient(fmt.Errorf("only %d of %d replicas confirmed the write, so a failover could lose it; "+
			"repair replication, or set replicas to a lower number", have, want))
	}
	return nil
}

// send sends cmds in one pipeline with WAIT and the recount. It returns how many
// replicas have the writes, and how many must.
func (c confirmation) send(ctx context.Context, node *goredis.Client, cmds []goredis.Cmder) (have, want int, err error) {
	pipe, sent := node.Pipeline(), time.Now()
	var count, wait *goredis.Cmd
	if c.recount != nil && c.noInfo {
		// Ahead of the writes, this counts the replicas that are up to date.
		count = pipe.Do(ctx, "wait", 0, 1)
	}
	_ = pipe.BatchProcess(ctx, cmds...) // It only queues them.
	if c.want > 0 {
		wait = pipe.Do(ctx, "wait", c.want, waitLimit(ctx, node).Milliseconds())
	}
	if c.recount != nil && !c.noInfo {
		count = pipe.Do(ctx, "info", "replication")
	}
	_, _ = pipe.Exec(ctx) // Each command keeps its own error.

	want = c.want
	if count != nil {
		if want, err = c.learn(count, sent); err != nil {
			return 0, 0, err
		}
	}
	if wait != nil {
		have, err = wait.Int()
	}
	return have, want, err
}

// learn updates the quorum from the reply to INFO or, failing that, to WAIT.
func (c confirmation) learn(count *goredis.Cmd, sent time.Time) (want int, err error) {
	var seen census
	switch err := count.Err(); {
	case err != nil && !denied(err):
		return 0, err
	case c.noInfo:
		// A server that denies this too has no replicas that could be waited for.
		seen.need, _ = count.Int()
	case err != nil:
		c.recount.mu.Lock()
		defer c.recount.mu.Unlock()
		c.recount.noInfo = true
		return c.want, nil
	default:
		text, _ := count.Text()
		seen = takeCensus(parseInfo(text))
	}
	return c.recount.update(seen, sent, time.Now()), nil
}

// denied reports whether a command is forbidden to the user or was taken out of
// the server.
func denied(err error) bool {
	return goredis.IsPermissionError(err) || goredis.HasErrorPrefix(err, "unknown command")
}

// waitLimit leaves time for WAIT's answer to arrive.
func waitLimit(ctx context.Context, node *goredis.Client) time.Duration {
	limit := longestWait
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	if read := node.Options().ReadTimeout; read > 0 {
		limit = min(limit, read/2)
	}
	// Zero would wait for ever.
	return max(limit, time.Millisecond)
}
