// Package all registers every store with providers.Open:
//
//	import _ "github.com/shedlock-go/shedlock/providers/all"
//
// It links every store's client. A program that knows its store imports that
// store's package instead.
package all

import (
	_ "github.com/shedlock-go/shedlock/dynamodb"
	_ "github.com/shedlock-go/shedlock/etcd"
	_ "github.com/shedlock-go/shedlock/hazelcast"
	_ "github.com/shedlock-go/shedlock/jdbc/mysql"
	_ "github.com/shedlock-go/shedlock/jdbc/postgres"
	_ "github.com/shedlock-go/shedlock/jdbc/sqlite"
	_ "github.com/shedlock-go/shedlock/kubernetes"
	_ "github.com/shedlock-go/shedlock/mongo"
	_ "github.com/shedlock-go/shedlock/nats"
	_ "github.com/shedlock-go/shedlock/redis"
	_ "github.com/shedlock-go/shedlock/zookeeper"
)
