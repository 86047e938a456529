package zookeeper_test

import (
	"context"
	"log"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/zookeeper"
)

func ExampleNew() {
	conn, _, err := zk.Connect([]string{"zk1:2181", "zk2:2181", "zk3:2181"}, 10*time.Second)
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	provider, err := zookeeper.New(conn, zookeeper.WithPath("/billing/locks"))
	if err != nil {
		log.Fatal(err)
	}
	ran, err := shedlock.New(provider).Run(context.Background(), shedlock.Config{Name: "report"}, func(context.Context) error {
		log.Print("this node makes the report")
		return nil
	})
	log.Print(ran, err)
}
