package etcd_test

import (
	"context"
	"log"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/etcd"
)

func ExampleNew() {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{"etcd1:2379", "etcd2:2379", "etcd3:2379"}})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	provider, err := etcd.New(client, etcd.WithEnv("production"))
	if err != nil {
		log.Print(err)
		return
	}
	defer provider.Close()

	config := shedlock.Config{Name: "report", AtMostFor: 20 * time.Minute}
	ran, err := shedlock.New(provider).Run(context.Background(), config, func(context.Context) error {
		log.Print("writing the report")
		return nil
	})
	log.Print(ran, err)
}
