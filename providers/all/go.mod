module github.com/shedlock-go/shedlock/providers/all

go 1.26.0

require (
	github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/jdbc v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/redis v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/mongo v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/etcd v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/dynamodb v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/zookeeper v0.0.0-00010101000000-000000000000
)

replace github.com/shedlock-go/shedlock => ../..
replace github.com/shedlock-go/shedlock/jdbc => ../../jdbc
replace github.com/shedlock-go/shedlock/redis => ../../redis
replace github.com/shedlock-go/shedlock/mongo => ../../mongo
replace github.com/shedlock-go/shedlock/etcd => ../../etcd
replace github.com/shedlock-go/shedlock/dynamodb => ../../dynamodb
replace github.com/shedlock-go/shedlock/zookeeper => ../../zookeeper
