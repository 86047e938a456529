// Package zookeeper_test tests the ZooKeeper provider on real servers.
package zookeeper_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/zookeeper"
)

const long = calls.Long

var anyone = zk.WorldACL(zk.PermAll)

// A fixture is a path of its own on a server.
type fixture struct {
	calls.T
	server *servers.Server
	// conn is a plain client, which plays Java and the operator.
	conn      *zk.Conn
	base, url string
}

func setUp(t *testing.T) *fixture {
	t.Parallel()
	return on(t, servers.Shared(t, servers.ZooKeeper))
}

func on(t *testing.T, s *servers.Server) *fixture {
	f := &fixture{T: calls.T{T: t}, server: s, base: "/test-" + rand.Text()}
	u, err := url.Parse(strings.Split(s.URL, ",")[0])
	f.OK(err)
	f.url = strings.TrimSuffix(s.URL, "/shedlock") + f.base
	f.conn = f.connect(u.Host)
	return f
}

func (f *fixture) connect(addr string) *zk.Conn {
	f.Helper()
	conn, _, err := zk.Connect([]string{addr}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	f.OK(err)
	f.Cleanup(conn.Close)
	return conn
}

func (f *fixture) open(url string) *zookeeper.Provider {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	store, err := providers.Open(ctx, url)
	f.OK(err)
	f.Cleanup(func() { store.Close() })
	return store.(*zookeeper.Provider)
}

// list returns what a listing yields before its error, if any.
func (f *fixture) list(p shedlock.Provider, prefix string) (map[string]shedlock.Record, error) {
	found := map[string]shedlock.Record{}
	for r, err := range shedlock.New(p, shedlock.WithStoreTimeout(time.Minute)).List(f.Context(), prefix) {
		if err != nil {
			return found, err
		}
		if _, twice := found[r.Name]; twice {
			f.Errorf("%q is listed twice", r.Name)
		}
		found[r.Name] = r
	}
	return found, nil
}

func (f *fixture) eventually(what string, done func() bool) {
	f.Helper()
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			f.Fatalf("gave up waiting until %s", what)
		}
	}
}

// deleteAll is the shell's deleteall.
func deleteAll(conn *zk.Conn, path string) error {
	if _, err := conn.Multi(&zk.CheckVersionRequest{Path: "/", Version: -1}); err != nil {
		return err
	}
	children, _, err := conn.Children(path)
	for _, child := range children {
		err = errors.Join(err, deleteAll(conn, path+"/"+child))
	}
	return errors.Join(err, conn.Delete(path, -1))
}
