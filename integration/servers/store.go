// Package servers runs real stores for tests and benchmarks, on 127.0.0.1 and
// with their default durability. It links no store's client.
//
// A server comes from the first of these that there is:
//
//  1. the URL in SHEDLOCK_TEST_<STORE>_URL, such as SHEDLOCK_TEST_MYSQL_URL;
//  2. a container, if a Docker engine answers and can start the store's image;
//  3. a local binary, which is installed into a cache folder on first use.
//
// SHEDLOCK_TEST_SOURCE=container or =local allows only one of the last two.
//
// Servers and their data go away with the process that started them, however
// it ends. Tests call [Shared] or [Private]; programs call [Store.Get].
package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// The account and database of every server that asks for one. The account may
// do anything.
const (
	User     = "shedlock"
	Password = "s3cret-pw"
	Database = "shedlock"
)

// ErrUnavailable means that a store cannot be had on this machine, as opposed
// to one that is there and fails to start.
var ErrUnavailable = errors.New("not available")

// A Store is a kind of server, or a topology of several.
type Store struct {
	// Name is lower-case letters, digits and hyphens.
	Name string

	// url is the URL of a server at addr. If it is nil, local sets the URL.
	url func(addr string) string
	// local starts the server from a binary, with s.run. It gets s with its
	// Addr, Dir and URL set. A topology fills s.Members instead.
	local func(ctx context.Context, s *Server, args []string) error
}

// All lists one plain server of every store.
var All = []*Store{SQLite, MySQL, MariaDB, Postgres, PgBouncer, Redis, Mongo, Etcd34, Etcd, ZooKeeper, NATS, Hazelcast, DynamoDB, Kubernetes}

// Get returns a server from the first source that has one. The server may hold
// other people's data, so use lock names of your own.
func (st *Store) Get(ctx context.Context) (*Server, error) {
	if url := st.setting("URL"); url != "" {
		return external(st, url)
	}
	switch source := os.Getenv("SHEDLOCK_TEST_SOURCE"); source {
	case "", "container":
		s, err := st.start(func(s *Server) error { return startContainer(ctx, s) })
		if err == nil || source == "container" {
			return s, err
		}
	case "local":
	default:
		return nil, fmt.Errorf(`SHEDLOCK_TEST_SOURCE is %q; set it to "container" or "local", or unset it`, source)
	}
	return st.Start(ctx)
}

// Start starts an empty server from a local binary and waits until it answers.
// args are added to its command line, unless the Store says otherwise.
func (st *Store) Start(ctx context.Context, args ...string) (*Server, error) {
	return st.start(func(s *Server) error { return st.local(ctx, s, args) })
}

func (st *Store) start(run func(*Server) error) (*Server, error) {
	s, err := newServer(st)
	if err != nil {
		return nil, err
	}
	if err := run(s); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", st.Name, err), s.Stop())
	}
	return s, nil
}

// setting reads SHEDLOCK_TEST_<STORE>_<key>.
func (st *Store) setting(key string) string {
	name := strings.ToUpper(strings.ReplaceAll(st.Name, "-", "_"))
	return strings.TrimSpace(os.Getenv("SHEDLOCK_TEST_" + name + "_" + key))
}

// withAccount builds the URLs of a store that has [User] and [Database].
func withAccount(scheme, query string) func(string) string {
	return func(addr string) string {
		return scheme + "://" + User + ":" + Password + "@" + addr + "/" + Database + query
	}
}
