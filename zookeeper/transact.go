package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/java"
)

// maxRequest keeps a transaction well below the server's limit, which is
// 1 MB unless it was changed.
const maxRequest = 256 << 10

// commit sends the steps, in as few transactions as fit or in one each. It
// fails only if ctx has ended.
func (p *Provider) commit(ctx context.Context, steps []*step, now span, joint bool) error {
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
	return ctx.Err()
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
