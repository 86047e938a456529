package dynamodb_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/dynamodb"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

func (f *fixture) openError(url string) error {
	ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
	defer cancel()
	store, err := providers.Open(ctx, url)
	if err == nil {
		store.Close()
	}
	return err
}

func (f *fixture) own(client *sdk.Client, options ...dynamodb.Option) *dynamodb.Provider {
	f.Helper()
	p, err := dynamodb.New(client, f.table, options...)
	f.OK(err)
	return p
}

func (f *fixture) finds(p shedlock.Checker, check string, want shedlock.Severity) {
	f.Helper()
	findings := p.Check(f.Context())
	for _, got := range findings {
		if got.Check == check && got.Severity == want {
			return
		}
	}
	f.Errorf("want %s %s among %+v", check, want, findings)
}

func TestTableMadeLater(t *testing.T) {
	f := setUp(t)
	f.Mentions(f.openError(f.url(f.endpoint)), "create=true")
	p := f.own(f.client)
	_, err := p.Acquire(t.Context(), calls.Claim("job", long))
	f.Mentions(err, "does not exist in region us-east-1")
	f.finds(p, "table", shedlock.Danger)

	opened := make(chan error)
	for range 5 {
		go func() { opened <- f.openError(f.url(f.endpoint) + "&create=true") }()
	}
	for range 5 {
		if err := <-opened; err != nil {
			t.Error(err)
		}
	}
	f.OK(p.CreateTable(t.Context()))
	f.Take(p, "job")
	f.Mentions(f.openError(f.url(f.endpoint)+"&partition_key=name"), `partition key "name"`)
}

func TestUnreachable(t *testing.T) {
	f := setUp(t)
	closed, err := servers.FreeAddr()
	f.OK(err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	_, err = providers.Open(ctx, f.url("http://"+closed)+"&max_attempts=1")
	f.Mentions(err, "connection refused")
}

// The emulator takes any key, so the front refuses one.
func TestCredentials(t *testing.T) {
	f := setUp(t)
	service := f.front()
	service.handle(func(c call) *reply {
		if !strings.Contains(c.header.Get("Authorization"), "Credential=RIGHT/") || c.header.Get("X-Amz-Security-Token") != "dummy-token" {
			return failure("UnrecognizedClientException")
		}
		return service.pass(c)
	})
	url := func(key string) string {
		return strings.Replace(f.url(service.URL), "://", "://"+key+":dummy%2Fsecret@", 1) + "&create=true&session_token=dummy-token"
	}
	f.OK(f.openError(url("RIGHT")))
	err := f.openError(url("WRONG"))
	if f.Mentions(err, "UnrecognizedClient"); strings.Contains(err.Error(), "dummy") {
		t.Errorf("a secret is in %q", err)
	}
}

func TestTLS(t *testing.T) {
	f := setUp(t)
	cert, err := servers.NewCertificate()
	f.OK(err)
	service := f.unstartedFront()
	service.TLS, service.Config.ErrorLog = &tls.Config{Certificates: cert.Client.Certificates}, log.New(io.Discard, "", 0)
	service.StartTLS()
	f.Take(f.open(service.URL, "tls_ca="+cert.CAFile), "job")
	err = f.openError(f.url(service.URL) + "&max_attempts=1")
	if f.Mentions(err, "certificate"); strings.Contains(err.Error(), "did not succeed within") {
		t.Errorf("an untrusted certificate was retried: %v", err)
	}
}

func TestCheck(t *testing.T) {
	f := setUp(t)
	service := f.front()
	p := f.open(service.URL)
	for _, check := range []string{"keys", "replicas", "capacity"} {
		f.finds(p, check, shedlock.Healthy)
	}
	f.finds(f.own(f.client, dynamodb.WithSortKey("sk")), "keys", shedlock.Danger)

	// The emulator has no global tables and no permissions.
	for mode, want := range map[string]shedlock.Severity{"EVENTUAL": shedlock.Danger, "STRONG": shedlock.Healthy} {
		service.handle(func(c call) *reply {
			out := service.pass(c)
			out.body = bytes.Replace(out.body, []byte(`"Table":{`), []byte(`"Table":{"Replicas":[{"RegionName":"eu-west-1"}],"MultiRegionConsistency":"`+mode+`",`), 1)
			return out
		})
		f.finds(p, "replicas", want)
	}
	service.handle(func(call) *reply { return failure("AccessDeniedException") })
	f.finds(p, "table", shedlock.Warning)

	f.table += "-odd"
	_, err := f.client.CreateTable(t.Context(), &sdk.CreateTableInput{
		TableName: &f.table, KeySchema: []types.KeySchemaElement{{AttributeName: new("_id"), KeyType: types.KeyTypeHash}},
		AttributeDefinitions:  []types.AttributeDefinition{{AttributeName: new("_id"), AttributeType: types.ScalarAttributeTypeN}},
		ProvisionedThroughput: &types.ProvisionedThroughput{ReadCapacityUnits: new(int64(1)), WriteCapacityUnits: new(int64(1))},
	})
	f.OK(err)
	f.finds(f.own(f.client), "keys", shedlock.Danger)
	f.finds(f.own(f.client), "capacity", shedlock.Warning)
}
