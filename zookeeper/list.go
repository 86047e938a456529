package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
)

const pageSize = 1000

// List implements [shedlock.Lister]. ZooKeeper gives a node's children in one
// reply, so the names are in memory at once; the records are not. A node that
// is no lock is an error after all others were listed.
func (p *Provider) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	l := lister{p: p, prefix: prefix}
	if err := detached(ctx, func() error { return l.start(ctx) }); err != nil {
		return err
	}
	for {
		var records []shedlock.Record
		if err := detached(ctx, func() (err error) {
			records, err = l.next(ctx)
			return err
		}); err != nil {
			return err
		}
		if err := page(records); err != nil || len(l.pending) == 0 {
			return cmp.Or(err, l.unreadable)
		}
	}
}

type lister struct {
	p      *Provider
	prefix string
	// pending are the names yet to be read.
	pending    []string
	unreadable error
}

func (l *lister) start(ctx context.Context) error {
	// Being a write, this also brings a follower up to date.
	if _, err := l.p.askTime(ctx); err != nil {
		return err
	}
	children, _, err := l.p.conn.Children(l.p.base)
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return explain(l.p.base, err)
	}
	l.add("", children)
	return nil
}

// add queues the children that match the prefix or may have some that do.
func (l *lister) add(parent string, children []string) {
	slices.Sort(children)
	for _, child := range children {
		name, ok := nameOf(parent + child)
		if ok && (strings.HasPrefix(name, l.prefix) || strings.HasPrefix(l.prefix, name+"/")) {
			l.pending = append(l.pending, name)
		}
	}
}

func (l *lister) next(ctx context.Context) ([]shedlock.Record, error) {
	type entry struct {
		name   string
		node   *node
		nested []string
		err    error
	}
	entries := make([]*entry, min(pageSize, len(l.pending)))
	for i := range entries {
		entries[i] = &entry{name: l.pending[i]}
	}
	l.pending = l.pending[len(entries):]
	parallel(entries, func(e *entry) { e.node, e.nested, e.err = l.p.read(ctx, l.p.pathOf(e.name)) })
	now := l.p.clock.now()
	if slices.ContainsFunc(entries, func(e *entry) bool { return e.err == nil && !now.settles(e.node) }) {
		var err error
		if now, err = l.p.askTime(ctx); err != nil {
			return nil, err
		}
	}
	records := make([]shedlock.Record, 0, len(entries))
	for _, e := range entries {
		if plain(e.name) {
			l.add(e.name+"/", e.nested)
		}
		_, corrupt := errors.AsType[*corruptError](e.err)
		switch {
		case e.err != nil && !corrupt && !errors.Is(e.err, zk.ErrNoAuth):
			return nil, e.err
		case !strings.HasPrefix(e.name, l.prefix):
		case errors.Is(e.err, errNoTime) && len(e.nested) > 0:
			// Java made it, as the parent of a name with a slash.
		case e.err != nil:
			l.unreadable = cmp.Or(l.unreadable, e.err)
		case e.node.exists && !e.node.blank:
			records = append(records, e.node.record(e.name, now))
		}
	}
	return records, nil
}
