package redis

import (
	"context"
	"errors"
	"fmt"

	goredis "github.com/redis/go-redis/v9"
)

// send has s decide the calls, in one round trip to each server concerned, and
// sets the reply or error of each. After an error of its own, calls may still be
// in use and must not be read.
func (p *Provider) send(ctx context.Context, s *script, calls []call) error {
	return p.do(ctx, func(ctx context.Context) error {
		if p.cluster != nil {
			p.sendToCluster(ctx, s, calls)
		} else {
			p.sendToServer(ctx, s, calls)
		}
		for i := range calls {
			if shared, ok := calls[i].err.(sharedError); ok { //nolint:errorlint // It is never wrapped.
				return shared.error
			}
		}
		return nil
	})
}

// do returns when f does or ctx ends. go-redis never notices a cancellation
// while it reads, and by default not even a deadline.
func (p *Provider) do(ctx context.Context, f func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if p.sockets != nil {
		return p.sockets.do(ctx, f)
	}
	return await(ctx, f)
}

// await runs f on a goroutine that it leaves behind if ctx ends.
func await(ctx context.Context, f func(context.Context) error) error {
	done := make(chan error, 1)
	go func() { done <- f(ctx) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Provider) sendToServer(ctx context.Context, s *script, calls []call) {
	r := &run{calls: make([]*call, len(calls))}
	for i := range calls {
		r.calls[i] = &calls[i]
	}
	p.exchange(ctx, p.server, s, []*run{r}, false)
	if _, moved := goredis.IsMovedError(r.cmd.Err()); moved {
		r.fail(errors.New(clusterNodeHint))
	}
}

const clusterNodeHint = "the server is a node of a Redis Cluster; use a redis+cluster:// URL or a ClusterClient"

// exchange sends runs to a primary and settles them. asking says that the
// primary is importing their slot.
func (p *Provider) exchange(ctx context.Context, node *goredis.Client, s *script, runs []*run, asking bool) {
	// A server that lacks the script has run nothing, and learns it from the
	// first command of the second round.
	for round := 0; len(runs) > 0; round++ {
		for i, r := range runs {
			r.prepare(ctx, s, round > 0 && (i == 0 || round > 1))
		}
		unconfirmed := p.roundTrip(ctx, node, s, runs, asking)
		var unknown []*run
		for _, r := range runs {
			if err := r.cmd.Err(); err != nil && round < 2 && goredis.HasErrorPrefix(err, "NOSCRIPT") {
				unknown = append(unknown, r)
			} else {
				r.settle(s, unconfirmed)
			}
		}
		runs = unknown
	}
}

// roundTrip sends the commands of runs on one connection. Each keeps its own
// error; the result says why their writes may not survive a failover.
func (p *Provider) roundTrip(ctx context.Context, node *goredis.Client, s *script, runs []*run, asking bool) error {
	var c confirmation
	if s.promises != nil {
		var err error
		if c, err = p.confirmation(ctx, node); err != nil {
			for _, r := range runs {
				r.cmd.SetErr(fmt.Errorf("count the replicas: %w", err))
			}
			return nil
		}
	}
	if len(runs) == 1 && !asking && c.needless() {
		_ = node.Process(ctx, runs[0].cmd)
		return nil
	}
	cmds := make([]goredis.Cmder, 0, len(runs))
	for _, r := range runs {
		if asking {
			cmds = append(cmds, goredis.NewCmd(ctx, "asking"))
		}
		cmds = append(cmds, r.cmd)
	}
	return c.around(ctx, node, cmds)
}
