package servers

import "context"

// Etcd is one member of etcd 3.7, built from the source that go.mod requires.
var Etcd = etcdStore("etcd", func(ctx context.Context) (string, error) {
	return goTool(ctx, "go.etcd.io/etcd/server/v3")
})

// Etcd34 is one member of etcd 3.4.
var Etcd34 = etcdStore("etcd34", func(ctx context.Context) (string, error) {
	prefix, err := conda(ctx, "etcd=3.4")
	return prefix + "/bin/etcd", err
})

var etcdReady = answersHTTP("/health", `"health":"true"`)

func etcdStore(name string, binary func(context.Context) (string, error)) *Store {
	return &Store{
		Name: name,
		url:  func(addr string) string { return "etcd://" + addr },
		local: func(ctx context.Context, s *Server, args []string) error {
			path, err := binary(ctx)
			if err != nil {
				return err
			}
			peerAddr, err := FreeAddr()
			if err != nil {
				return err
			}
			client, peer := "http://"+s.Addr, "http://"+peerAddr
			return s.run(ctx, command{path: path, ready: etcdReady, args: append([]string{
				"--data-dir=data", "--listen-client-urls=" + client, "--advertise-client-urls=" + client,
				"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
			}, args...)})
		},
	}
}
