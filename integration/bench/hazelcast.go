package main

import (
	"context"
	"net/url"

	_ "github.com/shedlock-go/shedlock/hazelcast"
	"github.com/shedlock-go/shedlock/hazelcast/hazelcasttest"
	"github.com/shedlock-go/shedlock/integration/servers"
)

func init() {
	targets = append(targets, &target{
		name: "hazelcast", server: servers.Hazelcast, jit: true,
		peers: []peer{{"ShedLock's calls", openHazelcastJava}},
	})
}

// hazelcastJava sends the calls of Java's HazelcastLockProvider. Like Java's client
// it pipelines all callers on one connection.
type hazelcastJava struct{ *hazelcasttest.JavaNode }

func openHazelcastJava(ctx context.Context, serverURL string) (locker, error) {
	u, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	node, err := hazelcasttest.Dial(ctx, u.Host, "java")
	if err != nil {
		return nil, err
	}
	return hazelcastJava{node}, nil
}

func (h hazelcastJava) tryLock(ctx context.Context, name string) (func(context.Context) error, error) {
	if locked, err := h.Lock(ctx, name, lockTime); !locked {
		return nil, err
	}
	return func(ctx context.Context) error { return h.Unlock(ctx, name) }, nil
}
