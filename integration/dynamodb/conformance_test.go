package dynamodb_test

import (
	"context"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

// conform runs the suite. Its nodes go through service, unless that is nil.
func (f *fixture) conform(service *front, key func(name string) attributes, params ...string) {
	open := func(t *testing.T, endpoint string) shedlock.Provider {
		client := *f
		client.T.T = t
		return client.open(endpoint, params...)
	}
	options := providertest.Options{
		Strict: true,
		OpenThroughLink: func(t *testing.T) (shedlock.Provider, providertest.Link) {
			link := proxy.New(t, strings.TrimPrefix(f.endpoint, "http://"))
			return open(t, link.URL(f.endpoint)), link
		},
		Delete: func(ctx context.Context, name string) error {
			_, err := f.client.DeleteItem(ctx, &sdk.DeleteItemInput{TableName: &f.table, Key: key(name)})
			return err
		},
	}
	endpoint := f.endpoint
	if service != nil {
		endpoint, options.StallWrites = service.URL, service.stallWrites
	}
	providertest.Run(f.T.T, func(t *testing.T) shedlock.Provider { return open(t, endpoint) }, options)
}

func (fr *front) stallWrites(context.Context, string) (resume func(), _ error) {
	resumed := make(chan struct{})
	fr.handle(func(c call) *reply {
		if c.operation == "UpdateItem" {
			<-resumed
		}
		return fr.pass(c)
	})
	return func() { close(resumed) }, nil
}

func TestConformance(t *testing.T) {
	setUp(t).conform(nil, id)
}

func TestConformanceWithSortKey(t *testing.T) {
	f := setUp(t)
	f.conform(f.front(), func(name string) attributes {
		return attributes{"name": text(name), "order.by": text(name + "_SortKey")}
	}, "partition_key=name", "sort_key=order.by")
}
