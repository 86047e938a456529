// Package etcd_test runs the etcd provider against real servers.
package etcd_test

import (
	"context"
	"errors"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	runAll(t, []*servers.Store{servers.Etcd34, servers.Etcd, servers.EtcdCluster}, map[string]serverTest{"Suite": testSuite})
}

func testSuite(t *testing.T, s *servers.Server) {
	client := dial(t, s.URL)
	providertest.Run(t, func(t *testing.T) shedlock.Provider { return open(t, s.URL) }, providertest.Options{
		Delete: func(ctx context.Context, name string) error {
			_, lockErr := client.Delete(ctx, lockKey(name))
			_, tickErr := client.Delete(ctx, tickKey(name))
			return errors.Join(lockErr, tickErr)
		},
	})
}
