package dynamodb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/storeclock"
)

const pageSize = 1000

// A store is a cas.Store, cas.Deleter and cas.RunStore over one table.
type store struct {
	client                       *dynamodb.Client
	table, partitionKey, sortKey string
	storeclock.Clock
}

// Traits allows for the holder and the next taker, who each know the service's
// time only to a second and a round trip.
func (*store) Traits() shedlock.Traits { return shedlock.Traits{Slack: 3 * time.Second} }

func (s *store) Get(ctx context.Context, name string) (item, error) {
	key, err := s.key(name)
	if err != nil {
		return item{}, err
	}
	found, err := s.getItem(ctx, key)
	if err != nil {
		return item{}, err
	}
	return s.decode(name, found)
}

func (s *store) Create(ctx context.Context, name string, e rules.Entry) (item, error) {
	return s.Swap(ctx, name, e, &version{guards: guardsOf(nil)})
}

func (s *store) Swap(ctx context.Context, name string, e rules.Entry, old *version) (item, error) {
	key, err := s.key(name)
	if err != nil {
		return item{}, err
	}
	next := encode(e, old)
	if err := s.updateItem(ctx, key, next, old.guards); err != nil {
		return item{}, err
	}
	maps.DeleteFunc(next, func(_ string, v value) bool { return v == nil })
	return s.decode(name, next)
}

func (s *store) Delete(ctx context.Context, name string, old *version) error {
	key, err := s.key(name)
	if err != nil {
		return err
	}
	return s.deleteItem(ctx, key, old.guards)
}

// List scans the whole table whatever the prefix. It skips run records and
// other applications' items, which have no lockUntil or another sort key. A corrupt
// lock is an error after all others were listed.
func (s *store) List(ctx context.Context, prefix string, page func([]item) error) error {
	input := &dynamodb.ScanInput{
		TableName: &s.table, ConsistentRead: new(true), Limit: new(int32(pageSize)), FilterExpression: new("attribute_exists(lockUntil)"),
	}
	if prefix != "" {
		*input.FilterExpression += " AND begins_with(#key,:prefix)"
		input.ExpressionAttributeNames = map[string]string{"#key": s.partitionKey}
		input.ExpressionAttributeValues = attributes{":prefix": text(prefix)}
	}
	var corrupt error
	for pages := dynamodb.NewScanPaginator(s.client, input); pages.HasMorePages(); {
		out, err := pages.NextPage(ctx, s.newCall().attach)
		if err != nil {
			return s.describe(err)
		}
		items := make([]item, 0, len(out.Items))
		for _, found := range out.Items {
			keys := reader{found: found}
			name := keys.text(s.partitionKey)
			if s.sortKey != "" && keys.text(s.sortKey) != name+sortSuffix {
				continue
			}
			it, err := s.decode(name, found)
			if corrupt = cmp.Or(corrupt, err); err == nil {
				items = append(items, it)
			}
		}
		if err := page(items); err != nil {
			return err
		}
	}
	return corrupt
}

// runKey returns the key of a run record's item. No lock's name has a tab.
func (s *store) runKey(name string) attributes {
	key := attributes{s.partitionKey: text(name + "\truns")}
	if s.sortKey != "" {
		key[s.sortKey] = text("runs")
	}
	return key
}

func (s *store) GetRun(ctx context.Context, name string) (data string, version int64, err error) {
	found, err := s.getItem(ctx, s.runKey(name))
	if err != nil {
		return "", 0, unsupportedIfDenied(err)
	}
	r := reader{found: found}
	if data, version = r.text("runs"), r.positive("runsVersion"); r.err != nil {
		return "", 0, fmt.Errorf("the run record of %q in table %q is damaged: %w; delete its item", name, s.table, r.err)
	}
	return data, version, nil
}

func (s *store) SwapRun(ctx context.Context, r shedlock.RunRecord) error {
	guards := attributes{"runsVersion": nil}
	if r.Version != 0 {
		guards["runsVersion"] = number(r.Version)
	}
	if r.Data == "" {
		return s.deleteItem(ctx, s.runKey(r.Name), guards)
	}
	return unsupportedIfDenied(s.updateItem(ctx, s.runKey(r.Name), attributes{"runs": text(r.Data), "runsVersion": newVersion()}, guards))
}

// unsupportedIfDenied is for a policy that allows only the keys of the locks.
func unsupportedIfDenied(err error) error {
	if errorCode(err) == "AccessDeniedException" {
		return fmt.Errorf("%w: allow GetItem and UpdateItem on the items whose keys end in a tab and \"runs\": %w", errors.ErrUnsupported, err)
	}
	return err
}
