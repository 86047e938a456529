package dynamodb_test

import (
	"context"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

func (f *fixture) conform(key func(name string) attributes, params ...string) {
	open := func(t *testing.T, endpoint string) shedlock.Provider {
		client := *f
		client.T.T = t
		return client.open(endpoint, params...)
	}
	service := f.front()
	providertest.Run(f.T.T, func(t *testing.T) shedlock.Provider { return open(t, service.URL) }, providertest.Options{
		Strict: true,
		OpenThroughLink: func(t *testing.T) (shedlock.Provider, providertest.Link) {
			link := proxy.New(t, service.Listener.Addr().String())
			return open(t, link.URL(service.URL)), link
		},
		StallWrites: func(context.Context, string) (func(), error) {
			resumed := make(chan struct{})
			service.handle(func(c call) *reply {
				if c.operation == "UpdateItem" {
					<-resumed
				}
				return service.pass(c)
			})
			return func() { close(resumed) }, nil
		},
		Delete: func(ctx context.Context, name string) error {
			_, err := f.client.DeleteItem(ctx, &sdk.DeleteItemInput{TableName: &f.table, Key: key(name)})
			return err
		},
	})
}

func TestConformance(t *testing.T) {
	f := setUp(t)
	f.conform(id)
}

func TestConformanceWithSortKey(t *testing.T) {
	f := setUp(t)
	f.conform(func(name string) attributes {
		return attributes{"name": text(name), "order.by": text(name + "_SortKey")}
	}, "partition_key=name", "sort_key=order.by")
}
