package main

import (
	"cmp"
	"context"
	"net"
	"strings"

	goredis "github.com/redis/go-redis/v9"
	mongodriver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/mongo"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/redis"
)

// routes has the address of a node's proxy for that of each server.
type routes map[string]string

// open connects through the proxies. Clients that learn addresses from their
// servers would go around one that is only in the URL, so they get a dialer.
// That also tries the providers over a client with its default settings.
func (r routes) open(ctx context.Context, url string) (providers.Store, error) {
	switch {
	case strings.HasPrefix(url, "redis+sentinel:"):
		_, rest, _ := strings.Cut(url, "@")
		hosts, _, _ := strings.Cut(rest, "/")
		client := goredis.NewFailoverClient(&goredis.FailoverOptions{
			MasterName: servers.Database, SentinelAddrs: strings.Split(hosts, ","),
			Password: servers.Password, SentinelPassword: servers.Password, Dialer: r.DialContext,
		})
		p, err := redis.New(client)
		return redisStore{p, client}, err
	case strings.Contains(url, "replicaSet="):
		client, err := mongodriver.Connect(options.Client().ApplyURI(url).SetDialer(r))
		if err != nil {
			return nil, err
		}
		return mongoStore{mongo.New(client.Database(servers.Database)), client}, nil
	}
	for server, proxy := range r {
		url = strings.ReplaceAll(url, server, proxy)
	}
	return providers.Open(ctx, url)
}

func (r routes) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, cmp.Or(r[addr], addr))
}

type redisStore struct {
	*redis.Provider
	client *goredis.Client
}

func (s redisStore) Close() error { return s.client.Close() }

type mongoStore struct {
	*mongo.Provider
	client *mongodriver.Client
}

func (s mongoStore) Close() error { return s.client.Disconnect(context.Background()) }
