package dynamodb

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/shedlock-go/shedlock"
)

// maxCreation is how long CreateTable waits if its context allows.
const maxCreation = 5 * time.Minute

// CreateTable creates the table, billed by request, unless it exists, and waits
// until it is active. Nodes may call it at the same time.
func (p *Provider) CreateTable(ctx context.Context) error {
	s := p.store
	input := &dynamodb.CreateTableInput{TableName: &s.table, BillingMode: types.BillingModePayPerRequest}
	addKey := func(name string, role types.KeyType) {
		input.KeySchema = append(input.KeySchema, types.KeySchemaElement{AttributeName: &name, KeyType: role})
		input.AttributeDefinitions = append(input.AttributeDefinitions, types.AttributeDefinition{AttributeName: &name, AttributeType: types.ScalarAttributeTypeS})
	}
	if addKey(s.partitionKey, types.KeyTypeHash); s.sortKey != "" {
		addKey(s.sortKey, types.KeyTypeRange)
	}
	_, err := s.client.CreateTable(ctx, input)
	if _, exists := errors.AsType[*types.ResourceInUseException](err); err != nil && !exists {
		return fmt.Errorf("create table %q: %w", s.table, err)
	}
	err = dynamodb.NewTableExistsWaiter(s.client, func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay, o.MaxDelay = 100*time.Millisecond, time.Second
	}).Wait(ctx, &dynamodb.DescribeTableInput{TableName: &s.table}, maxCreation)
	if err != nil {
		return fmt.Errorf("table %q was created but is not known to be active; try again: %w", s.table, err)
	}
	return nil
}

// Check implements [shedlock.Checker]. It reports on the table's keys, its
// replicas in other regions and its capacity.
func (p *Provider) Check(ctx context.Context) []shedlock.Finding {
	s := p.store
	out, err := s.client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &s.table})
	if err != nil || out.Table == nil {
		f := shedlock.Finding{
			Check: "table", Severity: shedlock.Warning, Detail: fmt.Sprint("not checked: ", err),
			Remedy: "Allow dynamodb:DescribeTable on the table.",
		}
		if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
			f.Severity, f.Detail, f.Remedy = shedlock.Danger, fmt.Sprintf("table %q does not exist", s.table), "Check the region, or open it with create=true."
		}
		return []shedlock.Finding{f}
	}
	return []shedlock.Finding{s.checkKeys(out.Table), checkReplicas(out.Table), checkCapacity(out.Table)}
}

func describeKeys(partitionKey, sortKey string) string {
	if sortKey == "" {
		return fmt.Sprintf("the string partition key %q and no sort key", partitionKey)
	}
	return fmt.Sprintf("the string partition key %q and sort key %q", partitionKey, sortKey)
}

func (s *store) checkKeys(table *types.TableDescription) shedlock.Finding {
	keys := map[types.KeyType]string{}
	for _, k := range table.KeySchema {
		keys[k.KeyType] = aws.ToString(k.AttributeName)
	}
	partitionKey, sortKey := keys[types.KeyTypeHash], keys[types.KeyTypeRange]
	f := shedlock.Finding{Check: "keys", Severity: shedlock.Healthy, Detail: "the table has " + describeKeys(partitionKey, sortKey)}
	if partitionKey != s.partitionKey || sortKey != s.sortKey {
		f.Severity, f.Remedy = shedlock.Danger, "Set partition_key and sort_key to these."
	}
	for _, a := range table.AttributeDefinitions {
		if name := aws.ToString(a.AttributeName); (name == partitionKey || name == sortKey) && a.AttributeType != types.ScalarAttributeTypeS {
			f.Severity, f.Detail, f.Remedy = shedlock.Danger, fmt.Sprintf("key %q is no string", name), "Use a table whose keys are strings."
		}
	}
	return f
}

func checkReplicas(table *types.TableDescription) shedlock.Finding {
	f := shedlock.Finding{Check: "replicas", Severity: shedlock.Healthy, Detail: "the table is in one region, or strongly consistent across regions"}
	if len(table.Replicas) > 0 && table.MultiRegionConsistency != types.MultiRegionConsistencyStrong {
		f.Severity, f.Detail = shedlock.Danger, "the table is global and eventually consistent, so each region grants the same lock"
		f.Remedy = "Use a table in one region, or one with multi-Region strong consistency."
	}
	return f
}

func checkCapacity(table *types.TableDescription) shedlock.Finding {
	f := shedlock.Finding{Check: "capacity", Severity: shedlock.Healthy, Detail: "the table is billed by request"}
	if t := table.ProvisionedThroughput; t != nil && aws.ToInt64(t.WriteCapacityUnits) > 0 {
		f.Severity, f.Detail = shedlock.Warning, fmt.Sprintf("the table takes %d writes a second; beyond that, claims and renewals fail", *t.WriteCapacityUnits)
		f.Remedy = "Bill it by request, or allow a write for each node and job that fire together."
	}
	return f
}
