package main

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	redsyncpool "github.com/go-redsync/redsync/v4/redis/goredis/v9"
	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/redis"
)

func init() {
	peers := []peer{{"rueidislock", openRueidislock}, {"bsm/redislock", openRedislock}, {"redsync", openRedsync}}
	targets = append(targets,
		&target{name: "redis", server: servers.Redis, peers: peers, overClient: overRedisClient, floor: 2},
		&target{name: "redis-cluster", server: servers.RedisCluster, peers: peers, direct: true},
	)
}

// redisAddress reads the URL of a server from package servers.
func redisAddress(serverURL string) (addrs []string, password string, err error) {
	first, more, _ := strings.Cut(serverURL, ",")
	u, err := url.Parse(first)
	if err != nil {
		return nil, "", err
	}
	password, _ = u.User.Password()
	return append([]string{u.Host}, strings.FieldsFunc(more, func(r rune) bool { return r == ',' })...), password, nil
}

func overRedisClient(_ context.Context, serverURL string) (shedlock.Provider, io.Closer, error) {
	options, err := goredis.ParseURL(serverURL)
	if err != nil {
		return nil, nil, err
	}
	client := goredis.NewClient(options)
	provider, err := redis.New(client)
	return provider, client, err
}

// redisClient has a connection for each of 256 callers, and speaks RESP2, which
// spares go-redis a look for push messages.
func redisClient(ctx context.Context, serverURL string) (goredis.UniversalClient, error) {
	addrs, password, err := redisAddress(serverURL)
	if err != nil {
		return nil, err
	}
	client := goredis.NewUniversalClient(&goredis.UniversalOptions{Addrs: addrs, Password: password, PoolSize: 256, Protocol: 2})
	return client, client.Ping(ctx).Err()
}

type redislockPeer struct {
	goredis.UniversalClient
	locks *redislock.Client
}

func openRedislock(ctx context.Context, serverURL string) (locker, error) {
	client, err := redisClient(ctx, serverURL)
	return redislockPeer{client, redislock.New(client)}, err
}

func (p redislockPeer) tryLock(ctx context.Context, name string) (func(context.Context) error, error) {
	l, err := p.locks.Obtain(ctx, "redislock:"+name, lockTime, nil)
	if errors.Is(err, redislock.ErrNotObtained) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return l.Release, nil
}

// redsyncPeer has one pool, so a lock is one key.
type redsyncPeer struct {
	goredis.UniversalClient
	locks *redsync.Redsync
}

func openRedsync(ctx context.Context, serverURL string) (locker, error) {
	client, err := redisClient(ctx, serverURL)
	return redsyncPeer{client, redsync.New(redsyncpool.NewPool(client))}, err
}

func (p redsyncPeer) tryLock(ctx context.Context, name string) (func(context.Context) error, error) {
	m := p.locks.NewMutex("redsync:"+name, redsync.WithExpiry(lockTime))
	err := m.TryLockContext(ctx)
	if _, taken := errors.AsType[*redsync.ErrTaken](err); taken {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		_, err := m.UnlockContext(ctx)
		return err
	}, nil
}

// rueidislockPeer has one key a lock instead of three, and no client-side cache,
// whose tracking only helps callers that wait. Its client pipelines by itself.
type rueidislockPeer struct{ locks rueidislock.Locker }

func openRueidislock(_ context.Context, serverURL string) (locker, error) {
	addrs, password, err := redisAddress(serverURL)
	if err != nil {
		return nil, err
	}
	locks, err := rueidislock.NewLocker(rueidislock.LockerOption{
		ClientOption: rueidis.ClientOption{InitAddress: addrs, Password: password, DisableCache: true},
		KeyMajority:  1, KeyValidity: lockTime, TryNextAfter: 5 * time.Second,
	})
	return rueidislockPeer{locks}, err
}

func (p rueidislockPeer) tryLock(ctx context.Context, name string) (func(context.Context) error, error) {
	_, release, err := p.locks.TryWithContext(ctx, name)
	if errors.Is(err, rueidislock.ErrNotLocked) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return func(context.Context) error { release(); return nil }, nil
}

func (p rueidislockPeer) Close() error {
	p.locks.Close()
	return nil
}
