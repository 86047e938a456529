module github.com/shedlock-go/shedlock/nats

go 1.27.0

require (
	github.com/nats-io/nats.go v1.56.0
	github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000
)

require (
	github.com/klauspost/compress v1.21.0 // indirect
	github.com/nats-io/nkeys v0.5.1 // indirect
	github.com/nats-io/nuid v1.0.1 // indirect
	golang.org/x/crypto v0.61.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/shedlock-go/shedlock => ..
