module github.com/shedlock-go/shedlock/otel

go 1.26.0

require (
	github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000
	go.opentelemetry.io/otel v1.48.0
	go.opentelemetry.io/otel/sdk/metric v1.48.0
	go.opentelemetry.io/otel/sdk v1.48.0
)

replace github.com/shedlock-go/shedlock => ..
