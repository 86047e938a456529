package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock/internal/storeurl"
	"github.com/shedlock-go/shedlock/providers"
)

func init() {
	for _, scheme := range []string{"redis", "rediss"} {
		for _, topology := range []string{"", "+sentinel", "+cluster"} {
			providers.Register(scheme+topology, open)
		}
	}
}

// clientDefaults are go-redis's parameters where ours differ from its own.
var clientDefaults = map[string]string{
	"context_timeout_enabled": "true",
	// The executor retries, within its own time limit.
	"dialer_retries": "1",
	"max_retries":    "-1",
	// These would cost round trips, or a second set of connections, for nothing.
	"protocol":           "2",
	"disable_identity":   "true",
	"pipeline_pool_size": "-1",
}

func open(ctx context.Context, u *url.URL) (providers.Store, error) {
	newClient, options, err := parseURL(u)
	if err != nil {
		return nil, storeurl.Invalid("%w", err)
	}
	client := newClient()
	p, err := New(client, options...)
	if err != nil {
		err = storeurl.Invalid("%w", err)
	} else {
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
	case refused(err):
		remedy = "check the URL's scheme and database, and the user's rights"
	default:
		remedy = "check the address, that the server is up, and whether it needs TLS (rediss)"
	}
	return fmt.Errorf("%w; %s", err, remedy)
}

// A target is a URL without the parameters that are ours.
type target struct {
	user  *url.Userinfo
	hosts []string
	path  string
	query url.Values
	tls   *tls.Config
}

// parseURL checks u, and returns a function that makes its client.
func parseURL(u *url.URL) (newClient func() goredis.UniversalClient, options []Option, err error) {
	base, topology, _ := strings.Cut(u.Scheme, "+")
	params := storeurl.Parse(u)
	options = []Option{WithPrefix(params.String("prefix", defaultPrefix)), WithEnv(params.String("env", defaultEnv))}
	if n := params.Int("replicas", automatic); n != automatic {
		options = append(options, WithReplicas(n))
	}
	t := target{user: u.User, path: strings.Trim(u.Path, "/"), query: url.Values{}, tls: params.TLS(base == "rediss")}
	port, parse := "6379", t.server
	switch topology {
	case "cluster":
		parse = t.cluster
	case "sentinel":
		user, password := params.String("sentinel_username", ""), params.String("sentinel_password", "")
		port, parse = "26379", func() (func() goredis.UniversalClient, error) { return t.sentinel(user, password) }
	}
	if t.hosts, err = storeurl.Hosts(u, port); err != nil {
		return nil, nil, err
	}
	rest, err := params.Rest()
	if err != nil {
		return nil, nil, err
	}
	for name, values := range rest {
		name = strings.ToLower(strings.TrimSpace(name))
		t.query[name] = append(t.query[name], values...)
	}
	for name, value := range clientDefaults {
		if !t.query.Has(name) {
			t.query.Set(name, value)
		}
	}
	if newClient, err = parse(); err != nil && strings.Contains(err.Error(), "unexpected option") {
		err = fmt.Errorf("%w; the known parameters are env, prefix, replicas, tls_ca, tls_cert, tls_key, tls_server_name "+
			"and those of go-redis, such as pool_size", err)
	}
	return newClient, options, err
}

// String returns the URL as go-redis reads it. The host is a stand-in, since
// go-redis takes only one and would quote the password if it did not parse.
func (t *target) String() string {
	u := url.URL{Scheme: "redis", User: t.user, Host: "host", Path: "/" + t.path, RawQuery: t.query.Encode()}
	if t.tls != nil {
		u.Scheme = "rediss"
	}
	return u.String()
}

// secure returns our TLS settings with go-redis's skip_verify.
func (t *target) secure(parsed *tls.Config) *tls.Config {
	if t.tls != nil {
		t.tls.InsecureSkipVerify = parsed.InsecureSkipVerify
	}
	return t.tls
}

func (t *target) server() (func() goredis.UniversalClient, error) {
	if len(t.hosts) > 1 {
		return nil, errors.New("several hosts need a redis+cluster:// or redis+sentinel:// URL")
	}
	o, err := goredis.ParseURL(t.String())
	if err != nil {
		return nil, err
	}
	o.Addr, o.TLSConfig = t.hosts[0], t.secure(o.TLSConfig)
	return func() goredis.UniversalClient { return goredis.NewClient(o) }, nil
}

func (t *target) cluster() (func() goredis.UniversalClient, error) {
	if t.path != "" && t.path != "0" {
		return nil, errors.New("a cluster has only database 0; leave out the path, and set env to keep locks apart")
	}
	o, err := goredis.ParseClusterURL(t.String())
	if err != nil {
		return nil, err
	}
	o.Addrs, o.TLSConfig = append(t.hosts, o.Addrs[1:]...), t.secure(o.TLSConfig)
	return func() goredis.UniversalClient { return goredis.NewClusterClient(o) }, nil
}

func (t *target) sentinel(user, password string) (func() goredis.UniversalClient, error) {
	if !t.query.Has("master_name") {
		var master string
		master, t.path, _ = strings.Cut(t.path, "/")
		t.query.Set("master_name", master)
	}
	o, err := goredis.ParseFailoverURL(t.String())
	switch {
	case err != nil:
		return nil, err
	case o.MasterName == "":
		return nil, errors.New("the URL names no master; write redis+sentinel://host1:26379,host2:26379/MASTER")
	case o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly:
		return nil, errors.New("locks need the primary; leave out replica_only, route_by_latency and route_randomly")
	}
	// go-redis gives the URL's account to the sentinels. That stands only if its
	// own parameters give the servers another.
	if o.Username == "" && o.Password == "" {
		o.Username, o.Password, o.SentinelUsername, o.SentinelPassword = o.SentinelUsername, o.SentinelPassword, "", ""
	}
	if user != "" || password != "" {
		o.SentinelUsername, o.SentinelPassword = user, password
	}
	o.SentinelAddrs, o.TLSConfig = append(t.hosts, o.SentinelAddrs[1:]...), t.secure(o.TLSConfig)
	return func() goredis.UniversalClient { return goredis.NewFailoverClient(o) }, nil
}
