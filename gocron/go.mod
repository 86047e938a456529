module github.com/shedlock-go/shedlock/gocron

go 1.26.0

require (
	github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000
	github.com/go-co-op/gocron/v2 v2.23.2
)

replace github.com/shedlock-go/shedlock => ..
