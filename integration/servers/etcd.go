package servers

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Etcd is one member of etcd 3.7, built from the source that go.mod requires.
var Etcd = etcdStore("etcd", etcd37)

// Etcd34 is one member of etcd 3.4.
var Etcd34 = etcdStore("etcd34", func(ctx context.Context) (string, error) {
	prefix, err := conda(ctx, "etcd=3.4")
	return prefix + "/bin/etcd", err
})

// EtcdCluster is three members of etcd 3.7. Its URL lists them all, and its Addr
// is empty. An election takes one or two seconds.
var EtcdCluster = &Store{Name: "etcd-cluster", local: startEtcdCluster}

var etcdReady = answersHTTP("/health", `"health":"true"`)

func etcd37(ctx context.Context) (string, error) { return goTool(ctx, "go.etcd.io/etcd/server/v3") }

// etcdStore serves clients over TLS if the arguments include --cert-file.
func etcdStore(name string, binary func(context.Context) (string, error)) *Store {
	return &Store{
		Name: name,
		url:  func(addr string) string { return "etcd://" + addr },
		local: func(ctx context.Context, s *Server, args []string) error {
			path, err := binary(ctx)
			if err != nil {
				return err
			}
			peer, err := FreeAddr()
			if err != nil {
				return err
			}
			return runEtcd(ctx, s, path, peer, append([]string{"--initial-cluster=default=http://" + peer}, args...))
		},
	}
}

func runEtcd(ctx context.Context, s *Server, path, peer string, args []string) error {
	client, ready := "http://"+s.Addr, etcdReady
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--cert-file") }) {
		health, err := FreeAddr()
		if err != nil {
			return err
		}
		args = append(args, "--listen-metrics-urls=http://"+health)
		client, ready = "https://"+s.Addr, func(string) error { return etcdReady(health) }
	}
	return s.run(ctx, command{path: path, ready: ready, args: append([]string{
		"--data-dir=data", "--listen-client-urls=" + client, "--advertise-client-urls=" + client,
		"--listen-peer-urls=http://" + peer, "--initial-advertise-peer-urls=http://" + peer,
	}, args...)})
}

func startEtcdCluster(ctx context.Context, s *Server, args []string) error {
	path, err := etcd37(ctx)
	if err != nil {
		return err
	}
	var addrs, peers, cluster []string
	for i := range 3 {
		m, err := newServer(Etcd)
		if err != nil {
			return err
		}
		s.Members = append(s.Members, m)
		peer, err := FreeAddr()
		if err != nil {
			return err
		}
		addrs, peers, cluster = append(addrs, m.Addr), append(peers, peer), append(cluster, fmt.Sprintf("m%d=http://%s", i, peer))
	}
	s.Addr, s.URL = "", "etcd://"+strings.Join(addrs, ",")
	return each(s.Members, func(i int, m *Server) error {
		return runEtcd(ctx, m, path, peers[i], append([]string{fmt.Sprint("--name=m", i), "--initial-cluster=" + strings.Join(cluster, ",")}, args...))
	})
}

// EtcdLeader waits until a member of an [EtcdCluster] leads it, and returns that
// member.
func EtcdLeader(ctx context.Context, cluster *Server) (*Server, error) {
	leads := answersHTTP("/metrics", `etcd_server_is_leader 1`)
	for {
		for _, m := range cluster.Members {
			if leads(m.Addr) == nil {
				return m, nil
			}
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("etcd has no leader: %w", ctx.Err())
		case <-time.After(100 * time.Millisecond):
		}
	}
}
