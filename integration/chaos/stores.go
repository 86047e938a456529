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
	// losesWrites is set if a crash can undo what the store has confirmed.
	losesWrites bool
	// stall, if the server has a way, keeps writes waiting while it serves reads.
	stall stallFunc
	// heedsDeadline is set if the store refuses a claim that comes after its deadline.
	heedsDeadline bool
	// slowToAccept is set for a server that never catches up once nodes time out
	// and connect anew. Only its one-shot processes are impatient.
	slowToAccept bool
}

func (s *store) String() string { return s.name }

var durableRedis = []string{"--appendonly", "yes", "--appendfsync", "always"}

var stores = []*store{
	{name: "sqlite", server: servers.SQLite, jobs: 144, stall: stallSQLite, heedsDeadline: true},
	{name: "mysql", server: servers.MySQL, jobs: 144, stall: stallMySQL, heedsDeadline: true},
	{name: "job-locks", server: servers.MySQL, jobs: 112, query: "?layout=job_locks", stall: stallMySQL},
	{name: "postgres", server: servers.Postgres, jobs: 80, stall: stallPostgres, heedsDeadline: true},
	{name: "redis", server: servers.Redis, jobs: 80, args: durableRedis, stall: stallRedis, heedsDeadline: true},
	{name: "redis-volatile", server: servers.Redis, jobs: 64, losesWrites: true, stall: stallRedis, heedsDeadline: true},
	{name: "redis-sentinel", server: servers.RedisSentinel, jobs: 64, args: durableRedis, leader: servers.RedisPrimary, heedsDeadline: true},
	{name: "mongodb", server: servers.Mongo, jobs: 80, stall: stallMongo, heedsDeadline: true},
	{name: "mongodb-replicas", server: servers.MongoReplicaSet, jobs: 48, leader: servers.MongoPrimary, heedsDeadline: true},
	{name: "etcd", server: servers.Etcd, jobs: 144},
	{name: "etcd-cluster", server: servers.EtcdCluster, jobs: 64, leader: servers.EtcdLeader},
	{name: "zookeeper", server: servers.ZooKeeper, jobs: 80},
	{name: "zookeeper-ensemble", server: servers.ZooKeeperEnsemble, jobs: 48, leader: servers.ZooKeeperLeader},
	{name: "hazelcast", server: servers.Hazelcast, jobs: 48, losesWrites: true},
	{name: "hazelcast-cluster", server: servers.HazelcastCluster, jobs: 48, leader: servers.HazelcastSpare},
	{name: "kubernetes", server: servers.KubernetesTLS, jobs: 24},
	{name: "nats", server: servers.NATS, jobs: 80},
	{name: "nats-volatile", server: servers.NATSVolatile, jobs: 64, losesWrites: true},
	{name: "nats-cluster", server: servers.NATSCluster, jobs: 48, leader: servers.NATSLeader},
	{name: "dynamodb", server: servers.DynamoDB, jobs: 16, slowToAccept: true},
}
