module github.com/shedlock-go/shedlock/redis

go 1.26.0

require (
	github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000
	github.com/redis/go-redis/v9 v9.24.0
)

replace github.com/shedlock-go/shedlock => ..
