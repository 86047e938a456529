package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/java"
)

const (
	// maxRequest keeps a transaction well below the server's limit, which is
	// 1 MB unless it was changed.
	maxRequest = 256 << 10
	// jointRounds is how often steps try to share a transaction. One conflict
	// fails all of it, so after that each has its own.
	jointRounds = 2
	// minChecks is how many guesses it takes for one transaction, which the
	// server flushes to disk, to confirm them sooner than reads would.
	minChecks = 8
	// pipeline is how many requests one call has in flight.
	pipeline = 64
)

// A step is one decision on one lock: read it, decide, and write on condition
// that it has not changed.
type step struct {
	name string
	// decide returns the mark to write, or nil. It sets the step's result, and
	// is called again if the lock turns out to have changed.
	decide func(s *step, n *node, now span) *mark

	answer shedlock.Answer
	err    error

	path string
	node *node
	// current says that node was read after the clock was.
	current bool
	next    *mark
	done    bool
}

// run carries out steps on distinct names. Its error concerns them all.
func (p *Provider) run(ctx context.Context, steps []*step) error {
	_, err := detached(ctx, func() (struct{}, error) {
		start := p.clock.now()
		for _, s := range steps {
			s.path, s.node = p.pathOf(s.name), p.guesses.take(s.name, start)
		}
		open := slices.Clone(steps)
		for round := 0; len(open) > 0; round++ {
			now, err := p.look(ctx, open)
			if err != nil {
				return struct{}{}, err
			}
			p.commit(ctx, p.decide(open, now), now, round < jointRounds)
			open = slices.DeleteFunc(open, func(s *step) bool { return s.done })
		}
		return struct{}{}, ctx.Err()
	})
	return err
}

// look gives each step a node, or ends it with an error, and returns a time
// that settles them all.
func (p *Provider) look(ctx context.Context, steps []*step) (span, error) {
	now := p.clock.now()
	var unread []*step
	for _, s := range steps {
		if s.current = s.node == nil; s.current {
			unread = append(unread, s)
		}
	}
	if len(unread) > 0 {
		if err := p.catchUp(); err != nil {
			return now, err
		}
	}
	parallel(unread, func(s *step) {
		s.node, _, s.err = p.read(ctx, s.path)
		s.done = s.err != nil
	})
	if err := ctx.Err(); err != nil {
		return now, err
	}
	if !slices.ContainsFunc(steps, func(s *step) bool { return !s.done && !now.settles(s.node) }) {
		return now, nil
	}
	later, err := p.askTime(ctx)
	for _, s := range steps {
		// A lock that has run out since the read may have been extended instead.
		if !s.done && s.node.left(now) > 0 && s.node.left(later) == 0 {
			s.current = false
		}
	}
	return later, err
}

// decide ends the steps that it can, and returns those that need a transaction,
// to write or to confirm a guess. The others must be read.
func (p *Provider) decide(steps []*step, now span) []*step {
	var writes, checks []*step
	for _, s := range steps {
		if s.done {
			continue
		}
		s.err = nil
		switch s.next = s.decide(s, s.node, now); {
		case s.next != nil:
			writes = append(writes, s)
		case s.current:
			if s.done = true; !s.node.foreign && s.node.left(now) > 0 {
				p.guesses.put(s.name, s.node)
			}
		case s.node.foreign:
			s.node = nil
		default:
			checks = append(checks, s)
		}
	}
	if len(checks) >= minChecks {
		return append(writes, checks...)
	}
	for _, s := range checks {
		s.node = nil
	}
	return writes
}

// commit sends the steps, in as few transactions as fit or in one each.
func (p *Provider) commit(ctx context.Context, steps []*step, now span, joint bool) {
	var groups [][]*step
	start, size := 0, 0
	for i, s := range steps {
		size += (3 + len(s.node.marks)) * (len(s.path) + 256)
		if !joint || size > maxRequest || i == len(steps)-1 {
			groups = append(groups, steps[start:i+1])
			start, size = i+1, 0
		}
	}
	parallel(groups, func(group []*step) {
		if ctx.Err() == nil {
			p.transact(ctx, group, now)
		}
	})
}

