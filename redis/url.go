package redis

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock/providers/storeurl"
)

// clientDefaults are go-redis's parameters where ours differ from its own.
var clientDefaults = map[string]string{
	"context_timeout_enabled": "true",
	// The executor retries, within its own time limit.
	"dialer_retries": "1",
	// This is for SCAN and INFO on a stale connection. Scripts are never repeated.
	"max_retries": "2",
	// These would cost round trips, or a second set of connections, for nothing.
	"protocol":           "2",
	"disable_identity":   "true",
	"pipeline_pool_size": "-1",
}

// A target is a checked URL.
type target struct {
	options   []Option
	newClient func() goredis.UniversalClient

	// The rest is the URL without the parameters that are ours.
	user  *url.Userinfo
	hosts []string
	path  string
	query url.Values
	tls   *tls.Config
	// network, if set, limits connections to one address family.
	network string
}

func parseURL(u *url.URL) (*target, error) {
	base, topology, _ := strings.Cut(u.Scheme, "+")
	query, secure, err := translate(u.Query())
	if err != nil {
		return nil, err
	}
	params := storeurl.Parse(&url.URL{RawQuery: query.Encode()})
	secure = params.Bool("tls", secure) || base == "rediss" || base == "valkeys"
	t := &target{user: u.User, path: strings.Trim(u.Path, "/"), tls: params.TLS(secure)}
	switch family := params.String("family", "0"); family {
	case "0":
	case "4", "6":
		t.network = "tcp" + family
	default:
		return nil, fmt.Errorf(`parameter "family" must be 0, 4 or 6, not %q`, family)
	}
	// Some clients take the account from the query. For Sentinel, go-redis does.
	if topology != "sentinel" && t.user == nil && query.Has("password") {
		t.user = url.UserPassword(params.String("username", ""), params.String("password", ""))
	}
	t.options = []Option{WithPrefix(params.String("prefix", defaultPrefix)), WithEnv(params.String("env", defaultEnv))}
	if n := params.Int("replicas", automatic); n != automatic {
		t.options = append(t.options, WithReplicas(n))
	}
	port, parse := "6379", t.server
	switch topology {
	case "cluster":
		parse = t.cluster
	case "sentinel":
		user, password := params.String("sentinel_username", ""), params.String("sentinel_password", "")
		port, parse = "26379", func() error { return t.sentinel(user, password) }
	}
	if t.query, err = params.Rest(); err != nil {
		return nil, err
	}
	if topology == "unix" {
		parse = func() error { return t.socket(u) }
	} else if t.hosts, err = storeurl.Hosts(u, port); err != nil {
		return nil, err
	}
	for name, value := range clientDefaults {
		if !t.query.Has(name) {
			t.query.Set(name, value)
		}
	}
	if err = parse(); err != nil && strings.Contains(err.Error(), "unexpected option") {
		err = fmt.Errorf("%w; the known parameters are env, prefix, replicas, family, tls, tls_ca, tls_cert, tls_key, tls_server_name "+
			"and those of go-redis, such as pool_size", err)
	}
	return t, err
}

// clientURL returns the URL as go-redis reads it. The host is a stand-in, since
// go-redis takes only one and would quote the password if it did not parse.
func (t *target) clientURL() string {
	u := url.URL{Scheme: "redis", User: t.user, Host: "host", Path: "/" + t.path, RawQuery: t.query.Encode()}
	if t.tls != nil {
		u.Scheme = "rediss"
	}
	return u.String()
}

// tlsConfig returns our TLS settings with the skip_verify that go-redis parsed.
func (t *target) tlsConfig(parsed *tls.Config) *tls.Config {
	if t.tls != nil {
		t.tls.InsecureSkipVerify = parsed.InsecureSkipVerify
	}
	return t.tls
}

func (t *target) socket(u *url.URL) error {
	if u.Host != "" || u.Path == "" || t.tls != nil {
		return errors.New("a socket has a path, and no host or TLS; write redis+unix:///path/to/socket?db=0")
	}
	o, err := goredis.ParseURL((&url.URL{Scheme: "unix", User: t.user, Path: u.Path, RawQuery: t.query.Encode()}).String())
	t.newClient = func() goredis.UniversalClient { return goredis.NewClient(o) }
	return err
}

func (t *target) server() error {
	if len(t.hosts) > 1 {
		return errors.New("several hosts need a redis+cluster:// or redis+sentinel:// URL")
	}
	o, err := goredis.ParseURL(t.clientURL())
	if err != nil {
		return err
	}
	o.Addr = t.hosts[0]
	o.TLSConfig, o.Dialer = t.tlsConfig(o.TLSConfig), t.dialer(o.DialTimeout)
	t.newClient = func() goredis.UniversalClient { return goredis.NewClient(o) }
	return nil
}

func (t *target) cluster() error {
	if t.path != "" && t.path != "0" {
		return errors.New("a cluster has only database 0; leave out the path, and set env to keep locks apart")
	}
	o, err := goredis.ParseClusterURL(t.clientURL())
	if err != nil {
		return err
	}
	o.Addrs = append(t.hosts, o.Addrs[1:]...)
	o.TLSConfig, o.Dialer = t.tlsConfig(o.TLSConfig), t.dialer(o.DialTimeout)
	t.newClient = func() goredis.UniversalClient { return goredis.NewClusterClient(o) }
	return nil
}

func (t *target) sentinel(user, password string) error {
	if !t.query.Has("master_name") {
		var master string
		master, t.path, _ = strings.Cut(t.path, "/")
		t.query.Set("master_name", master)
	}
	o, err := goredis.ParseFailoverURL(t.clientURL())
	switch {
	case err != nil:
		return err
	case o.MasterName == "":
		return errors.New("the URL names no master; write redis+sentinel://host1:26379,host2:26379/MASTER")
	case o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly:
		return errors.New("locks need the primary; leave out replica_only, route_by_latency and route_randomly")
	}
	// go-redis gives the URL's account to the sentinels. That stands only if its
	// own parameters give the servers another.
	if o.Username == "" && o.Password == "" {
		o.Username, o.Password, o.SentinelUsername, o.SentinelPassword = o.SentinelUsername, o.SentinelPassword, "", ""
	}
	if user != "" || password != "" {
		o.SentinelUsername, o.SentinelPassword = user, password
	}
	o.SentinelAddrs = append(t.hosts, o.SentinelAddrs[1:]...)
	o.TLSConfig, o.Dialer = t.tlsConfig(o.TLSConfig), t.dialer(o.DialTimeout)
	t.newClient = func() goredis.UniversalClient { return goredis.NewFailoverClient(o) }
	return nil
}
