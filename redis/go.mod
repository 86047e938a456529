module github.com/shedlock-go/shedlock/redis

go 1.27.0

require (
	github.com/redis/go-redis/v9 v9.24.1
	github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	go.uber.org/atomic v1.12.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/shedlock-go/shedlock => ..
