module github.com/shedlock-go/shedlock/etcd

go 1.26.0

require (
	github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000
	go.etcd.io/etcd/client/v3 v3.7.4
	go.etcd.io/etcd/api/v3 v3.7.4
)

replace github.com/shedlock-go/shedlock => ..
