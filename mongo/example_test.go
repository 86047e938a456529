package mongo_test

import (
	"context"
	"log"
	"os"
	"time"

	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/mongo"
)

func ExampleNew() {
	ctx := context.Background()
	client, err := driver.Connect(options.Client().ApplyURI(os.Getenv("MONGODB_URI")))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Disconnect(ctx) //nolint:errcheck // The program is ending.

	exec := shedlock.New(mongo.New(client.Database("app")))
	ran, err := exec.Run(ctx, shedlock.Config{Name: "report", AtMostFor: 20 * time.Minute}, func(context.Context) error {
		log.Print("this node writes the report")
		return nil
	})
	log.Print(ran, err)
}
