package hazelcast

import (
	"cmp"
	"context"
	"strings"

	"github.com/shedlock-go/shedlock/hazelcast/internal/protocol"
)

// A round trip of a listing reads up to scanEntries from each of scanPartitions.
const (
	scanPartitions = 32
	scanEntries    = 1000
)

// A scan is the reading of one partition of one map.
type scan struct {
	protocol.Map
	partition int32
	cursor    protocol.Cursor
	found     map[string]protocol.Data
}

// List implements [cas.BatchStore]. A name has the same partition in both maps,
// so they are joined a few partitions at a time. An entry that is not a lock hides
// no others: the error that names it comes last.
func (s *session) List(ctx context.Context, prefix string, page func([]item) error) error {
	var malformed error
	for first := int32(0); first < s.conn.Partitions; first += scanPartitions {
		values, tickCopies := map[string]protocol.Data{}, map[string]protocol.Data{}
		var scans []scan
		for p := first; p < min(first+scanPartitions, s.conn.Partitions); p++ {
			scans = append(scans, scan{Map: s.lockMap, partition: p, found: values}, scan{Map: s.tickMap, partition: p, found: tickCopies})
		}
		for len(scans) > 0 {
			var err error
			if scans, err = s.advance(ctx, scans, prefix); err != nil {
				return err
			}
			var items []item
			if len(scans) == 0 {
				items, err = s.join(values, tickCopies)
				malformed = cmp.Or(malformed, err)
			}
			if err := page(items); err != nil {
				return err
			}
		}
	}
	return malformed
}

// advance reads on in each scan, and returns those that have more.
func (s *session) advance(ctx context.Context, scans []scan, prefix string) (unfinished []scan, err error) {
	requests := make([]protocol.Request, len(scans))
	for i, sc := range scans {
		requests[i] = sc.Scan(sc.partition, sc.cursor, scanEntries)
	}
	replies, err := s.call(ctx, requests...)
	if err != nil {
		return nil, err
	}
	for i, sc := range scans {
		entries, next := replies[i].Entries()
		for _, e := range entries {
			if name, ok := e.Key.Text(); ok && strings.HasPrefix(name, prefix) {
				sc.found[name] = e.Value
			}
		}
		if sc.cursor = next; next != nil {
			unfinished = append(unfinished, sc)
		}
	}
	return unfinished, nil
}

func (s *session) join(values, tickCopies map[string]protocol.Data) (items []item, malformed error) {
	for name := range tickCopies {
		if _, found := values[name]; !found {
			values[name] = nil
		}
	}
	for name, value := range values {
		r := s.decode(name, value, tickCopies[name])
		if malformed = cmp.Or(malformed, r.Err); r.Err == nil {
			items = append(items, r.Item)
		}
	}
	return items, malformed
}
