package dynamodb

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go/logging"

	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

const (
	// probe is the lock that is read to see that the table can be used.
	probe = "shedlock-probe"
	// maxConnections bounds the calls in flight; more wait for their turn.
	maxConnections = 256
	tableLetters   = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
)

func init() { providers.Register("dynamodb", open) }

// A target is what a URL asks for.
type target struct {
	provider *Provider
	settings []func(*config.LoadOptions) error
	endpoint string
	tls      *tls.Config
	create   bool
}

func parseURL(u *url.URL) (*target, error) {
	table := u.Host
	if len(table) < 3 || len(table) > 255 || strings.Trim(table, tableLetters) != "" || strings.Trim(u.Path, "/") != "" {
		return nil, storeurl.Invalid("write dynamodb://TABLE?region=REGION, with a table of 3 to 255 letters, digits and characters of _.-; a server's address goes in endpoint=")
	}
	params := storeurl.Parse(u)
	t := &target{endpoint: params.String("endpoint", ""), tls: params.TLS(false), create: params.Bool("create", false)}
	t.settings = append(t.settings,
		config.WithRegion(strings.ToLower(params.String("region", ""))),
		config.WithSharedConfigProfile(params.String("profile", "")),
		config.WithRetryMaxAttempts(params.Int("max_attempts", 0)),
		config.WithLogger(logging.Nop{}))
	options := []Option{WithPartitionKey(params.String("partition_key", "_id")), WithSortKey(params.String("sort_key", ""))}
	sessionToken := params.String("session_token", "")
	if err := params.Done(); err != nil {
		return nil, err
	}
	if u.User != nil || sessionToken != "" {
		secret, _ := u.User.Password()
		if u.User.Username() == "" || secret == "" {
			return nil, storeurl.Invalid("give both parts of the access key, as in dynamodb://KEY_ID:SECRET@TABLE, or neither")
		}
		t.settings = append(t.settings, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(u.User.Username(), secret, sessionToken)))
	}
	if t.endpoint != "" {
		switch e, err := url.Parse(t.endpoint); {
		case err != nil || e.Scheme != "http" && e.Scheme != "https" || e.Hostname() == "" || e.User != nil:
			return nil, storeurl.Invalid(`parameter "endpoint" must be a URL without a user, such as http://localhost:8000`)
		case e.Scheme == "http" && t.tls != nil:
			return nil, storeurl.Invalid("the tls_ parameters need an https endpoint")
		}
	}
	var err error
	if t.provider, err = configure(table, options); err != nil {
		return nil, storeurl.Invalid("%v", err)
	}
	return t, nil
}

func open(ctx context.Context, u *url.URL) (providers.Store, error) {
	t, err := parseURL(u)
	if err != nil {
		return nil, err
	}
	cfg, err := config.LoadDefaultConfig(ctx, t.settings...)
	if err != nil {
		return nil, fmt.Errorf("read the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return nil, storeurl.Invalid("no region is set; add region= to the URL or set AWS_REGION")
	}
	p := t.provider
	p.store.client = dynamodb.NewFromConfig(cfg, func(o *dynamodb.Options) {
		if t.endpoint != "" {
			o.BaseEndpoint = &t.endpoint
		}
		// The SDK's own client cannot be closed, and keeps only ten connections.
		if usual, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			p.transport = &storeutil.Transport{Transport: usual.GetTransport()}
			p.transport.MaxConnsPerHost, p.transport.MaxIdleConns, p.transport.MaxIdleConnsPerHost = maxConnections, maxConnections, maxConnections
			if t.tls != nil {
				p.transport.TLSClientConfig = t.tls
			}
			o.HTTPClient = roundTripper{p.transport}
		}
	})
	_, err = p.Inspect(ctx, probe)
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing && t.create {
		err = p.CreateTable(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// A roundTripper is an HTTP client that follows no redirect.
type roundTripper struct{ transport http.RoundTripper }

func (r roundTripper) Do(request *http.Request) (*http.Response, error) {
	return r.transport.RoundTrip(request)
}
