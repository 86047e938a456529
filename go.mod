module github.com/shedlock-go/shedlock

go 1.27.0

require github.com/netresearch/go-cron v0.19.0
