module github.com/shedlock-go/shedlock/gocron

go 1.27.0

require (
	github.com/go-co-op/gocron/v2 v2.23.2
	github.com/google/uuid v1.6.0
	github.com/jonboulle/clockwork v0.5.0
	github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000
)

require github.com/robfig/cron/v3 v3.0.1 // indirect

replace github.com/shedlock-go/shedlock => ..
