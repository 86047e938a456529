package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net/url"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers/java"
	_ "github.com/shedlock-go/shedlock/zookeeper"
)

func init() {
	targets = append(targets, &target{
		name: "zookeeper", server: servers.ZooKeeper, floor: 2, jit: true,
		peers: []peer{{"ShedLock's calls", openZooKeeperJava}},
	})
}

const zooKeeperJavaBase = "/java"

// zooKeeperJava sends the calls of Java's ZookeeperCuratorLockProvider. Like
// Curator it pipelines all callers on one session. It makes them directly, with
// no time limit.
type zooKeeperJava struct{ conn *zk.Conn }

func openZooKeeperJava(_ context.Context, serverURL string) (locker, error) {
	u, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	conn, _, err := zk.Connect([]string{u.Host}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, err
	}
	if _, err := conn.Create(zooKeeperJavaBase, nil, 0, zk.WorldACL(zk.PermAll)); err != nil && !errors.Is(err, zk.ErrNodeExists) {
		conn.Close()
		return nil, err
	}
	return zooKeeperJava{conn}, nil
}

func (z zooKeeperJava) tryLock(_ context.Context, name string) (func(context.Context) error, error) {
	path := zooKeeperJavaBase + "/" + name
	until := func() []byte { return []byte(java.Time(time.Now().Add(lockTime))) }
	data, stat, err := z.conn.Get(path)
	if errors.Is(err, zk.ErrNoNode) {
		_, err = z.conn.Create(path, until(), 0, zk.WorldACL(zk.PermAll))
	} else if err == nil {
		if held, err := java.ParseTime(string(data)); err != nil || held.After(time.Now()) {
			return nil, err
		}
		_, err = z.conn.Set(path, until(), stat.Version)
	}
	if errors.Is(err, zk.ErrNodeExists) || errors.Is(err, zk.ErrBadVersion) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return func(context.Context) error {
		_, err := z.conn.Set(path, []byte(java.Time(time.Now())), -1)
		return err
	}, nil
}

func (z zooKeeperJava) Close() error {
	z.conn.Close()
	return nil
}
