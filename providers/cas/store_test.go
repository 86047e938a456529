package cas_test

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

type (
	item   = cas.Item[int]
	result = cas.Result[int]
)

// A server keeps locks, and writes a batch in one transaction.
type server struct {
	mu       sync.Mutex
	items    map[string]item
	revision int
}

// A store is one node's client of a server.
type store struct {
	*server
	// The node's estimate of the time reaches from behind before it to ahead after it.
	behind, ahead time.Duration
	// afterRead and beforeWrite, if set, run in the middle of a request.
	afterRead   func()
	beforeWrite func([]item)
	requests    []string
}

func newServer() *server { return &server{items: map[string]item{}} }

func (s *server) node(behind, ahead time.Duration) (*store, *cas.Batcher[int]) {
	client := &store{server: s, behind: behind, ahead: ahead}
	return client, cas.NewBatcher(client)
}

func (*store) Traits() shedlock.Traits           { return shedlock.Traits{Slack: time.Second} }
func (*store) BatchLimits() (size, inFlight int) { return 20, 2 }

func (s *store) Now() (rules.Now, bool) {
	now := time.Now()
	return rules.Now{Earliest: now.Add(-s.behind), Likely: now, Latest: now.Add(s.ahead)}, true
}

func (s *store) GetBatch(_ context.Context, names []string) ([]result, error) {
	if s.afterRead != nil {
		defer s.afterRead()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, "read")
	results := make([]result, len(names))
	for i, name := range names {
		results[i].Item = s.items[name]
	}
	return results, nil
}

func (s *store) SwapBatch(_ context.Context, items []item, _ rules.Now) ([]result, error) {
	if s.beforeWrite != nil {
		s.beforeWrite(items)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, "write")
	if slices.ContainsFunc(items, func(it item) bool { return it.Version != s.items[it.Name].Version }) {
		return slices.Repeat([]result{{Err: cas.ErrConflict}}, len(items)), nil
	}
	var results []result
	for _, it := range items {
		s.revision++
		it.Version = s.revision
		s.items[it.Name], results = it, append(results, result{Item: it})
	}
	return results, nil
}

func (s *store) List(_ context.Context, prefix string, page func([]item) error) error {
	var found []item
	s.mu.Lock()
	for name, it := range s.items {
		if strings.HasPrefix(name, prefix) {
			found = append(found, it)
		}
	}
	s.mu.Unlock()
	return page(found)
}
