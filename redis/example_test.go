package redis_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/redis"
)

func ExampleNew() {
	client := goredis.NewClient(&goredis.Options{Addr: os.Getenv("REDIS_ADDR")})
	defer client.Close()
	provider, err := redis.New(client, redis.WithEnv("billing"))
	if err != nil {
		log.Fatal(err)
	}

	config := shedlock.Config{Name: "report", AtMostFor: 20 * time.Minute}
	ran, err := shedlock.New(provider).Run(context.Background(), config, func(context.Context) error {
		fmt.Println("this node holds job-lock:billing:report")
		return nil
	})
	fmt.Println(ran, err)
}
