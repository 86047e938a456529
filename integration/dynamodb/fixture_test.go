// Package dynamodb_test tests the DynamoDB provider on an emulator. Starting
// that replaces the process's AWS credentials with dummies.
package dynamodb_test

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/dynamodb"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

const long = calls.Long

type attributes = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

// A fixture is a table of its own on the emulator.
type fixture struct {
	calls.T
	endpoint, table string
	// client plays Java and the operator.
	client *sdk.Client
}

func setUp(t *testing.T) *fixture {
	t.Parallel()
	endpoint := "http://" + servers.Shared(t, servers.DynamoDB).Addr
	return &fixture{calls.T{T: t}, endpoint, "Locks-" + rand.Text(), newClient(endpoint)}
}

func newClient(endpoint string) *sdk.Client {
	return sdk.New(sdk.Options{
		Region: "us-east-1", BaseEndpoint: &endpoint,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy"}, nil
		}),
	})
}

func (f *fixture) url(endpoint string) string {
	return "dynamodb://" + f.table + "?region=us-east-1&endpoint=" + endpoint
}

// open opens the table, which it creates, through an endpoint.
func (f *fixture) open(endpoint string, params ...string) *dynamodb.Provider {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	store, err := providers.Open(ctx, strings.Join(append([]string{f.url(endpoint), "create=true"}, params...), "&"))
	f.OK(err)
	f.Cleanup(func() { store.Close() })
	return store.(*dynamodb.Provider)
}

func (f *fixture) put(item attributes) {
	f.Helper()
	_, err := f.client.PutItem(f.Context(), &sdk.PutItemInput{TableName: &f.table, Item: item})
	f.OK(err)
}

func (f *fixture) get(key attributes) attributes {
	f.Helper()
	out, err := f.client.GetItem(f.Context(), &sdk.GetItemInput{TableName: &f.table, Key: key, ConsistentRead: new(true)})
	f.OK(err)
	return out.Item
}

func id(name string) attributes { return attributes{"_id": text(name)} }

// list returns what a listing yields before its error, if any.
func (f *fixture) list(p shedlock.Provider, prefix string) (map[string]shedlock.Record, error) {
	found := map[string]shedlock.Record{}
	for r, err := range shedlock.New(p, shedlock.WithStoreTimeout(time.Minute)).List(f.Context(), prefix) {
		if err != nil {
			return found, err
		}
		found[r.Name] = r
	}
	return found, nil
}
