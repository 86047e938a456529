package hazelcast_test

import (
	"context"
	"log"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/hazelcast"
)

func ExampleNew() {
	provider, err := hazelcast.New(hazelcast.Config{Addrs: []string{"hz1:5701", "hz2:5701", "hz3:5701"}, Cluster: "billing"})
	if err != nil {
		log.Fatal(err)
	}
	defer provider.Close()
	ran, err := shedlock.New(provider).Run(context.Background(), shedlock.Config{Name: "invoices"}, func(context.Context) error {
		log.Print("this node sends the invoices")
		return nil
	})
	log.Print(ran, err)
}
