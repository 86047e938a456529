package hazelcast

import (
	"bytes"
	"cmp"
	"context"

	"github.com/shedlock-go/shedlock/hazelcast/internal/protocol"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/rules"
)

// get reads the values that a map has for names.
func (s *session) get(ctx context.Context, m protocol.Map, names ...string) ([]protocol.Data, error) {
	if len(names) == 0 {
		return nil, nil
	}
	requests := make([]protocol.Request, len(names))
	for i, name := range names {
		requests[i] = m.Get(protocol.String(name))
	}
	replies, err := s.call(ctx, requests...)
	values := make([]protocol.Data, len(replies))
	for i, reply := range replies {
		values[i] = reply.Value()
	}
	return values, err
}

// GetBatch implements [cas.BatchStore]. It reads a tick copy only where it counts.
func (s *session) GetBatch(ctx context.Context, names []string) ([]result, error) {
	values, err := s.get(ctx, s.lockMap, names...)
	if err != nil {
		return nil, err
	}
	results := make([]result, len(names))
	var bare []int
	var bareNames []string
	for i, name := range names {
		if results[i] = s.decode(name, values[i], nil); values[i] == nil || results[i].Version.java {
			bare, bareNames = append(bare, i), append(bareNames, name)
		}
	}
	tickCopies, err := s.get(ctx, s.tickMap, bareNames...)
	if err != nil {
		return nil, err
	}
	for j, i := range bare {
		results[i] = s.decode(names[i], values[i], tickCopies[j])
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
		results[i].Item = item{Name: it.Name, Entry: stored, Version: &version{value: value, tickCopy: encodeTickCopy(stored)}}
	}
	replies, err := s.call(ctx, requests...)
	if err != nil {
		return nil, err
	}
	var ofLive, ofFree []protocol.Request
	for i, r := range results {
		if !replies[i].Swapped() {
			results[i] = result{Err: cas.ErrConflict}
		} else if old := items[i].Version; old == nil || !bytes.Equal(old.tickCopy, r.Version.tickCopy) {
			if set := s.tickMap.Set(protocol.String(r.Name), r.Version.tickCopy, 0); r.Entry.Released {
				ofFree = append(ofFree, set)
			} else {
				ofLive = append(ofLive, set)
			}
		}
	}
	// Java leaves a live lock alone, so its tick copy has time to arrive.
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
	tickCopy := v.tickCopy
	if tickCopy == nil {
		read, err := s.get(ctx, s.tickMap, name)
		if err != nil {
			return err
		}
		tickCopy = read[0]
	}
	if err := remove(s.lockMap, v.value); err != nil {
		return err
	}
	return remove(s.tickMap, tickCopy)
}
