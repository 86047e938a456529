module github.com/shedlock-go/shedlock/hazelcast

go 1.27.0

require github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000

replace github.com/shedlock-go/shedlock => ..
