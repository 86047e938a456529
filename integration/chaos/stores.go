package main

import (
	"context"

	"github.com/shedlock-go/shedlock/integration/servers"
)

// A store is a server or topology to try.
type store struct {
	name   string
	server *servers.Store
	args   []string
	// query is added to the server's URL.
	query string
	// jobs is as many as the store serves with ease on two cores.
	jobs int
	// leader, for a topology, finds the member to kill.
	leader func(context.Context, *servers.Server) (*servers.Server, error)
	// direct is set if clients learn addresses from the servers, and so would
	// go around a proxy.
	direct bool
	// losesWrites is set if a crash can undo what the store has confirmed.
	losesWrites bool
}

func (s *store) String() string { return s.name }

var stores = []*store{
	{name: "sqlite", server: servers.SQLite, jobs: 96},
	{name: "mysql", server: servers.MySQL, jobs: 96},
	{name: "postgres", server: servers.Postgres, jobs: 96},
	{name: "redis", server: servers.Redis, jobs: 96, args: []string{"--appendonly", "yes", "--appendfsync", "always"}},
	{name: "redis-volatile", server: servers.Redis, jobs: 96, losesWrites: true},
	{name: "mongodb", server: servers.Mongo, jobs: 96},
	{name: "etcd", server: servers.Etcd, jobs: 96},
	{name: "zookeeper", server: servers.ZooKeeper, jobs: 96},
	{name: "dynamodb", server: servers.DynamoDB, jobs: 32},
}
