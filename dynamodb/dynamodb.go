// Package dynamodb keeps locks in an Amazon DynamoDB table, in the items that
// Java's ShedLock uses. Importing it registers the URL scheme:
//
//	dynamodb://TABLE?region=eu-west-1
//
// A condition in DynamoDB cannot ask for the time, so the provider follows the
// service's clock by the Date header of its replies, and never uses the node's.
// That header counts whole seconds, and all doubt goes to the holder: a lock
// ends up to three seconds late, and not early.
package dynamodb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"

	"github.com/shedlock-go/shedlock"
)

// Provider is a [shedlock.Provider] over one DynamoDB table. It is also a
// [shedlock.Lister], [shedlock.Unlocker] and [shedlock.Checker].
type Provider struct {
	client                       *dynamodb.Client
	table, partitionKey, sortKey string
	// transport is nil if the client is the caller's.
	transport *http.Transport

	clock clock
	// busy has the locks that were held when last asked for. They are read before
	// they are written, as a refused write costs several times as much as a read.
	busy guess
	// taken has the locks that were granted here, whose items therefore exist.
	taken guess
}

// An Option changes a default of [New].
type Option func(*Provider)

// WithPartitionKey names the table's partition key, a string that holds the
// lock's name. The default, as in Java, is "_id".
func WithPartitionKey(attribute string) Option {
	return func(p *Provider) { p.partitionKey = attribute }
}

// WithSortKey names the table's sort key, a string that holds the lock's name
// followed by "_SortKey", as in Java. By default the table has none.
func WithSortKey(attribute string) Option { return func(p *Provider) { p.sortKey = attribute } }

// New returns a provider that uses client and the table of that name or ARN.
// It makes no call; see [Provider.CreateTable]. An error wraps [shedlock.ErrConfig].
func New(client *dynamodb.Client, table string, options ...Option) (*Provider, error) {
	if client == nil {
		return nil, fmt.Errorf("%w: the DynamoDB client is nil", shedlock.ErrConfig)
	}
	p, err := configure(table, options)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", shedlock.ErrConfig, err)
	}
	p.client = client
	return p, nil
}

func configure(table string, options []Option) (*Provider, error) {
	p := &Provider{table: table, partitionKey: "_id"}
	for _, option := range options {
		option(p)
	}
	switch {
	case table == "":
		return nil, errors.New("the table's name is empty")
	case p.partitionKey == "":
		return nil, errors.New("the partition key's name is empty")
	case p.partitionKey == p.sortKey:
		return nil, fmt.Errorf("%q cannot be both the partition key and the sort key", p.sortKey)
	}
	return p, nil
}

// Traits implements [shedlock.Provider]. The holder and the next taker each
// know the service's time only to a second and a round trip.
func (*Provider) Traits() shedlock.Traits { return shedlock.Traits{Slack: 3 * time.Second} }

// Close closes the client's connections if it was opened from a URL.
func (p *Provider) Close() error {
	if p.transport != nil {
		p.transport.CloseIdleConnections()
	}
	return nil
}

// An exchange is the HTTP client of one call. It shows each reply to the clock.
type exchange struct {
	client dynamodb.HTTPClient
	clock  *clock
	// attempts counts the requests, as the SDK retries by itself.
	attempts int
}

func (p *Provider) exchange() *exchange { return &exchange{clock: &p.clock} }

// attach is an option for the SDK's call.
func (x *exchange) attach(o *dynamodb.Options) { x.client, o.HTTPClient = o.HTTPClient, x }

func (x *exchange) Do(request *http.Request) (*http.Response, error) {
	x.attempts++
	// Unless net/http sees that the body is in memory, it sends the headers in a
	// packet of their own.
	if request.Body != nil {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	sent := time.Now()
	reply, err := x.client.Do(request)
	// Other replies may come from a proxy, by its own clock.
	if err == nil && (reply.StatusCode == http.StatusOK || reply.StatusCode == http.StatusBadRequest) {
		if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
			x.clock.observe(date, sent, time.Now())
		}
	}
	return reply, err
}

// An update is one conditional write.
type update struct {
	set, when string
	values    attributes
	returning types.ReturnValue
}

// An outcome is what came of an [update].
type outcome struct {
	written bool
	// attributes are those asked for or, if the condition failed, the item that
	// failed it. Emulators leave that out.
	attributes attributes
	// retried says that an earlier attempt may have been written.
	retried bool
}

func (p *Provider) update(ctx context.Context, name string, u update) (outcome, error) {
	key, err := p.key(name)
	if err != nil {
		return outcome{}, err
	}
	x := p.exchange()
	out, err := p.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: &p.table, Key: key, UpdateExpression: &u.set, ConditionExpression: &u.when,
		ExpressionAttributeValues: u.values, ReturnValues: u.returning,
		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	}, x.attach)
	if refusal, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok {
		return outcome{attributes: refusal.Item, retried: x.attempts > 1}, nil
	} else if err != nil {
		return outcome{}, p.explain(err)
	}
	return outcome{written: true, attributes: out.Attributes}, nil
}

func (p *Provider) get(ctx context.Context, name string) (item, error) {
	found, err := p.fetch(ctx, name)
	if err != nil {
		return item{}, err
	}
	return p.parse(name, found)
}

func (p *Provider) fetch(ctx context.Context, name string) (attributes, error) {
	key, err := p.key(name)
	if err != nil {
		return nil, err
	}
	out, err := p.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &p.table, Key: key, ConsistentRead: new(true)}, p.exchange().attach)
	if err != nil {
		return nil, p.explain(err)
	}
	return out.Item, nil
}

// obstacle returns the item that failed an update's condition.
func (p *Provider) obstacle(ctx context.Context, name string, o outcome) (item, error) {
	if o.attributes == nil {
		return p.get(ctx, name)
	}
	return p.parse(name, o.attributes)
}

// explain adds a remedy to the SDK's error, or marks it as one that may pass.
func (p *Provider) explain(err error) error {
	var code string
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code = api.ErrorCode()
	}
	switch {
	case code == "ResourceNotFoundException":
		return fmt.Errorf("table %q does not exist in region %s, or is not active yet; check the region, or create it with create=true or CreateTable: %w",
			p.table, p.client.Options().Region, err)
	case code == "ValidationException":
		return fmt.Errorf("%w; table %q must have %s, and ShedLock's items", err, p.table, describeKeys(p.partitionKey, p.sortKey))
	case code == "TransactionConflictException" || code == "ReplicatedWriteConflictException" ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err) == aws.TrueTernary:
		return shedlock.Transient(err)
	}
	return err
}
