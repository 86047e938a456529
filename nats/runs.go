package nats

import (
	"context"
	"errors"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
)

// runVersion returns the version of a run record that has the revision. It counts
// from the epoch's start in microseconds, so versions rise when revisions start again.
func (e *epoch) runVersion(revision uint64) int64 { return e.start.UnixMicro() + int64(revision) }

func (e *epoch) getRuns(ctx context.Context, names []string) ([]message, error) {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = encodedKey(runPrefix, name)
	}
	return e.get(ctx, keys)
}

// ReadRuns implements [volatile.Store].
func (s *store) ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error) {
	return whenOpen(ctx, s, func() ([]shedlock.RunRecord, error) {
		e, err := s.currentEpoch(ctx, true)
		if err != nil {
			return nil, err
		}
		messages, err := e.getRuns(ctx, names)
		if err != nil {
			return nil, err
		}
		records := make([]shedlock.RunRecord, len(names))
		for i, m := range messages {
			if records[i].Name = names[i]; m.hasValue() {
				records[i].Data, records[i].Version = string(m.data), e.runVersion(m.revision)
			}
		}
		return records, nil
	})
}

// WriteRuns implements [volatile.Store].
func (s *store) WriteRuns(ctx context.Context, records []shedlock.RunRecord) ([]int64, error) {
	return whenOpen(ctx, s, func() ([]int64, error) {
		e, err := s.confirmedEpoch(ctx, true)
		if err != nil {
			return nil, err
		}
		return e.writeRuns(ctx, records)
	})
}

func (e *epoch) writeRuns(ctx context.Context, records []shedlock.RunRecord) ([]int64, error) {
	// A record that does not exist may have left a marker, whose revision must be named.
	var absent []string
	for _, r := range records {
		if r.Version == 0 {
			absent = append(absent, r.Name)
		}
	}
	markers, err := e.getRuns(ctx, absent)
	if err != nil {
		return nil, err
	}
	var writes []write
	var written []int
	for i, r := range records {
		revision, current := uint64(r.Version-e.runVersion(0)), r.Version > e.runVersion(0)
		if r.Version == 0 {
			revision, current, markers = markers[0].revision, !markers[0].hasValue(), markers[1:]
		}
		if !current {
			continue
		}
		w := write{key: encodedKey(runPrefix, r.Name), revision: revision, data: []byte(r.Data)}
		if r.Data == "" {
			w = deletion(w.key, revision)
		}
		writes, written = append(writes, w), append(written, i)
	}
	acks, err := e.bucket.put(ctx, writes...)
	if err != nil {
		return nil, err
	}
	versions := make([]int64, len(records))
	for i, a := range acks {
		if errors.Is(a.err, cas.ErrConflict) {
			continue
		}
		if a.err == nil && records[written[i]].Data == "" {
			a.err = e.bucket.purge(ctx, a.revision, writes[i].key)
		}
		if a.err != nil {
			return nil, a.err
		}
		versions[written[i]] = e.runVersion(a.revision)
	}
	return versions, nil
}
