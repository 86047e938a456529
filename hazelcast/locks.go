package hazelcast

import (
	"bytes"
	"cmp"
	"context"

	"github.com/shedlock-go/shedlock/hazelcast/internal/protocol"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/rules"
)

// GetBatch implements [cas.BatchStore].
func (s *session) GetBatch(ctx context.Context, names []string) ([]result, error) {
	requests := make([]protocol.Request, 0, 2*len(names))
	for _, name := range names {
		key := protocol.String(name)
		requests = append(requests, s.lockMap.Get(key), s.tickMap.Get(key))
	}
	replies, err := s.call(ctx, requests...)
	if err != nil {
		return nil, err
	}
	results := make([]result, len(names))
	for i, name := range names {
		results[i] = s.decode(name, replies[2*i].Value(), replies[2*i+1].Value())
	}
	return results, nil
}

// SwapBatch implements [cas.BatchStore]. Java reads and writes under the key's
// lock, and a member holds a swap back while that is taken. So a swap comes before
// Java's read or after its write, and a node that stalls keeps no key locked.
func (s *session) SwapBatch(ctx context.Context, items []item, _ rules.Now) ([]result, error) {
	requests, results := make([]protocol.Request, len(items)), make([]result, len(items))
	for i, it := range items {
		value, stored := encodeLock(it.Name, it.Entry)
		requests[i] = s.lockMap.Swap(protocol.String(it.Name), cmp.Or(it.Version, &version{}).value, value)
		results[i].Item = item{Name: it.Name, Entry: stored, Version: &version{value: value, backup: encodeBackup(stored)}}
	}
	replies, err := s.call(ctx, requests...)
	if err != nil {
		return nil, err
	}
	var ofLive, ofFree []protocol.Request
	for i, r := range results {
		if !replies[i].Swapped() {
			results[i] = result{Err: cas.ErrConflict}
		} else if old := items[i].Version; old == nil || !bytes.Equal(old.backup, r.Version.backup) {
			if set := s.tickMap.Set(protocol.String(r.Name), r.Version.backup, 0); r.Entry.Released {
				ofFree = append(ofFree, set)
			} else {
				ofLive = append(ofLive, set)
			}
		}
	}
	// Java leaves a live lock alone, so its backup has time to arrive.
	if err := s.conn.Send(ctx, ofLive...); err != nil {
		return nil, err
	}
	if _, err := s.conn.Call(ctx, ofFree...); err != nil {
		return nil, err
	}
	return results, nil
}

// Delete implements [cas.Deleter].
func (s *session) Delete(ctx context.Context, name string, v *version) error {
	remove := func(m protocol.Map, old protocol.Data) error {
		if old == nil {
			return nil
		}
		replies, err := s.conn.Call(ctx, m.Swap(protocol.String(name), old, nil))
		if err == nil && !replies[0].Swapped() {
			return cas.ErrConflict
		}
		return err
	}
	if err := remove(s.lockMap, v.value); err != nil {
		return err
	}
	return remove(s.tickMap, v.backup)
}
