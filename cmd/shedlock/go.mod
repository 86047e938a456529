module github.com/shedlock-go/shedlock/cmd/shedlock

go 1.26.0

require (
	github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/jdbc v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/redis v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/mongo v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/etcd v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/dynamodb v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/zookeeper v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/providers/all v0.0.0-00010101000000-000000000000
	github.com/shedlock-go/shedlock/otel v0.0.0-00010101000000-000000000000
	github.com/spf13/cobra v1.10.2
	go.yaml.in/yaml/v3 v3.0.6
	github.com/rogpeppe/go-internal v1.16.0
	golang.org/x/sys v0.50.0
	go.opentelemetry.io/otel/exporters/prometheus v0.70.0
)
