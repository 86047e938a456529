package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock/providers/storeutil"
)

const pageSize = 1000

// List has all names in memory at once, as ZooKeeper gives a node's children in one
// reply, but not the records. A node that is no lock is an error after all others
// were listed.
func (s *store) List(ctx context.Context, prefix string, page func([]item) error) error {
	children, err := storeutil.Await(ctx, func() ([]string, error) {
		if err := s.catchUp(ctx); err != nil {
			return nil, err
		}
		children, _, err := s.conn.Children(s.base)
		return children, nodeError(s.base, err)
	})
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return err
	}
	var unreadable error
	for pending := matching(prefix, "", children); ; {
		names := pending[:min(pageSize, len(pending))]
		pending = pending[len(names):]
		readings, err := storeutil.Await(ctx, func() ([]reading, error) { return s.readAll(ctx, names) })
		if err != nil {
			return err
		}
		var items []item
		for i, r := range readings {
			if plain(names[i]) {
				pending = append(pending, matching(prefix, names[i]+"/", r.nested)...)
			}
			_, corrupt := errors.AsType[*corruptError](r.err)
			switch {
			case r.err != nil && !corrupt && !errors.Is(r.err, zk.ErrNoAuth):
				return r.err
			case !strings.HasPrefix(names[i], prefix):
			case errors.Is(r.err, errNoData) && len(r.nested) > 0:
				// Java made it, as the parent of a name with a slash.
			case r.err != nil:
				unreadable = cmp.Or(unreadable, r.err)
			case r.node != nil && !r.node.blank:
				items = append(items, r.node.item(names[i]))
			}
		}
		if err := page(items); err != nil || len(pending) == 0 {
			return cmp.Or(err, unreadable)
		}
	}
}

// matching returns the names of the children that have the prefix, or may have
// children that do.
func matching(prefix, parent string, children []string) (names []string) {
	for _, child := range children {
		name, ok := nameOf(parent + child)
		if ok && (strings.HasPrefix(name, prefix) || strings.HasPrefix(prefix, name+"/")) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
