module github.com/shedlock-go/shedlock/jdbc

go 1.26.0

require (
	github.com/shedlock-go/shedlock v0.0.0-00010101000000-000000000000
	github.com/go-sql-driver/mysql v1.11.0
	github.com/jackc/pgx/v5 v5.13.0
	modernc.org/sqlite v1.63.0
)

replace github.com/shedlock-go/shedlock => ..
