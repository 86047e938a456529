package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock/providers/java"
	"github.com/shedlock-go/shedlock/providers/storeutil"
	"github.com/shedlock-go/shedlock/providers/volatile"
)

// Probe implements [volatile.Store].
func (s *store) Probe(ctx context.Context) error {
	return await(ctx, func() error {
		primaries, err := s.allPrimaries(ctx)
		if err != nil {
			return err
		}
		errs := make([]error, len(primaries))
		storeutil.Parallel(len(primaries), len(primaries), func(i int) {
			p := primaries[i]
			var status status
			if status, errs[i] = p.probe(ctx, "server"); errs[i] == nil && !status.granting() {
				p.closeGate()
				p.openGate()
			}
		})
		return errors.Join(errs...)
	})
}

// A status is what a probe found.
type status struct {
	// info is empty if the user may not run INFO.
	info map[string]string
	// uptime errs on the short side, by up to a second.
	uptime    time.Duration
	hasScript bool
}

func (s status) known() bool { return s.info["run_id"] != "" && s.info["uptime_in_seconds"] != "" }

func (s status) number(field string) int64 {
	n, _ := strconv.ParseInt(s.info[field], 10, 64)
	return n
}

// granting reports whether some process has opened the gate. Redis 6 can have
// the script sooner, from a snapshot. An uptime below zero tells nothing: the
// server's clock was set back.
func (s status) granting() bool {
	young := s.known() && s.number("uptime_in_seconds") >= 0 && s.uptime < volatile.Grace-time.Second
	return s.hasScript && !young
}

// probe reads a section of INFO and the state of the gate, and restores the
// server if it has restarted.
func (p *primary) probe(ctx context.Context, section string) (status, error) {
	info, script, sent := goredis.NewStringCmd(ctx, "info", section), gatedScript.probe(ctx), time.Now()
	if err := p.query(ctx, script, info); err != nil {
		return status{}, err
	}
	if err := script.Err(); err != nil && !isNoScript(err) {
		return status{}, err
	}
	if err := info.Err(); err != nil && !denied(err) {
		return status{}, fmt.Errorf("INFO: %w", err)
	}
	s := status{info: parseInfo(info.Val()), hasScript: script.Err() == nil}
	// The server subtracts whole seconds, so it may have started at the end of one.
	s.uptime = time.Duration(s.number("uptime_in_seconds")-1)*time.Second + time.Duration(s.number("server_time_usec")%1e6)*time.Microsecond
	if s.info["role"] != "" {
		p.quorum.update(parseReplication(s.info), sent, time.Now())
	}
	return s, p.restoreIfRestarted(s, sent)
}

func (p *primary) restoreIfRestarted(s status, probed time.Time) error {
	g := &p.gate
	g.restoring.Lock()
	defer g.restoring.Unlock()
	runID := s.info["run_id"]
	restarted := runID != g.runID
	if !s.known() {
		// Without INFO, one start cannot be told from the next while the gate is closed.
		restarted = !s.hasScript && probed.Sub(g.restored) >= time.Second
	}
	if !restarted {
		return nil
	}
	forgot, err := p.restore(s.granting())
	if err != nil {
		return fmt.Errorf("put back what the server forgot in a restart: %w", err)
	}
	g.restarted, g.forgot = g.runID != "", forgot
	g.runID, g.restored = runID, time.Now()
	return nil
}

// restore puts back what belongs on p, and reports whether a live lock was missing.
func (p *primary) restore(late bool) (forgot bool, err error) {
	write := func(_ context.Context, entries []volatile.Entry) ([]bool, error) {
		lacked, err := inBackground(func(ctx context.Context) ([]bool, error) { return p.writeEntries(ctx, entries) })
		forgot = forgot || slices.Contains(lacked, true)
		return lacked, err
	}
	err = p.store.guard.Restore(context.Background(), volatile.Restart{Late: late, Write: write})
	return forgot, err
}

func (p *primary) writeEntries(ctx context.Context, entries []volatile.Entry) (lacked []bool, err error) {
	locks := make([]call, len(entries))
	var runs []call
	for i, e := range entries {
		locks[i] = restoreCall(p.store.keys.lock(e.Name), e)
		if e.Run.Version > damaged {
			runs = append(runs, call{key: p.store.keys.runs(e.Name), args: []any{e.Run.Version, e.Run.Data}})
		}
	}
	if err := p.writeOwn(ctx, restoreOp, locks); err != nil {
		return nil, err
	}
	lacked = make([]bool, len(entries))
	for i := range locks {
		lacked[i] = locks[i].reply != nil && locks[i].done()
	}
	return lacked, p.writeOwn(ctx, restoreRunsOp, runs)
}

func restoreCall(key string, e volatile.Entry) call {
	var value string
	if e.Owner != "" {
		value = java.Added(e.Began(), e.Owner)
	}
	before, tickOwner := e.LastTick, e.TickOwner
	if e.OwnsTick {
		before, tickOwner = e.PreviousTick, e.Owner
	}
	left := e.Left.Milliseconds()
	if e.Left > 0 {
		left++
	}
	return call{key: key, withTick: true, args: []any{
		value, left, storeutil.Millis(e.LastTick), storeutil.Millis(before), tickOwner, e.TickAge.Milliseconds(),
	}}
}

// writeOwn sends the calls whose keys are on p. It skips those that are
// moving or are refused for good, as they must not keep the gate closed.
func (p *primary) writeOwn(ctx context.Context, op *operation, calls []call) error {
	var own []*eval
	for _, e := range p.store.group(calls) {
		client, err := p.store.clientFor(ctx, e.calls[0].key)
		if err != nil {
			return err
		}
		if client == p.client {
			own = append(own, e)
		}
	}
	p.exchange(ctx, op, own, false)
	for _, e := range own {
		if e.err != nil && (!refused(e.err) || hasPrefix(e.err, unavailable)) {
			return e.err
		}
	}
	return nil
}
