package etcd

import (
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
	records, err := p.describe(ctx, []string{name}, map[string]entry{name: e}, func() error { return nil })
	if err != nil {
		return shedlock.Record{}, err
	}
	return records[0], nil
}

// List implements [shedlock.Lister], in the order of the names. A free lock is
// listed only if it has a last tick.
func (p *Provider) List(ctx context.Context, prefix string, page func([]shedlock.Record) error) error {
	for from := prefix; ; {
		scan := func(keys string) op {
			return read(&pb.RangeRequest{Key: []byte(keys + from), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(keys + prefix)), Limit: pageSize})
		}
		results := p.send(ctx, do(scan(p.locks), scan(p.ticks)))
		if err := firstError(results); err != nil {
			return err
		}
		names, entries, more := p.join(results[0].GetResponseRange(), results[1].GetResponseRange())
		records, err := p.describe(ctx, names, entries, func() error { return page(nil) })
		if err != nil {
			return err
		}
		if err := page(records); err != nil || !more {
			return err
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

// describe decodes the entries of names and asks each of their leases, once,
// for its time. It calls progress between round trips.
func (p *Provider) describe(ctx context.Context, names []string, entries map[string]entry, progress func() error) ([]shedlock.Record, error) {
	records, onLease := make([]shedlock.Record, len(names)), make(map[int64][]*shedlock.Record)
	for i, name := range names {
		var err error
		e := entries[name]
		if records[i], err = e.record(name); err != nil {
			return nil, err
		}
		if id := e.lock.GetLease(); id != 0 {
			onLease[id] = append(onLease[id], &records[i])
		}
	}
	for ids := range slices.Chunk(slices.Collect(maps.Keys(onLease)), leaseReads) {
		if err := progress(); err != nil {
			return nil, err
		}
		var wg sync.WaitGroup
		results := make([]result, len(ids))
		for i, id := range ids {
			wg.Go(func() { results[i].err = p.setLeft(ctx, clientv3.LeaseID(id), onLease[id]) })
		}
		wg.Wait()
		if err := firstError(results); err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (p *Provider) setLeft(ctx context.Context, lease clientv3.LeaseID, records []*shedlock.Record) error {
	ctx, cancel := oneTry(ctx)
	defer cancel()
	reply, err := p.client.TimeToLive(ctx, lease)
	if err != nil {
		return explain(err)
	}
	// The time is negative for a lease that has just ended, and huge while there
	// is no leader to count it.
	for _, r := range records {
		r.Left = time.Duration(max(0, min(reply.TTL, reply.GrantedTTL))) * time.Second
	}
	return nil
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
