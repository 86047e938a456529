package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// maxRequest keeps a transaction well below the server's limit, which is
// 1 MB unless it was changed.
const maxRequest = 256 << 10

// SwapBatch writes the items in as few transactions as fit.
func (s *store) SwapBatch(ctx context.Context, items []item, now rules.Now) ([]result, error) {
	var groups [][]item
	start, size := 0, 0
	for i, it := range items {
		// A write has up to four operations, each with a path and some details.
		if size += 4 * (len(s.pathOf(it.Name)) + 256); size > maxRequest || i == len(items)-1 {
			groups = append(groups, items[start:i+1])
			start, size = i+1, 0
		}
	}
	return storeutil.Await(ctx, func() ([]result, error) {
		results := make([][]result, len(groups))
		storeutil.Parallel(len(groups), len(groups), func(i int) { results[i] = s.transact(ctx, groups[i], now) })
		return slices.Concat(results...), nil
	})
}

// transact writes all of the items or none.
func (s *store) transact(ctx context.Context, items []item, now rules.Now) []result {
	var ops []any
	// Each item's operations end at last[i], with the one on the lock's own node.
	last, written := make([]int, len(items)), make([]details, len(items))
	for i, it := range items {
		at, old := s.pathOf(it.Name), it.Version
		if old == nil {
			ops, old = append(ops, &zk.CreateRequest{Path: at, Acl: s.acl}), new(node)
		}
		d, data := encode(old, it.Entry, now)
		// The child is guarded by its parent's access list.
		ops = append(append(ops, deleteDetails(at, old)...),
			&zk.CreateRequest{Path: at + "/" + d.String(), Acl: anyone},
			&zk.SetDataRequest{Path: at, Data: data, Version: old.stat.Version})
		last[i], written[i] = len(ops)-1, d
	}
	sent := time.Now()
	replies, err := s.conn.Multi(ops...)
	results := make([]result, len(items))
	if err == nil && len(replies) == len(ops) {
		s.clock.observe(replies[len(ops)-1].Stat, sent)
		for i, it := range items {
			n := decode(written[i], replies[last[i]].Stat, []string{written[i].String()})
			if results[i].Item = n.item(it.Name); it.Version != nil && it.Version.stat.Czxid != n.stat.Czxid && n.entry.Owner != "" {
				results[i].Err = s.disown(ctx, it, n, now)
			}
		}
		return results
	}
	failed := slices.IndexFunc(replies, func(r zk.MultiResponse) bool { return r.Error != nil })
	culprit, _ := slices.BinarySearch(last, failed)
	for i, it := range items {
		switch at := s.pathOf(it.Name); {
		case failed < 0:
			results[i].Err = nodeError(at, cmp.Or(err, zk.ErrAPIError))
		case i != culprit:
			results[i].Err = cas.ErrConflict
		case it.Version == nil && errors.Is(err, zk.ErrNoNode):
			results[i].Err = cmp.Or(s.ensure(ctx, path.Dir(at)), cas.ErrConflict)
		default:
			results[i].Err = writeError(at, err)
		}
	}
	return results
}

// disown gives up a claim that hit a node which had been made anew since the read.
// A node without details is guarded by its version alone, and Java may be running
// under the new one. So the lock stays, but as nobody's and without its tick.
func (s *store) disown(ctx context.Context, claim item, n *node, now rules.Now) error {
	nobodys := item{Name: claim.Name, Version: n, Entry: rules.Entry{Until: claim.Entry.Until, LastTick: claim.Entry.PreviousTick}}
	return cmp.Or(s.transact(ctx, []item{nobodys}, now)[0].Err, cas.ErrConflict)
}

// Delete removes a lock's node or, if other locks lie under it, makes it blank.
func (s *store) Delete(ctx context.Context, name string, n *node) error {
	at := s.pathOf(name)
	var op any = &zk.DeleteRequest{Path: at, Version: n.stat.Version}
	if int(n.stat.NumChildren) > len(n.details) {
		op = &zk.SetDataRequest{Path: at, Data: []byte(placeholder), Version: n.stat.Version}
	}
	return writeError(at, s.multi(ctx, append(deleteDetails(at, n), op)...))
}

func deleteDetails(at string, n *node) (ops []any) {
	for _, child := range n.details {
		ops = append(ops, &zk.DeleteRequest{Path: at + "/" + child, Version: -1})
	}
	return ops
}

func (s *store) multi(ctx context.Context, ops ...any) error {
	_, err := storeutil.Await(ctx, func() ([]zk.MultiResponse, error) { return s.conn.Multi(ops...) })
	return err
}

// writeError is nodeError for a conditional write.
func writeError(at string, err error) error {
	if isAny(err, zk.ErrBadVersion, zk.ErrNoNode, zk.ErrNodeExists, zk.ErrNotEmpty) {
		return cas.ErrConflict
	}
	return nodeError(at, err)
}