// transact carries out all of the steps or none. Those that it leaves open must be
// read again.
func (p *Provider) transact(ctx context.Context, steps []*step, now span) {
	ops := make([]any, 0, 3*len(steps))
	// Each step's operations end at last[i], with the one on the lock's own node.
	last, children := make([]int, len(steps)), make([]string, len(steps))
	for i, s := range steps {
		if s.next == nil {
			ops = append(ops, &zk.CheckVersionRequest{Path: s.path + "/" + s.node.marks[0], Version: -1},
				&zk.CheckVersionRequest{Path: s.path, Version: s.node.version})
		} else {
			s.next.version = s.node.version + 1
			children[i] = s.next.String()
			ops = p.appendWrite(ops, s, children[i], now)
		}
		last[i] = len(ops) - 1
	}
	sent := time.Now()
	results, err := p.conn.Multi(ops...)
	if err == nil && len(results) == len(ops) {
		for i, s := range steps {
			if stat := results[last[i]].Stat; stat != nil {
				p.clock.observe(stat, sent)
				s.wrote(marked(*s.next, stat, []string{children[i]}))
			}
			p.guesses.put(s.name, s.node)
			s.done = true
		}
		return
	}
	failed := slices.IndexFunc(results, func(r zk.MultiResponse) bool { return r.Error != nil })
	culprit, _ := slices.BinarySearch(last, failed)
	for i, s := range steps {
		switch {
		case failed < 0:
			s.err = explain(s.path, cmp.Or(err, zk.ErrAPIError))
		case i != culprit:
			s.err = nil
		case !s.node.exists && errors.Is(err, zk.ErrNoNode):
			s.err = p.ensure(ctx, path.Dir(s.path))
		case isAny(err, zk.ErrBadVersion, zk.ErrNoNode, zk.ErrNodeExists):
			s.err = nil
		default:
			s.err = explain(s.path, err)
		}
		s.node, s.done = nil, s.err != nil
	}
}

func (p *Provider) appendWrite(ops []any, s *step, child string, now span) []any {
	if !s.node.exists {
		ops = append(ops, &zk.CreateRequest{Path: s.path, Acl: p.acl})
	}
	for _, old := range s.node.marks {
		ops = append(ops, &zk.DeleteRequest{Path: s.path + "/" + old, Version: -1})
	}
	// For Java, a lock must not end early, and a released one must be free.
	until := now.earliest
	if s.next.term > 0 {
		until = now.latest + s.next.term
	}
	// A mark is guarded by its parent's access list.
	return append(ops,
		&zk.CreateRequest{Path: s.path + "/" + child, Acl: anyone},
		&zk.SetDataRequest{Path: s.path, Data: []byte(java.Time(time.UnixMilli(until))), Version: s.node.version})
}

// wrote takes in the node that the step's write made.
func (s *step) wrote(n *node) {
	old := s.node
	if s.node = n; s.answer.Verdict != shedlock.Granted {
		return
	}
	s.answer.Token = n.token
	// A node with no mark is guarded by its version alone. If it was made anew
	// between the read and the write, someone may be running under it.
	if old.exists && n.created != old.created {
		s.answer = shedlock.Answer{Verdict: shedlock.Held}
	}
}

// parallel calls f for every item, so that their requests share the wire.
func parallel[T any](items []T, f func(T)) {
	if len(items) == 1 {
		f(items[0])
		return
	}
	var next atomic.Int64
	var wg sync.WaitGroup
	for range min(len(items), pipeline) {
		wg.Go(func() {
			for i := next.Add(1); i <= int64(len(items)); i = next.Add(1) {
				f(items[i-1])
			}
		})
	}
	wg.Wait()
}
