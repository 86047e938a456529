module github.com/shedlock-go/shedlock/mongo

go 1.26.0

require (
	github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000
	go.mongodb.org/mongo-driver/v2 v2.10.1
)

replace github.com/shedlock-go/shedlock => ..
