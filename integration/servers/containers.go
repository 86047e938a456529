package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

// An image says how a store runs in a container. SHEDLOCK_TEST_<STORE>_IMAGE
// replaces its name.
type image struct {
	name, port string
	env, args  []string
	sql        func() (string, error) // run when the database is created
	ready      probe
}

// imageOf returns the official image of a store, if one is used.
func imageOf(st *Store) (image, bool) {
	etcd := func(tag string) image {
		return image{name: "gcr.io/etcd-development/etcd:" + tag, port: "2379", ready: etcdReady, env: []string{
			"ETCD_LISTEN_CLIENT_URLS=http://0.0.0.0:2379", "ETCD_ADVERTISE_CLIENT_URLS=http://127.0.0.1:2379",
		}}
	}
	im, ok := map[*Store]image{
		MySQL: {
			name: "mysql:8.4.6", port: "3306", ready: mysqlReady, sql: mysqlSetup, args: []string{"--max-connections=1000"},
			env: []string{"MYSQL_ROOT_PASSWORD=" + Password, "MYSQL_INITDB_SKIP_TZINFO=1"},
		},
		Postgres: {
			name: "postgres:18.0", port: "5432", ready: postgresReady, args: []string{"-N", "500"},
			env: []string{"POSTGRES_USER=" + User, "POSTGRES_PASSWORD=" + Password, "POSTGRES_DB=" + Database},
		},
		Redis:  {name: "redis:8.2.1", port: "6379", ready: redisReady},
		Mongo:  {name: "mongo:8.0.12", port: "27017", ready: mongoReady},
		Etcd34: etcd("v3.4.37"),
		Etcd:   etcd("v3.7.5"),
	}[st]
	im.name = cmp.Or(st.setting("IMAGE"), im.name)
	return im, ok
}

// HasImage reports whether the store can run in a container.
func (st *Store) HasImage() bool {
	_, ok := imageOf(st)
	return ok
}

// startContainer starts the store in a container.
func startContainer(ctx context.Context, s *Server) error {
	im, ok := imageOf(s.Store)
	if !ok {
		return fmt.Errorf("%w: it has no image", ErrUnavailable)
	}
	socket, err := engine()
	if err != nil {
		return fmt.Errorf("%w: no Docker engine answers: %w", ErrUnavailable, err)
	}
	runner, err := goTool(ctx, "github.com/shedlock-go/shedlock/integration/servers/container")
	if err != nil {
		return err
	}
	args := []string{im.name, s.Addr, im.port}
	for _, pair := range im.env {
		args = append(args, "-env", pair)
	}
	if im.sql != nil {
		script, err := im.sql()
		if err := errors.Join(err, s.write("setup.sql", script)); err != nil {
			return err
		}
		args = append(args, "-sql", s.path("setup.sql"))
	}
	s.Source = "container"
	return s.run(ctx, command{
		path: runner, args: append(append(args, "--"), im.args...), ready: im.ready, stop: syscall.SIGTERM,
		// The runner removes its container itself, so it needs no reaper.
		env: []string{"DOCKER_HOST=unix://" + socket, "TESTCONTAINERS_RYUK_DISABLED=true"},
	})
}

// engine returns the socket of a Docker engine that answers. Only one on this
// machine will do, since containers are reached on loopback.
var engine = sync.OnceValues(func() (string, error) {
	socket, local := strings.CutPrefix(cmp.Or(os.Getenv("DOCKER_HOST"), "unix:///var/run/docker.sock"), "unix://")
	if !local {
		return "", errors.New("DOCKER_HOST is not a unix:// socket")
	}
	if _, err := os.Stat(socket); err != nil {
		return "", err
	}
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
	reply, err := client.Get("http://localhost/_ping")
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return "", errors.New(reply.Status)
	}
	return socket, nil
})
