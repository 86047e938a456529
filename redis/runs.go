package redis

import (
	"context"
	"errors"
	"fmt"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
)

// ReadRuns implements [volatile.Store].
func (s *store) ReadRuns(ctx context.Context, names []string) ([]shedlock.RunRecord, error) {
	calls := make([]call, len(names))
	for i, name := range names {
		calls[i] = call{key: s.keys.runs(name)}
	}
	if err := s.sendRuns(ctx, readRunsOp, calls); err != nil {
		return nil, err
	}
	records := make([]shedlock.RunRecord, len(names))
	for i, name := range names {
		records[i] = shedlock.RunRecord{Name: name, Version: calls[i].number(0), Data: calls[i].text(1)}
	}
	return records, nil
}

// WriteRuns implements [volatile.Store].
func (s *store) WriteRuns(ctx context.Context, records []shedlock.RunRecord) ([]int64, error) {
	calls := make([]call, len(records))
	for i, r := range records {
		calls[i] = call{key: s.keys.runs(r.Name), args: []any{r.Version, r.Data}}
	}
	if err := s.sendRuns(ctx, writeRunsOp, calls); err != nil {
		return nil, err
	}
	versions := make([]int64, len(records))
	for i := range calls {
		versions[i] = calls[i].number(0)
	}
	return versions, nil
}

func (s *store) sendRuns(ctx context.Context, op *operation, calls []call) error {
	err := s.sendAll(ctx, op, calls)
	if goredis.IsPermissionError(err) {
		return fmt.Errorf("%w: run records need the right to the keys %q: %w", errors.ErrUnsupported, s.keys.runs("*"), err)
	}
	return err
}
