package nats_test

import (
	"context"
	"log"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/nats"
)

func ExampleNew() {
	conn, err := natsgo.Connect("nats1,nats2,nats3", natsgo.MaxReconnects(-1), natsgo.ReconnectWait(250*time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		log.Fatal(err)
	}
	provider, err := nats.New(js, nats.WithBucket("billing-locks"))
	if err != nil {
		log.Fatal(err)
	}
	defer provider.Close()

	exec := shedlock.New(provider)
	ran, err := exec.Run(context.Background(), shedlock.Config{Name: "invoices"}, func(context.Context) error {
		log.Print("this node sends the invoices")
		return nil
	})
	log.Print(ran, err)
}
