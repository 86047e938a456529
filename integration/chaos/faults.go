package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/shedlock-go/shedlock/integration/servers"
)

// A fault does its harm, lets it last, and undoes it.
type fault struct {
	name   string
	inject func(t *trial, ctx context.Context, rng *rand.Rand) error
}

// deck returns the faults that apply to the store, each as often as it should come.
func (t *trial) deck() []fault {
	if t.broken {
		// The planted defects must be what the checks find.
		return []fault{{"none", func(_ *trial, ctx context.Context, _ *rand.Rand) error {
			pause(ctx, time.Second)
			return nil
		}}}
	}
	kill, freeze := fault{"kill", (*trial).killNode}, fault{"freeze", (*trial).freezeNode}
	deck := []fault{kill, kill, freeze, freeze, {"clock", (*trial).stepClocks}, {"deploy", (*trial).deploy}}
	if !t.traits.NoTicks {
		deck = append(deck, fault{"kill in a run", (*trial).killInRun}, fault{"pause jobs", (*trial).pauseJobs})
	}
	if t.store.stall != nil {
		deck = append(deck, fault{"stall writes", (*trial).stallWrites})
	}
	if len(t.nodes[0].links) > 0 {
		deck = append(deck, networkFaults...)
	}
	if t.store.leader != nil {
		deck = append(deck, fault{"kill leader", (*trial).killLeader})
	} else if t.server.Addr != "" {
		deck = append(deck, fault{"restart store", (*trial).restartStore})
	}
	return deck
}

func between(rng *rand.Rand, from, to time.Duration) time.Duration {
	return from + time.Duration(rng.Int64N(int64(to-from)))
}

// victims picks from one to most of the nodes.
func victims(rng *rand.Rand, nodes []*process, most int) (chosen []*process) {
	for _, i := range rng.Perm(len(nodes))[:1+rng.IntN(most)] {
		chosen = append(chosen, nodes[i])
	}
	return chosen
}

func forEach(nodes []*process, do func(*process) error) (err error) {
	for _, p := range nodes {
		err = errors.Join(err, do(p))
	}
	return err
}

func (t *trial) killNode(ctx context.Context, rng *rand.Rand) error {
	chosen := victims(rng, t.nodes[1:], 2)
	err := forEach(chosen, (*process).kill)
	pause(ctx, between(rng, 0, lease/4))
	return errors.Join(err, forEach(chosen, (*process).start))
}

// killInRun has nodes kill themselves as a run starts or ends.
func (t *trial) killInRun(ctx context.Context, rng *rand.Rand) error {
	chosen := victims(rng, t.nodes[1:], nodeCount-1)
	err := forEach(chosen, func(p *process) error { return p.tell("die") })
	pause(ctx, lease)
	return errors.Join(err, forEach(chosen, (*process).kill), forEach(chosen, (*process).start))
}

// deploy shuts nodes down in good order, one by one, and starts each again.
func (t *trial) deploy(_ context.Context, rng *rand.Rand) error {
	return forEach(victims(rng, t.nodes[1:], nodeCount-1), func(p *process) error { return errors.Join(p.stop(), p.start()) })
}

// freezeNode stops nodes until their locks have expired.
func (t *trial) freezeNode(ctx context.Context, rng *rand.Rand) error {
	chosen := victims(rng, t.nodes, 2)
	signal := func(s syscall.Signal) error {
		return forEach(chosen, func(p *process) error { return p.cmd.Process.Signal(s) })
	}
	err := signal(syscall.SIGSTOP)
	pause(ctx, lease+t.traits.Slack+between(rng, lease/8, lease/4))
	return errors.Join(err, signal(syscall.SIGCONT))
}

// stepClocks sets clocks ahead or back, and leaves them so.
func (t *trial) stepClocks(ctx context.Context, rng *rand.Rand) error {
	defer pause(ctx, lease/4)
	return forEach(victims(rng, t.nodes, nodeCount), func(p *process) error {
		p.spec.Skew = t.randomSkew(rng)
		return p.tell(p.spec.Skew.String())
	})
}

func (t *trial) randomSkew(rng *rand.Rand) time.Duration {
	limit := 3 * time.Minute
	if t.traits.NoClock {
		// Ticks follow the fastest node there. After it is set back, no scheduled
		// job runs until the others have caught up.
		limit = 2 * time.Second
	}
	return between(rng, -limit, limit).Round(time.Second)
}

func (t *trial) restartStore(ctx context.Context, rng *rand.Rand) error {
	return t.crash(ctx, t.server, between(rng, 0, lease/2))
}

func (t *trial) killLeader(ctx context.Context, rng *rand.Rand) error {
	var leader *servers.Server
	if err := retry(ctx, func(ctx context.Context) (err error) {
		leader, err = t.store.leader(ctx, t.server)
		return err
	}); err != nil {
		return fmt.Errorf("find the leader: %w", err)
	}
	// The others must take over before the old leader comes back.
	if err := errors.Join(leader.Kill(), retry(ctx, t.probe)); err != nil {
		return err
	}
	return t.crash(ctx, leader, between(rng, 0, lease/2))
}

// crash is over when a new client can take a lock.
func (t *trial) crash(ctx context.Context, s *servers.Server, downFor time.Duration) error {
	err := s.Kill()
	down := now()
	pause(ctx, downFor)
	err = errors.Join(err, s.Restart(ctx), retry(ctx, t.probe))
	if t.store.losesWrites {
		t.record(event{Kind: wiped, At: down, Until: now()})
	}
	return err
}

// retry calls try until it succeeds, for up to two minutes.
func retry(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		attempt, cancel := context.WithTimeout(ctx, 3*time.Second)
		err := try(attempt)
		cancel()
		if err == nil || !pause(ctx, 100*time.Millisecond) {
			return err
		}
	}
}
