package mongo

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
	"github.com/shedlock-go/shedlock/providers/storeutil"
)

// closeTime limits the client's farewell to a server that may be gone.
const closeTime = time.Second

func init() {
	providers.Register(plainScheme, open)
	providers.Register(srvScheme, open)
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
	// The URL is known to be good. But for mongodb+srv the driver asks DNS, under
	// no context, and its error does not say what went wrong.
	fromURI, err := storeutil.Await(ctx, func() (*options.ClientOptions, error) {
		o := options.Client().ApplyURI(t.uri)
		return o, o.Validate()
	})
	if err != nil {
		return nil, classify(fmt.Errorf("look up the host's SRV and TXT records: %w", err))
	}
	client, err := mongo.Connect(fromURI, options.Client().SetTLSConfig(t.tls))
	if err != nil {
		return nil, storeurl.Invalid("%w", err)
	}
	s := store{New(client.Database(t.database), WithCollection(t.collection))}
	if err := s.readClock(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}
