package ownprovider_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/examples/ownprovider"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

func TestConformance(t *testing.T) {
	store := &fakeStore{values: map[string][]byte{}, versions: map[string]int64{}}
	providertest.Run(t, func(*testing.T) shedlock.Provider {
		return ownprovider.Provider{Client: store}
	}, providertest.Options{})
}

// A fakeStore stands in for the real server, which your own test should use.
type fakeStore struct {
	mu       sync.Mutex
	values   map[string][]byte
	versions map[string]int64
}

func (s *fakeStore) Get(ctx context.Context, key string) ([]byte, int64, time.Time, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values[key], s.versions[key], time.Now(), ctx.Err()
}

func (s *fakeStore) Swap(_ context.Context, key string, value []byte, version int64) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.versions[key] != version {
		return false, nil
	}
	s.values[key], s.versions[key] = value, version+1
	return true, nil
}
