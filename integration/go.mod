module github.com/shedlock-go/shedlock/integration

go 1.26.0

require (
	github.com/Shopify/toxiproxy/v2 v2.11.0
	github.com/anishathalye/porcupine v1.3.1
	github.com/go-redsync/redsync/v4 v4.18.1
	github.com/moby/moby/api v1.56.1
	github.com/redis/rueidis v1.0.80
	github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/dynamodb v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/etcd v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/jdbc v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/mongo v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/providers/all v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/redis v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/zookeeper v0.0.0-00010101000000-000000000000
	github.com/testcontainers/testcontainers-go v0.45.0
	go.etcd.io/etcd/server/v3 v3.7.4
	go.uber.org/goleak v1.3.0
)

replace github.com/shedlock-go/shedlock => ..

replace github.com/shedlock-go/shedlock/jdbc => ../jdbc

replace github.com/shedlock-go/shedlock/redis => ../redis

replace github.com/shedlock-go/shedlock/mongo => ../mongo

replace github.com/shedlock-go/shedlock/etcd => ../etcd

replace github.com/shedlock-go/shedlock/dynamodb => ../dynamodb

replace github.com/shedlock-go/shedlock/zookeeper => ../zookeeper

replace github.com/shedlock-go/shedlock/providers/all => ../providers/all

tool (
	github.com/shedlock-go/shedlock/integration/servers/container
	go.etcd.io/etcd/server/v3
)
