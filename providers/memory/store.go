package memory

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/rules"
)

const pageSize = 1000

type (
	item   = cas.Item[int64]
	result = cas.Result[int64]
)

// A store is a [cas.BatchStore], [cas.Deleter] and [cas.RunStore] over two maps.
type store struct {
	mu    sync.Mutex
	locks map[string]item
	runs  map[string]shedlock.RunRecord
	// revision counts the writes, and is the version of the latest.
	revision int64
}

func (*store) Traits() shedlock.Traits           { return shedlock.Traits{} }
func (*store) BatchLimits() (size, inFlight int) { return 1, 1 }
func (*store) Now() (rules.Now, bool)            { return rules.At(time.Now()), true }

func (s *store) GetBatch(_ context.Context, names []string) ([]result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	results := make([]result, len(names))
	for i, name := range names {
		results[i].Item = s.locks[name]
	}
	return results, nil
}

func (s *store) SwapBatch(ctx context.Context, items []item, _ rules.Now) ([]result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Like a server, the store learns of a caller's deadline but not of a cancellation.
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return nil, context.DeadlineExceeded
	}
	results := make([]result, len(items))
	for i, it := range items {
		if s.locks[it.Name].Version != it.Version {
			results[i].Err = cas.ErrConflict
			continue
		}
		s.revision++
		it.Version = s.revision
		s.locks[it.Name], results[i].Item = it, it
	}
	return results, nil
}

func (s *store) List(_ context.Context, prefix string, page func([]item) error) error {
	var found []item
	s.mu.Lock()
	for name, it := range s.locks {
		if strings.HasPrefix(name, prefix) {
			found = append(found, it)
		}
	}
	s.mu.Unlock()
	slices.SortFunc(found, func(a, b item) int { return strings.Compare(a.Name, b.Name) })
	for items := range slices.Chunk(found, pageSize) {
		if err := page(items); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) Delete(_ context.Context, name string, version int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.locks[name].Version != version {
		return cas.ErrConflict
	}
	delete(s.locks, name)
	return nil
}

func (s *store) GetRun(_ context.Context, name string) (data string, version int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs[name].Data, s.runs[name].Version, nil
}

func (s *store) SwapRun(_ context.Context, r shedlock.RunRecord) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.runs[r.Name].Version != r.Version:
		return cas.ErrConflict
	case r.Data == "":
		delete(s.runs, r.Name)
	default:
		s.revision++
		r.Version = s.revision
		s.runs[r.Name] = r
	}
	return nil
}
