package redis

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

func init() {
	for _, scheme := range []string{"redis", "rediss", "valkey", "valkeys"} {
		for _, topology := range []string{"", "+sentinel", "+cluster"} {
			providers.Register(scheme+topology, open)
		}
	}
	providers.Register("redis+unix", open)
	providers.Register("valkey+unix", open)
}

func open(ctx context.Context, u *url.URL) (providers.Store, error) {
	t, err := parseURL(u)
	if err != nil {
		return nil, storeurl.Invalid("%w", err)
	}
	client := t.newClient()
	p, err := New(client, t.options...)
	if err == nil {
		p.closeClient = client.Close
		// The scripts need TIME too, whereas a user may be denied PING.
		err = advise(await(ctx, func() error { return client.Time(ctx).Err() }), u.Scheme)
	}
	if err != nil {
		// Closing waits for a Sentinel lookup in progress, which may outlast ctx.
		go client.Close()
		return nil, err
	}
	return p, nil
}

// advise adds a remedy to an error from a server's first answer.
func advise(err error, scheme string) error {
	sentinel := strings.HasSuffix(scheme, "+sentinel")
	var remedy string
	switch {
	case err == nil:
		return nil
	case goredis.IsAuthError(err) && sentinel:
		remedy = "check the user and password, and sentinel_username and sentinel_password if the sentinels need them"
	case goredis.IsAuthError(err):
		remedy = "check the user and password, as in redis://user:password@host or redis://:password@host"
	case errors.Is(err, goredis.Nil) && sentinel:
		return errors.New("no sentinel knows a master of that name; see SENTINEL MASTERS")
	case goredis.HasErrorPrefix(err, "unknown command") && !sentinel:
		remedy = "if the server is a sentinel, use redis+sentinel://host:26379/MASTER"
	case hasPrefix(err, unavailable):
		return classify(err, false)
	// Sentinel's client passes on only the text of some errors.
	case strings.Contains(err.Error(), "x509: "):
		remedy = "name the certificate or its issuer with tls_ca=FILE, or its host with tls_server_name; skip_verify=true accepts any server"
	case refused(err):
		remedy = "check the URL's scheme and database, and the user's rights"
	default:
		remedy = "check the address, that the server is up, and whether it needs TLS (rediss)"
	}
	return fmt.Errorf("%w; %s", classify(err, false), remedy)
}
