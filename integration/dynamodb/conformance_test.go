package dynamodb_test

import (
	"context"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

func (f *fixture) conform(endpoint string, key func(name string) attributes, params ...string) {
	providertest.Run(f.T.T, func(*testing.T) shedlock.Provider { return f.open(endpoint, params...) }, providertest.Options{
		Delete: func(ctx context.Context, name string) error {
			_, err := f.client.DeleteItem(ctx, &sdk.DeleteItemInput{TableName: &f.table, Key: key(name)})
			return err
		},
	})
}

func TestConformance(t *testing.T) {
	f := setUp(t)
	f.conform(f.endpoint, id)
}

// This run has refusals that carry the item, as DynamoDB's do.
func TestConformanceWithSortKey(t *testing.T) {
	f := setUp(t)
	f.conform(f.front().URL, func(name string) attributes {
		return attributes{"name": text(name), "order.by": text(name + "_SortKey")}
	}, "partition_key=name", "sort_key=order.by")
}
