package etcd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// pageSize is large because etcd counts all remaining keys for each page.
const pageSize = 5000

// Inspect implements [shedlock.Provider]. Record.Since is by the holder's clock
// and Record.Left in whole seconds. A free lock shows only its last tick and that
// tick's owner.
func (p *Provider) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	records, err := p.InspectBatch(ctx, []string{name})
	if err != nil {
		return shedlock.Record{}, err
	}
	return records[0], nil
}

// InspectBatch implements [shedlock.BatchInspector].
func (p *Provider) InspectBatch(ctx context.Context, names []string) ([]shedlock.Record, error) {
	read, err := inParts(ctx, names, p.readKeys)
	if err != nil {
		return nil, err
	}
	var found listing
	for i, k := range read {
		if err := found.add(names[i], k); err != nil {
			return nil, err
		}
	}
	return found.records, p.setLeft(ctx, found, func() error { return nil })
}

// List implements [shedlock.Lister], in the order of the names. A free lock is
// listed only if it has a last tick. A key that is no lock is an error after all
// others were listed.
func (p *Provider) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	var unreadable error
	for from := prefix; ; {
		scan := func(kind string) clientv3.Op {
			return clientv3.OpGet(kind+from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(kind+prefix)), clientv3.WithLimit(pageSize))
		}
		responses, err := p.commit(ctx, scan(p.locks), scan(p.ticks))
		if err != nil {
			return err
		}
		names, byName, more := p.pair(responses[0].GetResponseRange(), responses[1].GetResponseRange())
		var found listing
		for _, name := range names {
			unreadable = cmp.Or(unreadable, found.add(name, byName[name]))
		}
		if err := p.setLeft(ctx, found, func() error { return page(nil) }); err != nil {
			return err
		}
		if err := page(found.records); err != nil || !more {
			return cmp.Or(err, unreadable)
		}
		from = names[len(names)-1] + "\x00"
	}
}

// pair matches a page of locks with a page of ticks. The names that it returns,
// in order, are those that both pages cover.
func (p *Provider) pair(locks, ticks *etcdserverpb.RangeResponse) (names []string, byName map[string]keys, more bool) {
	byName = make(map[string]keys, max(len(locks.Kvs), len(ticks.Kvs)))
	var ends []string
	add := func(page *etcdserverpb.RangeResponse, prefix string, set func(*keys, *mvccpb.KeyValue)) {
		var name string
		for _, kv := range page.Kvs {
			name = string(kv.Key[len(prefix):])
			k := byName[name]
			set(&k, kv)
			byName[name] = k
		}
		if page.More {
			ends = append(ends, name)
		}
	}
	add(locks, p.locks, func(k *keys, kv *mvccpb.KeyValue) { k.lock = kv })
	add(ticks, p.ticks, func(k *keys, kv *mvccpb.KeyValue) { k.tick = kv })
	names = slices.Sorted(maps.Keys(byName))
	if more = len(ends) > 0; more {
		names = names[:slices.Index(names, slices.Min(ends))+1]
	}
	return names, byName, more
}

// A listing is records that still lack the time that is left.
type listing struct {
	records []shedlock.Record
	// leases has the lease of each record, or zero.
	leases []int64
}

func (l *listing) add(name string, k keys) error {
	r, err := k.record(name)
	if err == nil {
		l.records, l.leases = append(l.records, r), append(l.leases, k.lock.GetLease())
	}
	return err
}

// setLeft asks each lease of l, once, for its time. It calls progress between
// round trips.
func (p *Provider) setLeft(ctx context.Context, l listing, progress func() error) error {
	onLease := make(map[int64][]int)
	for i, id := range l.leases {
		if id != 0 {
			onLease[id] = append(onLease[id], i)
		}
	}
	for ids := range slices.Chunk(slices.Collect(maps.Keys(onLease)), maxParallel) {
		if err := progress(); err != nil {
			return err
		}
		errs := make([]error, len(ids))
		storeutil.Parallel(len(ids), maxParallel, func(n int) {
			var left time.Duration
			left, errs[n] = p.left(ctx, clientv3.LeaseID(ids[n]))
			for _, i := range onLease[ids[n]] {
				l.records[i].Left = left
			}
		})
		if err := cmp.Or(errs...); err != nil {
			return err
		}
	}
	return nil
}

func (p *Provider) left(ctx context.Context, id clientv3.LeaseID) (time.Duration, error) {
	ctx, cancel := oneTry(ctx)
	defer cancel()
	reply, err := p.client.TimeToLive(ctx, id)
	if err != nil {
		return 0, classify(err)
	}
	// The time is negative for a lease that has just ended, and huge while there
	// is no leader to count it.
	return time.Duration(max(0, min(reply.TTL, reply.GrantedTTL))) * time.Second, nil
}
