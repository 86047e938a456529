package mongo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

// closeTime limits the client's farewell to a server that may be gone.
const closeTime = time.Second

func init() {
	providers.Register(connstring.SchemeMongoDB, open)
	providers.Register(connstring.SchemeMongoDBSRV, open)
}

// A store is a Provider that owns its client.
type store struct{ *Provider }

func (s store) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	if err := s.db.Client().Disconnect(ctx); !errors.Is(err, mongo.ErrClientDisconnected) {
		return err
	}
	return nil
}

func open(ctx context.Context, u *url.URL) (providers.Store, error) {
	t, err := parseURL(u)
	if err != nil {
		return nil, err
	}
	client, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	s := store{New(client.Database(t.database), WithCollection(t.collection))}
	// Unlike a ping, a read needs a user with rights and a valid namespace.
	if _, err := s.read(ctx, written{}, named("")); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// A target is what a URL says.
type target struct {
	// uri is for the driver, and options is what it cannot say.
	uri                  string
	options              *options.ClientOptions
	database, collection string
}

func parseURL(u *url.URL) (target, error) {
	if _, err := storeurl.Hosts(u, "27017"); err != nil {
		return target{}, err
	}
	params := storeurl.Parse(u)
	t := target{
		database:   strings.Trim(u.Path, "/"),
		collection: params.String("collection", defaultCollection),
		options:    options.Client().SetTLSConfig(params.TLS(false)),
	}
	rest, err := params.Rest()
	if err != nil {
		return target{}, err
	}
	if t.database == "" || strings.ContainsAny(t.database, `/\. "$`+"\x00") {
		return target{}, storeurl.Invalid("the URL's path must be the name of a database; write %s://HOST/DATABASE, and name a collection with ?collection=", u.Scheme)
	}
	if err := checkParams(rest, t.options.TLSConfig != nil); err != nil {
		return target{}, err
	}
	t.uri = u.Scheme + "://"
	if u.User != nil {
		t.uri += u.User.String() + "@"
	}
	t.uri += u.Host + "/" + url.QueryEscape(t.database) + "?" + rest.Encode()
	return t, nil
}

// checkParams shows the driver one parameter at a time, because it ignores those
// that it does not know and does not say which one has a bad value.
func checkParams(params url.Values, ownTLS bool) error {
	for _, key := range slices.Sorted(maps.Keys(params)) {
		parsed, err := connstring.Parse("mongodb://host/?" + url.Values{key: params[key]}.Encode())
		if err != nil {
			return storeurl.Invalid("parameter %q has a value that MongoDB's driver does not accept", key)
		}
		if len(parsed.UnknownOptions) > 0 {
			return storeurl.Invalid("unknown parameter %q; the known ones are collection, tls_ca, tls_cert, tls_key, tls_server_name "+
				"and those of MongoDB's Go driver, such as replicaSet, authSource and tls", key)
		}
		lower := strings.ToLower(key)
		aboutTLS := strings.HasPrefix(lower, "tls") || strings.HasPrefix(lower, "ssl")
		if ownTLS && aboutTLS && (len(lower) > len("tls") || !parsed.SSL) {
			return storeurl.Invalid("parameter %q conflicts with tls_ca, tls_cert, tls_key and tls_server_name; use either the driver's TLS parameters or those", key)
		}
	}
	return nil
}

// connect makes a client, which connects when it is first used.
func (t target) connect(ctx context.Context) (*mongo.Client, error) {
	// For mongodb+srv the driver asks DNS, under no context.
	resolved := make(chan *options.ClientOptions, 1)
	go func() { resolved <- options.Client().ApplyURI(t.uri) }()
	select {
	case fromURI := <-resolved:
		client, err := mongo.Connect(fromURI, t.options)
		// For mongodb+srv the driver does not tell a bad URL from an outage of DNS.
		if err != nil && !strings.HasPrefix(t.uri, connstring.SchemeMongoDBSRV) {
			return nil, storeurl.Invalid("%w", err)
		}
		return client, err
	case <-ctx.Done():
		return nil, fmt.Errorf("look up the hosts: %w", ctx.Err())
	}
}
