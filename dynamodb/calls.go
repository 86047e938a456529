package dynamodb

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers/cas"
	"github.com/shedlock-go/shedlock/providers/storeclock"
)

// A call is the HTTP client of one operation. It shows each reply to the clock.
type call struct {
	client dynamodb.HTTPClient
	clock  *storeclock.Clock
	// attempts counts the requests, as the SDK retries by itself.
	attempts int
}

func (s *store) newCall() *call { return &call{clock: &s.Clock} }

// attach is an option for the SDK's operation.
func (c *call) attach(o *dynamodb.Options) { c.client, o.HTTPClient = o.HTTPClient, c }

func (c *call) Do(request *http.Request) (*http.Response, error) {
	c.attempts++
	// The SDK closes the body when the reply begins, and its WriteTo fails from then on.
	// If net/http calls that a moment later, it drops the connection and the reply.
	request.Body = struct{ io.ReadCloser }{request.Body}
	sent := time.Now()
	reply, err := c.client.Do(request)
	// Other replies may come from a proxy, by its own clock.
	if err == nil && (reply.StatusCode == http.StatusOK || reply.StatusCode == http.StatusBadRequest) {
		c.clock.ObserveDate(reply.Header, sent)
	}
	return reply, err
}

func (s *store) getItem(ctx context.Context, key attributes) (attributes, error) {
	out, err := s.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &s.table, Key: key, ConsistentRead: new(true)}, s.newCall().attach)
	if err != nil {
		return nil, s.describe(err)
	}
	return out.Item, nil
}

// updateItem sets the attributes of next and removes those that are nil, on
// condition of the guards. It leaves other attributes alone.
func (s *store) updateItem(ctx context.Context, key, next, guards attributes) error {
	when, values := condition(guards)
	var set, remove []string
	for _, name := range slices.Sorted(maps.Keys(next)) {
		if next[name] == nil {
			remove = append(remove, name)
		} else {
			set, values[":"+name] = append(set, name+"=:"+name), next[name]
		}
	}
	update := "SET " + strings.Join(set, ",")
	if len(remove) > 0 {
		update += " REMOVE " + strings.Join(remove, ",")
	}
	c := s.newCall()
	_, err := s.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: &s.table, Key: key, UpdateExpression: &update, ConditionExpression: &when, ExpressionAttributeValues: values,
	}, c.attach)
	return s.writeError(c, err)
}

func (s *store) deleteItem(ctx context.Context, key, guards attributes) error {
	when, values := condition(guards)
	if len(values) == 0 {
		values = nil // The service refuses an empty map.
	}
	c := s.newCall()
	_, err := s.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
		TableName: &s.table, Key: key, ConditionExpression: &when, ExpressionAttributeValues: values,
	}, c.attach)
	return s.writeError(c, err)
}

// condition returns the expression that each guard has its value or, for nil, is absent.
func condition(guards attributes) (expression string, values attributes) {
	var terms []string
	values = attributes{}
	for _, name := range slices.Sorted(maps.Keys(guards)) {
		if guards[name] == nil {
			terms = append(terms, "attribute_not_exists("+name+")")
		} else {
			terms, values[":old"+name] = append(terms, name+"=:old"+name), guards[name]
		}
	}
	return strings.Join(terms, " AND "), values
}

// errRetryRefused makes the executor repeat the call, knowing that it may have taken effect.
var errRetryRefused = shedlock.Transient(errors.New("the SDK's retry of a write was refused, maybe because its first attempt had landed"))

func (s *store) writeError(c *call, err error) error {
	switch {
	case errorCode(err) != "ConditionalCheckFailedException":
		return s.describe(err)
	case c.attempts > 1:
		return errRetryRefused
	}
	return cas.ErrConflict
}

// describe adds a remedy to the SDK's error, or marks it as transient.
func (s *store) describe(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch code := errorCode(err); {
	case err == nil || untrusted:
		return err
	case code == "ResourceNotFoundException":
		return fmt.Errorf("table %q does not exist in region %s, or is not active yet; check the region, or create it with create=true or CreateTable: %w",
			s.table, s.client.Options().Region, err)
	case code == "ValidationException":
		return fmt.Errorf("%w; table %q must have %s, and ShedLock's items", err, s.table, describeKeys(s.partitionKey, s.sortKey))
	case code == "TransactionConflictException" || code == "ReplicatedWriteConflictException" ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err) == aws.TrueTernary:
		return shedlock.Transient(err)
	}
	return err
}

func errorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}
