package etcd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
)

const (
	// pageSize is large because etcd counts all remaining keys for each page.
	pageSize = 5000
	// leaseReads is how many leases are asked for their time at once.
	leaseReads = 32
)

// Inspect implements [shedlock.Provider]. Record.Since is by the holder's clock
// and Record.Left in whole seconds. A free lock shows only its last tick.
func (p *Provider) Inspect(ctx context.Context, name string) (shedlock.Record, error) {
	e, err := p.fetch(ctx, name)
	if err != nil {
		return shedlock.Record{}, err
	}
	r, err := e.record(name)
	if id := e.lock.GetLease(); err == nil && id != 0 {
		r.Left, err = p.left(ctx, id)
	}
	if err != nil {
		return shedlock.Record{}, err
	}
	return r, nil
}

// List implements [shedlock.Lister], in the order of the names. A free lock is
// listed only if it has a last tick. A key that is no lock is an error after all
// others were listed.
func (p *Provider) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	var unreadable error
	for from := prefix; ; {
		scan := func(keys string) op {
			return read(&pb.RangeRequest{Key: []byte(keys + from), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(keys + prefix)), Limit: pageSize})
		}
		results := p.send(ctx, do(scan(p.locks), scan(p.ticks)))
		if err := firstError(results); err != nil {
			return err
		}
		names, entries, more := p.join(results[0].GetResponseRange(), results[1].GetResponseRange())
		records, onLease := make([]shedlock.Record, 0, len(names)), make(map[int64][]int)
		for _, name := range names {
			r, err := entries[name].record(name)
			if err != nil {
				unreadable = cmp.Or(unreadable, err)
				continue
			}
			if id := entries[name].lock.GetLease(); id != 0 {
				onLease[id] = append(onLease[id], len(records))
			}
			records = append(records, r)
		}
		if err := p.setLeft(ctx, records, onLease, func() error { return page(nil) }); err != nil {
			return err
		}
		if err := page(records); err != nil || !more {
			return cmp.Or(err, unreadable)
		}
		from = names[len(names)-1] + "\x00"
	}
}

// join pairs a page of locks with a page of ticks. The names that it returns,
// in order, are those that both pages cover.
func (p *Provider) join(locks, ticks *pb.RangeResponse) (names []string, entries map[string]entry, more bool) {
	entries = make(map[string]entry, max(len(locks.Kvs), len(ticks.Kvs)))
	var ends []string
	add := func(page *pb.RangeResponse, prefix string, set func(*entry, *mvccpb.KeyValue)) {
		var name string
		for _, kv := range page.Kvs {
			name = string(kv.Key[len(prefix):])
			e := entries[name]
			set(&e, kv)
			entries[name] = e
		}
		if page.More {
			ends = append(ends, name)
		}
	}
	add(locks, p.locks, func(e *entry, kv *mvccpb.KeyValue) { e.lock = kv })
	add(ticks, p.ticks, func(e *entry, kv *mvccpb.KeyValue) { e.tick = kv })
	names = slices.Sorted(maps.Keys(entries))
	if more = len(ends) > 0; more {
		names = names[:slices.Index(names, slices.Min(ends))+1]
	}
	return names, entries, more
}

// setLeft asks each lease, once, for the time of the records at its indexes. It
// calls progress between round trips.
func (p *Provider) setLeft(ctx context.Context, records []shedlock.Record, onLease map[int64][]int, progress func() error) error {
	for ids := range slices.Chunk(slices.Collect(maps.Keys(onLease)), leaseReads) {
		if err := progress(); err != nil {
			return err
		}
		var wg sync.WaitGroup
		errs := make([]error, len(ids))
		for n, id := range ids {
			wg.Go(func() {
				left, err := p.left(ctx, id)
				for _, i := range onLease[id] {
					records[i].Left = left
				}
				errs[n] = err
			})
		}
		wg.Wait()
		if err := cmp.Or(errs...); err != nil {
			return err
		}
	}
	return nil
}

func (p *Provider) left(ctx context.Context, lease int64) (time.Duration, error) {
	ctx, cancel := oneTry(ctx)
	defer cancel()
	reply, err := p.client.TimeToLive(ctx, clientv3.LeaseID(lease))
	if err != nil {
		return 0, explain(err)
	}
	// The time is negative for a lease that has just ended, and huge while there
	// is no leader to count it.
	return time.Duration(max(0, min(reply.TTL, reply.GrantedTTL))) * time.Second, nil
}

// Unlock implements [shedlock.Unlocker]. It deletes the key and leaves its
// lease, which other locks may share.
func (p *Provider) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	return p.amend(ctx, seen.Name, func(e entry) (ops []op, err error) {
		r, err := e.record(seen.Name)
		switch {
		case err != nil:
			return nil, err
		// Java's owner is only a host, so the token tells its acquisitions apart.
		case r.Held && (r.Owner != seen.Owner || seen.Token != 0 && r.Token != seen.Token):
			return nil, shedlock.ErrHeld
		case r.Held:
			ops = append(ops, remove(p.locks+seen.Name))
		}
		if forgetTick {
			ops = append(ops, remove(p.ticks+seen.Name))
		}
		return ops, nil
	})
}
