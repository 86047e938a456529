// Package etcd_test runs the etcd provider against real servers.
package etcd_test

import (
	"context"
	"errors"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/etcd"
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
		Strict: true,
		Delete: func(ctx context.Context, name string) error {
			_, lockErr := client.Delete(ctx, lockKey(name))
			_, tickErr := client.Delete(ctx, tickKey(name))
			return errors.Join(lockErr, tickErr)
		},
	})
}

func TestConformanceInNamespace(t *testing.T) {
	t.Parallel()
	s, space := servers.Shared(t, servers.Etcd34), "shedlock-test/"+unique()+"/"
	providertest.Run(t, func(t *testing.T) shedlock.Provider {
		p, err := etcd.New(dialInto(t, s.URL, space))
		ok(t, err)
		t.Cleanup(func() { ok(t, p.Close()) })
		return p
	}, providertest.Options{})
}

func dialInto(t *testing.T, url, space string) *clientv3.Client {
	client := dial(t, url)
	client.KV, client.Lease = namespace.NewKV(client.KV, space), namespace.NewLease(client.Lease, space)
	return client
}
