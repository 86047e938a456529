package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	goredis "github.com/redis/go-redis/v9"
	"go.mongodb.org/mongo-driver/v2/bson"
	mongodriver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shedlock-go/shedlock/integration/servers"
)

// A stallFunc calls during while the server serves reads and keeps writes
// waiting, as it does for a backup.
type stallFunc func(ctx context.Context, s *servers.Server, during func()) error

func (t *trial) stallWrites(ctx context.Context, _ *rand.Rand) error {
	return t.store.stall(ctx, t.server, func() { t.outlastSenders(ctx) })
}

// stallMySQL locks all tables, as a plain mysqldump does.
func stallMySQL(ctx context.Context, s *servers.Server, during func()) error {
	return stallSQL(ctx, "mysql", fmt.Sprintf("%s:%s@tcp(%s)/%s", servers.User, servers.Password, s.Addr, servers.Database), during,
		"SELECT CONCAT('LOCK TABLES ', GROUP_CONCAT(table_name, ' READ')) FROM information_schema.tables WHERE table_schema = DATABASE()")
}

func stallPostgres(ctx context.Context, s *servers.Server, during func()) error {
	return stallSQL(ctx, "pgx", s.URL, during,
		"SELECT 'BEGIN; LOCK ' || string_agg(tablename, ', ') || ' IN SHARE MODE' FROM pg_tables WHERE schemaname = 'public'")
}

func stallSQLite(ctx context.Context, s *servers.Server, during func()) error {
	return stallSQL(ctx, "sqlite", strings.TrimPrefix(s.URL, "sqlite:")+"?_pragma=busy_timeout(60000)", during, "SELECT 'BEGIN IMMEDIATE'")
}

// stallSQL runs the statement that query returns. Its locks end with the connection.
func stallSQL(ctx context.Context, driver, source string, during func(), query string) error {
	db, err := sql.Open(driver, source)
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	var statement string
	if err := conn.QueryRowContext(ctx, query).Scan(&statement); err != nil {
		return err
	}
	if _, err := conn.ExecContext(ctx, statement); err != nil {
		return err
	}
	during()
	return nil
}

func stallRedis(ctx context.Context, s *servers.Server, during func()) error {
	client := goredis.NewClient(&goredis.Options{Addr: s.Addr})
	defer client.Close()
	if err := client.Do(ctx, "CLIENT", "PAUSE", 60_000, "WRITE").Err(); err != nil {
		return err
	}
	during()
	return client.ClientUnpause(ctx).Err()
}

func stallMongo(ctx context.Context, s *servers.Server, during func()) (err error) {
	client, err := mongodriver.Connect(options.Client().ApplyURI(s.URL))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Disconnect(ctx)) }()
	admin := client.Database("admin")
	if err := admin.RunCommand(ctx, bson.D{{Key: "fsync", Value: 1}, {Key: "lock", Value: true}}).Err(); err != nil {
		return err
	}
	during()
	return admin.RunCommand(ctx, bson.M{"fsyncUnlock": 1}).Err()
}
