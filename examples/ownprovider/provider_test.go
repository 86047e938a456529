package ownprovider_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/examples/ownprovider"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

func TestConformance(t *testing.T) {
	store := &fakeStore{pairs: map[string]ownprovider.Pair{}}
	providertest.Run(t, func(*testing.T) shedlock.Provider {
		return ownprovider.New(store)
	}, providertest.Options{Strict: true})
}

// A fakeStore stands in for the real server, which your own test should use.
type fakeStore struct {
	mu       sync.Mutex
	pairs    map[string]ownprovider.Pair
	revision int64
}

func (s *fakeStore) Get(ctx context.Context, key string) (ownprovider.Pair, time.Time, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pairs[key], time.Now(), ctx.Err()
}

func (s *fakeStore) Scan(ctx context.Context, prefix string) (found []ownprovider.Pair, _ time.Time, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, p := range s.pairs {
		if strings.HasPrefix(key, prefix) {
			found = append(found, p)
		}
	}
	return found, time.Now(), ctx.Err()
}

func (s *fakeStore) Swap(_ context.Context, p ownprovider.Pair) (int64, bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pairs[p.Key].Version != p.Version {
		return 0, false, nil
	}
	s.revision++
	p.Version = s.revision
	if s.pairs[p.Key] = p; len(p.Value) == 0 {
		delete(s.pairs, p.Key)
	}
	return p.Version, true, nil
}
