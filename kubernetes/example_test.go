package kubernetes_test

import (
	"context"
	"log"

	"k8s.io/client-go/rest"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/kubernetes"
)

func ExampleNew() {
	config, err := rest.InClusterConfig()
	if err != nil {
		log.Fatal(err)
	}
	provider, err := kubernetes.New(config, "billing")
	if err != nil {
		log.Fatal(err)
	}
	defer provider.Close()
	ran, err := shedlock.New(provider).Run(context.Background(), shedlock.Config{Name: "report"}, func(context.Context) error {
		log.Print("this pod makes the report")
		return nil
	})
	log.Print(ran, err)
}
