package redis

import (
	"context"
	"errors"
	"fmt"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock/providers/storeclock"
)

// A primary is the one server, the current primary of a Sentinel group, or that
// of a Cluster's shard.
type primary struct {
	store  *store
	client *goredis.Client
	clock  storeclock.Clock
	quorum quorum
	gate   gate
}

// exchange sends evals, and sets the reply or error of their calls. asking says
// that the primary is importing their slot.
func (p *primary) exchange(ctx context.Context, op *operation, evals []*eval, asking bool) {
	// An eval that did nothing is sent again: once for a missing script, and once
	// for a clock that has jumped past its deadline.
	const tries = 3
	var noScript bool
	for try := 1; len(evals) > 0; try++ {
		err := p.ready(ctx, op.script, noScript)
		if err == nil {
			err = p.roundTrip(ctx, op, evals, asking)
		}
		var again []*eval
		noScript = false
		for _, e := range evals {
			switch {
			case err != nil:
				e.fail(err)
			case e.err == nil:
			case try < tries && (isNoScript(e.err) || errors.Is(e.err, errTooLate)):
				again, noScript = append(again, e), noScript || isNoScript(e.err)
			default:
				e.fail(e.err)
			}
		}
		evals = again
	}
}

// ready returns when s may be run. missing says that the server lacked it.
func (p *primary) ready(ctx context.Context, s *script, missing bool) error {
	if s == gatedScript {
		if missing {
			p.closeGate()
		}
		return p.awaitGate(ctx)
	}
	if missing {
		return p.client.Process(ctx, s.load(ctx))
	}
	return nil
}

// roundTrip sends evals on one connection. After an error of its own it has sent none.
func (p *primary) roundTrip(ctx context.Context, op *operation, evals []*eval, asking bool) (err error) {
	var c confirmation
	if op.needsReplicas != nil {
		if c, err = p.confirmation(ctx); err != nil {
			return fmt.Errorf("count the replicas: %w", err)
		}
	}
	var deadline time.Time
	if op.expires {
		if deadline, err = p.deadline(ctx); err != nil {
			return fmt.Errorf("read the server's clock: %w", err)
		}
	}

	// The scripts come first. go-redis drops a connection to a demoted primary
	// only if READONLY is the first error of a pipeline.
	pipe := p.client.Pipeline()
	for _, e := range evals {
		if asking {
			pipe.Do(ctx, "asking")
		}
		e.prepare(ctx, op, deadline)
		_ = pipe.Process(ctx, e.cmd) // It only queues the command.
	}
	confirmed := c.queue(ctx, p, pipe)
	sent := time.Now()
	_, _ = pipe.Exec(ctx) // Each command keeps its own error.

	var latest time.Time
	unconfirmed := confirmed()
	for _, e := range evals {
		if e.read(op, sent); !e.now.IsZero() {
			latest = e.now
		}
		for _, c := range e.calls {
			if e.err == nil && unconfirmed != nil && op.needsReplicas(c) {
				c.err = unconfirmed
			}
		}
	}
	if !latest.IsZero() {
		p.clock.Observe(latest, time.Microsecond, sent)
	}
	return nil
}

// deadline returns ctx's deadline in the server's time, or zero if it has none.
func (p *primary) deadline(ctx context.Context) (time.Time, error) {
	for {
		if deadline, known := p.clock.Deadline(ctx); known {
			return deadline, nil
		}
		if err := p.query(ctx); err != nil {
			return time.Time{}, err
		}
	}
}

// query sends commands, and reads the server's clock in the same round trip. It
// fails if the server does not tell the time; each command keeps its own error.
func (p *primary) query(ctx context.Context, cmds ...goredis.Cmder) error {
	pipe, sent := p.client.Pipeline(), time.Now()
	_ = pipe.BatchProcess(ctx, cmds...) // It only queues them.
	clock := pipe.Time(ctx)
	_, _ = pipe.Exec(ctx)
	now, err := clock.Result()
	if err == nil {
		p.clock.Observe(now, time.Microsecond, sent)
	}
	return err
}
