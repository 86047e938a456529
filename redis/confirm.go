package redis

import (
	"cmp"
	"context"
	"fmt"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
)

const (
	// longestWait limits one WAIT; the executor then tries again.
	longestWait = time.Second
	// recountAfter is how often replicas are counted if the primary has none, or
	// if that takes a round trip of its own.
	recountAfter = time.Second
)

// A confirmation is what a round trip adds to learn that replicas have its
// writes. The zero value adds nothing.
type confirmation struct {
	want int
	// recount says that the same round trip brings the quorum up to date.
	recount bool
}

// confirmation plans the next round trip, and first counts the replicas if need be.
func (p *primary) confirmation(ctx context.Context) (confirmation, error) {
	if p.store.replicas != automatic {
		return confirmation{want: p.store.replicas}, nil
	}
	q := &p.quorum
	q.mu.Lock()
	want, counted, noInfo := q.want, q.counted, q.noInfo
	q.mu.Unlock()
	stale := time.Since(counted) >= recountAfter
	if counted.IsZero() || noInfo && stale {
		want, err := p.countReplicas(ctx, noInfo)
		return confirmation{want: want}, err
	}
	return confirmation{want: want, recount: !noInfo && (want > 0 || stale)}, nil
}

// countReplicas returns how many must confirm. Without INFO it asks WAIT, which
// counts those that are up to date and so cannot follow a write.
func (p *primary) countReplicas(ctx context.Context, noInfo bool) (want int, err error) {
	sent := time.Now()
	if !noInfo {
		info := goredis.NewStringCmd(ctx, "info", "replication")
		if err := p.query(ctx, info); err != nil {
			return 0, err
		}
		if !denied(info.Err()) {
			return p.readCensus(info, sent)
		}
		p.quorum.denyInfo()
	}
	wait := goredis.NewIntCmd(ctx, "wait", 0, 1)
	// A server that refuses WAIT has no replicas to wait for, or is one itself.
	if err := cmp.Or(p.query(ctx, wait), wait.Err()); err != nil && (!refused(err) || hasPrefix(err, unavailable)) {
		return 0, err
	}
	return p.quorum.update(replication{need: int(wait.Val())}, sent, time.Now()), nil
}

func (p *primary) readCensus(info *goredis.StringCmd, sent time.Time) (want int, err error) {
	text, err := info.Result()
	if err != nil {
		return 0, err
	}
	return p.quorum.update(parseReplication(parseInfo(text)), sent, time.Now()), nil
}

// queue adds c's commands to a pipeline. Once that has run, confirmed returns an
// error unless enough replicas have its writes.
func (c confirmation) queue(ctx context.Context, p *primary, pipe goredis.Pipeliner) (confirmed func() error) {
	var wait *goredis.Cmd
	var info *goredis.StringCmd
	if c.want > 0 {
		wait = pipe.Do(ctx, "wait", c.want, waitLimit(ctx, p.client).Milliseconds())
	}
	if c.recount {
		info = pipe.Info(ctx, "replication")
	}
	sent := time.Now()
	return func() (err error) {
		have, want := 0, c.want
		if info != nil && denied(info.Err()) {
			p.quorum.denyInfo()
		} else if info != nil {
			want, err = p.readCensus(info, sent)
		}
		if wait != nil && err == nil {
			have, err = wait.Int()
		}
		switch {
		case denied(err):
			return fmt.Errorf("wait for replicas: %w; allow WAIT, or set replicas to 0 if a failover may lose locks", err)
		case err != nil:
			return fmt.Errorf("wait for replicas: %w", classify(err, false))
		case have < want:
			return shedlock.Transient(fmt.Errorf("only %d of %d replicas confirmed the write, so a failover could lose it; "+
				"repair replication, or set replicas to a lower number", have, want))
		}
		return nil
	}
}

// waitLimit leaves time for WAIT's answer to arrive.
func waitLimit(ctx context.Context, client *goredis.Client) time.Duration {
	limit := longestWait
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline)/2)
	}
	if read := client.Options().ReadTimeout; read > 0 {
		limit = min(limit, read/2)
	}
	// Zero would wait for ever.
	return max(limit, time.Millisecond)
}
