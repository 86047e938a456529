package zookeeper_test

import (
	"context"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

// conform runs the suite with one node on each URL.
func (f *fixture) conform(urls ...string) {
	opened := 0
	providertest.Run(f.T, func(*testing.T) shedlock.Provider {
		opened++
		return f.open(urls[opened%len(urls)])
	}, providertest.Options{Delete: func(_ context.Context, name string) error { return deleteAll(f.conn, f.base+"/"+name) }})
}

func TestConformance(t *testing.T) {
	f := setUp(t)
	f.conform(f.url)
}
