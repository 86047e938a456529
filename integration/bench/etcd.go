package main

import (
	"context"
	"errors"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"

	_ "github.com/shedlock-go/shedlock/etcd"
	"github.com/shedlock-go/shedlock/integration/servers"
)

func init() {
	targets = append(targets, &target{
		name: "etcd", server: servers.Etcd, floor: 2,
		peers: []peer{{"concurrency.Mutex", openEtcdMutex}},
	})
}

// etcdMutex is etcd's own lock at its best: one session, and so one lease, for
// all of a node's locks.
type etcdMutex struct{ session *concurrency.Session }

func openEtcdMutex(_ context.Context, url string) (locker, error) {
	client, err := clientv3.New(clientv3.Config{Endpoints: strings.Split(strings.TrimPrefix(url, "etcd://"), ","), Logger: zap.NewNop()})
	if err != nil {
		return nil, err
	}
	session, err := concurrency.NewSession(client, concurrency.WithTTL(int(lockTime.Seconds())))
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return etcdMutex{session}, nil
}

func (e etcdMutex) tryLock(ctx context.Context, name string) (func(context.Context) error, error) {
	m := concurrency.NewMutex(e.session, "peer/"+name)
	if err := m.TryLock(ctx); errors.Is(err, concurrency.ErrLocked) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return m.Unlock, nil
}

func (e etcdMutex) Close() error { return errors.Join(e.session.Close(), e.session.Client().Close()) }
