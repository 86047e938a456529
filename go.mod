module github.com/shedlock-go/shedlock

go 1.26.0

require github.com/netresearch/go-cron v0.15.1
