package main

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/shedlock-go/shedlock/dynamodb"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers/java"
)

func init() {
	targets = append(targets, &target{
		name: "dynamodb", server: servers.DynamoDB, slow: true, jit: true,
		peers: []peer{{"ShedLock's calls", openDynamoJava}},
	})
}

// dynamoJava sends the calls of Java's DynamoDBLockProvider, and keeps a
// connection for each of 256 callers.
type dynamoJava struct {
	client    *sdk.Client
	transport *http.Transport
	table     string
}

func openDynamoJava(ctx context.Context, serverURL string) (locker, error) {
	u, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(u.Query().Get("region")), config.WithBaseEndpoint(u.Query().Get("endpoint")))
	if err != nil {
		return nil, err
	}
	d := &dynamoJava{transport: &http.Transport{MaxIdleConnsPerHost: 256}, table: u.Host + "-java"}
	d.client = sdk.NewFromConfig(cfg, func(o *sdk.Options) { o.HTTPClient = &http.Client{Transport: d.transport} })
	maker, err := dynamodb.New(d.client, d.table)
	if err != nil {
		return nil, err
	}
	return d, maker.CreateTable(ctx)
}

func (d *dynamoJava) tryLock(ctx context.Context, name string) (func(context.Context) error, error) {
	type values = map[string]types.AttributeValue
	text := func(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }
	key, now := values{"_id": text(name)}, time.Now()
	_, err := d.client.UpdateItem(ctx, &sdk.UpdateItemInput{
		TableName: &d.table, Key: key, ReturnValues: types.ReturnValueUpdatedNew,
		UpdateExpression:    new("set lockUntil = :lockUntil, lockedAt = :lockedAt, lockedBy = :lockedBy"),
		ConditionExpression: new("lockUntil <= :lockedAt or attribute_not_exists(lockUntil)"),
		ExpressionAttributeValues: values{
			":lockUntil": text(java.Time(now.Add(lockTime))), ":lockedAt": text(java.Time(now)), ":lockedBy": text("host"),
		},
	})
	if _, held := errors.AsType[*types.ConditionalCheckFailedException](err); held {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		_, err := d.client.UpdateItem(ctx, &sdk.UpdateItemInput{
			TableName: &d.table, Key: key, ReturnValues: types.ReturnValueUpdatedNew,
			UpdateExpression:          new("set lockUntil = :lockUntil"),
			ExpressionAttributeValues: values{":lockUntil": text(java.Time(time.Now()))},
		})
		return err
	}, nil
}

func (d *dynamoJava) Close() error {
	d.transport.CloseIdleConnections()
	return nil
}
