package hazelcast

import (
	"context"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/hazelcast/internal/protocol"
	"github.com/shedlock-go/shedlock/providers/cas"
)

// These methods make a store a [volatile.Store]. Each call stays on one session,
// so nothing that was decided before a restart is written after it.

func (*store) BatchLimits() (size, inFlight int) { return batchSize, batchesInFlight }

func (s *store) AcquireBatch(ctx context.Context, cs []shedlock.Claim) ([]shedlock.BatchAnswer, error) {
	return on(ctx, s.admitted, func(s *session) ([]shedlock.BatchAnswer, error) { return s.locks.AcquireBatch(ctx, cs) })
}

func (s *store) ExtendBatch(ctx context.Context, es []shedlock.Extension) ([]error, error) {
	return on(ctx, s.connected, func(s *session) ([]error, error) { return s.locks.ExtendBatch(ctx, es) })
}

func (s *store) ReleaseBatch(ctx context.Context, rs []shedlock.Release) ([]error, error) {
	return on(ctx, s.connected, func(s *session) ([]error, error) { return s.locks.ReleaseBatch(ctx, rs) })
}

func (s *store) InspectBatch(ctx context.Context, names []string) ([]shedlock.Record, error) {
	return on(ctx, s.admitted, func(s *session) ([]shedlock.Record, error) { return s.locks.InspectBatch(ctx, names) })
}

func (s *store) Prune(ctx context.Context, seen []shedlock.Record) ([]bool, error) {
	return on(ctx, s.admitted, func(s *session) ([]bool, error) { return cas.NewPruner(s.locks.Provider, s).Prune(ctx, seen) })
}

func (s *store) ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error) {
	return on(ctx, s.admitted, func(s *session) ([]shedlock.RunRecord, error) {
		records, _, err := s.readRuns(ctx, names)
		return records, err
	})
}

func (s *store) WriteRuns(ctx context.Context, records []shedlock.RunRecord) ([]int64, error) {
	return on(ctx, s.admitted, func(s *session) ([]int64, error) { return s.writeRuns(ctx, records) })
}

func (s *store) Unlock(ctx context.Context, seen shedlock.Record, forgetTick bool) error {
	current, err := s.admitted(ctx)
	if err != nil {
		return err
	}
	return current.locks.Unlock(ctx, seen, forgetTick)
}

// Probe needs only a ping: a restart ends the connection, and a new one restores.
func (s *store) Probe(ctx context.Context) error {
	_, err := on(ctx, s.connected, func(s *session) ([]protocol.Reply, error) { return s.conn.Call(ctx, protocol.Ping()) })
	return err
}

// on calls f with the session that get returns.
func on[T any](ctx context.Context, get func(context.Context) (*session, error), f func(*session) ([]T, error)) ([]T, error) {
	s, err := get(ctx)
	if err != nil {
		return nil, err
	}
	return f(s)
}
