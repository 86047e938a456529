package redis

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock/providers/storeutil"
	"github.com/shedlock-go/shedlock/providers/volatile"
)

const (
	// gatePoll is how often a server is probed while its gate is closed.
	gatePoll = 250 * time.Millisecond
	// backgroundTimeout limits a round trip that serves no single caller.
	backgroundTimeout = 5 * time.Second

	// A server's uptime includes time in which no holder could reach it. It is
	// taken to load its data at no less than loadRate bytes a second, and a node of
	// a Cluster refuses keys for its first clusterDelay.
	loadRate     = 10 << 20
	clusterDelay = 2 * time.Second
	// emptyLog is more than the size of an append-only file without entries.
	emptyLog = 128
)

// A gate holds back claims and reads on a server that has just started, while
// processes put back what it forgot.
//
// The server's script cache is the gate that all processes share, since a
// restart empties it whatever else is restored. Calls name gatedScript only by
// its digest, so they fail until some process has waited and then loaded it.
// That takes no key, no further right, and no time once the gate is open.
type gate struct {
	mu sync.Mutex
	// opening is the latest attempt to open the gate, or nil if one is needed.
	opening *opening

	// restoring guards the rest, and is held during a restore.
	restoring sync.Mutex
	// runID is the server's as of the latest restore, which ended at restored.
	runID    string
	restored time.Time
	// restarted says that runID replaced another, and forgot that a lock was missing.
	restarted, forgot bool
}

type opening struct {
	done chan struct{}
	err  error
}

// openGate starts to open the gate, unless that has been started.
func (p *primary) openGate() *opening {
	g := &p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opening == nil {
		o := &opening{done: make(chan struct{})}
		g.opening = o
		// It outlives its caller, whose time limit may be shorter than the wait.
		go func() {
			err := p.waitAndLoad()
			g.mu.Lock()
			defer g.mu.Unlock()
			if o.err = err; err != nil {
				g.opening = nil
			}
			close(o.done)
		}()
	}
	return g.opening
}

// closeGate makes calls wait for a new opening, unless one is in progress.
func (p *primary) closeGate() {
	g := &p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opening != nil {
		select {
		case <-g.opening.done:
			g.opening = nil
		default:
		}
	}
}

func (p *primary) awaitGate(ctx context.Context) error {
	o := p.openGate()
	select {
	case <-o.done:
		return o.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// waitAndLoad returns once the server grants claims.
func (p *primary) waitAndLoad() error {
	var opens time.Time
	for runID := ""; ; time.Sleep(min(gatePoll, time.Until(opens))) {
		s, err := inBackground(func(ctx context.Context) (status, error) { return p.probe(ctx, "default") })
		if err != nil || s.granting() {
			return err
		}
		if opens.IsZero() {
			p.store.closedGates.Add(1)
			defer p.store.closedGates.Add(-1)
		}
		if opens.IsZero() || s.info["run_id"] != runID {
			opens, runID = p.openingTime(s), s.info["run_id"]
		}
		// The probe has only just shown that the server did not start again, and the
		// client must not repeat this on a new connection.
		if !time.Now().Before(opens) {
			_, err := inBackground(func(ctx context.Context) (any, error) {
				load := once{gatedScript.load(ctx)}
				return nil, cmp.Or(p.query(ctx, holderScript.load(ctx), load), load.Err())
			})
			return err
		}
	}
}

// openingTime returns when a closed gate may open, which is within volatile.Grace.
func (p *primary) openingTime(s status) time.Time {
	now := time.Now()
	if !s.known() {
		return now.Add(volatile.Grace)
	}
	reachable := s.uptime - time.Duration(s.number("used_memory")/loadRate)*time.Second
	if s.info["cluster_enabled"] == "1" {
		reachable -= clusterDelay
	}
	opens := now.Add(volatile.Grace - max(reachable, 0))

	g := &p.gate
	g.restoring.Lock()
	// The others could not reach it much sooner than this process, however long
	// it has been up: it may have waited for a readiness check, or been a replica.
	if t := g.restored.Add(volatile.Grace); g.restarted && t.After(opens) {
		opens = t
	}
	forgot := g.forgot
	g.restoring.Unlock()
	if opens.After(now) && !forgot && p.durable(s) {
		return now
	}
	return opens
}

// durable reports whether the server is known to have kept every write. An empty
// log may be a new disk.
func (p *primary) durable(s status) bool {
	if s.info["aof_enabled"] != "1" || s.number("aof_current_size") <= emptyLog {
		return false
	}
	config, err := inBackground(func(ctx context.Context) (map[string]string, error) {
		return p.client.ConfigGet(ctx, "appendfsync").Result()
	})
	return err == nil && config["appendfsync"] == "always"
}

// inBackground calls f with a context of its own.
func inBackground[T any](f func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(context.Background(), backgroundTimeout)
	defer cancel()
	return storeutil.Await(ctx, func() (T, error) { return f(ctx) })
}
