// Package providers opens a lock store from a URL, so that a program can change
// its store without changing its code.
//
// A store's package registers its schemes when it is imported:
//
//	import _ "github.com/shedlock-go/shedlock/jdbc/mysql"
//
// Package providers/all imports every store. The scheme "memory:" is always
// there, and gives a new store each time.
package providers

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/internal/retry"
	"github.com/shedlock-go/shedlock/providers/memory"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

// openTimeout limits Open when its context has no deadline.
const openTimeout = 10 * time.Second

// A Store is a provider together with the connections that were opened for it.
// Close it when its locks are released.
type Store interface {
	shedlock.Provider
	io.Closer
}

// An Opener connects to the store at u and checks that it answers. The context
// has a deadline and bounds only the opening. The scheme of u is in lower case,
// its query is well formed, and u.Host is as typed, so it may list several
// hosts. An unknown parameter must be an error. It is called again after a
// network error, or one marked with [shedlock.Transient].
type Opener func(ctx context.Context, u *url.URL) (Store, error)

var (
	mu      sync.RWMutex
	openers = map[string]Opener{"memory": openMemory}
)

// packages names the import that registers each of this project's schemes.
var packages = map[string]string{
	"mysql": "jdbc/mysql", "mariadb": "jdbc/mysql",
	"postgres": "jdbc/postgres", "postgresql": "jdbc/postgres",
	"sqlite": "jdbc/sqlite",
	"redis":  "redis", "rediss": "redis", "valkey": "redis", "valkeys": "redis",
	"mongodb":    "mongo",
	"nats":       "nats",
	"etcd":       "etcd",
	"zookeeper":  "zookeeper",
	"hazelcast":  "hazelcast",
	"kubernetes": "kubernetes",
	"dynamodb":   "dynamodb",
}

// Register makes [Open] use open for URLs of the scheme, in any letter case.
// It panics if the scheme is taken or open is nil.
func Register(scheme string, open Opener) {
	scheme = strings.ToLower(scheme)
	mu.Lock()
	defer mu.Unlock()
	if open == nil || openers[scheme] != nil {
		panic(fmt.Sprintf("providers: scheme %q is registered twice, or with a nil Opener", scheme))
	}
	openers[scheme] = open
}

// Open connects to the store at a URL of up to 8 KiB, such as
// "postgres://user:password@host/db". A store that is down or busy is tried again
// until the context's deadline, or for ten seconds if it has none; the context
// bounds only the opening. Errors never show the password; one for a URL that can
// never work wraps [shedlock.ErrConfig].
func Open(ctx context.Context, rawURL string) (Store, error) {
	u, err := parseURL(rawURL)
	if err != nil {
		return nil, storeurl.Invalid("shedlock: bad store URL: %w", err)
	}
	open, err := lookUp(u)
	if err != nil {
		return nil, err
	}
	start, policy := time.Now(), retry.Policy{Timeout: openTimeout}
	if deadline, ok := ctx.Deadline(); ok {
		policy.Timeout = deadline.Sub(start)
	}
	var store Store
	err = policy.Do(ctx, start, func(ctx context.Context) (err error) {
		// An opener may change its URL.
		store, err = open(ctx, new(*u))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("shedlock: open %s: %w", describe(u), redact(err, secretsOf(u)))
	}
	return store, nil
}

// lookUp returns the opener for u. If its scheme is an alias, it puts ours there.
func lookUp(u *url.URL) (Opener, error) {
	mu.RLock()
	defer mu.RUnlock()
	if openers[u.Scheme] == nil {
		u.Scheme = cmp.Or(aliases[u.Scheme], u.Scheme)
	}
	scheme := u.Scheme
	if open := openers[scheme]; open != nil {
		return open, nil
	}
	hint := "another store needs its package imported"
	base, _, _ := strings.Cut(scheme, "+")
	if path := packages[base]; path != "" && openers[base] == nil {
		hint = fmt.Sprintf("add import _ %q", "github.com/shedlock-go/shedlock/"+path)
	}
	return nil, storeurl.Invalid("shedlock: unknown URL scheme %q; the known ones are %s; %s",
		scheme, strings.Join(slices.Sorted(maps.Keys(openers)), ", "), hint)
}

func openMemory(_ context.Context, u *url.URL) (Store, error) {
	if u.Opaque != "" || u.Host != "" || u.Path != "" || u.RawQuery != "" {
		return nil, storeurl.Invalid(`this store takes no address or parameters; write "memory:"`)
	}
	return memory.New(), nil
}
