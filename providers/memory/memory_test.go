package memory

import (
	"context"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

func TestConformance(t *testing.T) {
	p := New()
	providertest.Run(t, func(*testing.T) shedlock.Provider { return p }, providertest.Options{
		Delete: func(_ context.Context, name string) error {
			p.store.mu.Lock()
			defer p.store.mu.Unlock()
			delete(p.store.locks, name)
			return nil
		},
	})
}
