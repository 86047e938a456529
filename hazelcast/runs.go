package hazelcast

import (
	"context"
	"strconv"
	"strings"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/hazelcast/internal/protocol"
)

// damaged is the version of a run record that has none, so that it can be replaced.
const damaged = 1

// encodeRun returns a String of the version, a newline and the data, or nil for no data.
func encodeRun(r shedlock.RunRecord) protocol.Data {
	if r.Data == "" {
		return nil
	}
	return protocol.String(strconv.FormatInt(r.Version, 10) + "\n" + r.Data)
}

func decodeRun(name string, value protocol.Data) shedlock.RunRecord {
	if value == nil {
		return shedlock.RunRecord{Name: name}
	}
	text, _ := value.Text()
	first, data, _ := strings.Cut(text, "\n")
	n, err := strconv.ParseInt(first, 10, 64)
	if err != nil || n <= damaged {
		return shedlock.RunRecord{Name: name, Data: "damaged", Version: damaged}
	}
	return shedlock.RunRecord{Name: name, Data: data, Version: n}
}

// readRuns returns run records, and the values that they were read from.
func (s *session) readRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, []protocol.Data, error) {
	values, err := s.get(ctx, s.runMap, names...)
	if err != nil {
		return nil, nil, err
	}
	records := make([]shedlock.RunRecord, len(names))
	for i, value := range values {
		records[i] = decodeRun(names[i], value)
	}
	return records, values, nil
}

// writeRuns is WriteRuns of [volatile.Store]. Versions come from the clock, so
// that they rise across deletions and restarts.
func (s *session) writeRuns(ctx context.Context, records []shedlock.RunRecord) ([]int64, error) {
	return s.swapRuns(ctx, records, func(r shedlock.RunRecord, stored int64) int64 {
		if stored != r.Version {
			return 0
		}
		now, _ := s.Now()
		return max(stored, damaged, now.Likely.UnixMicro()) + 1
	})
}

// swapRuns stores each record under the version that choose returns, unless that
// is zero. It returns the versions, with zero where it stored nothing. It reads
// first, as a member compares whole values.
func (s *session) swapRuns(ctx context.Context, records []shedlock.RunRecord, choose func(r shedlock.RunRecord, stored int64) int64) ([]int64, error) {
	names := make([]string, len(records))
	for i, r := range records {
		names[i] = r.Name
	}
	stored, values, err := s.readRuns(ctx, names)
	if err != nil {
		return nil, err
	}
	versions := make([]int64, len(records))
	var requests []protocol.Request
	var written []int
	for i, r := range records {
		r.Version = choose(r, stored[i].Version)
		if versions[i] = r.Version; r.Version != 0 && (r.Data != "" || values[i] != nil) {
			requests, written = append(requests, s.runMap.Swap(protocol.String(r.Name), values[i], encodeRun(r))), append(written, i)
		}
	}
	replies, err := s.conn.Call(ctx, requests...)
	if err != nil {
		return nil, err
	}
	for j, i := range written {
		if !replies[j].Swapped() {
			versions[i] = 0
		}
	}
	return versions, nil
}
