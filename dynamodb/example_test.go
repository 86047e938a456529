package dynamodb_test

import (
	"context"
	"log"

	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/dynamodb"
)

func ExampleNew() {
	ctx := context.Background()
	cfg, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		log.Fatal(err)
	}
	provider, err := dynamodb.New(sdk.NewFromConfig(cfg), "Shedlock")
	if err != nil {
		log.Fatal(err)
	}
	if err := provider.CreateTable(ctx); err != nil {
		log.Fatal(err)
	}
	ran, err := shedlock.New(provider).Run(ctx, shedlock.Config{Name: "report"}, func(context.Context) error {
		log.Print("this node makes the report")
		return nil
	})
	log.Print(ran, err)
}
