package redis

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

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
	// sockets is nil if the URL changes the time limits that it relies on.
	sockets *sockets

	// The rest is the URL without the parameters that are ours.
	user  *url.Userinfo
	hosts []string
	path  string
	query url.Values
	tls   *tls.Config
}

func parseURL(u *url.URL) (*target, error) {
	base, topology, _ := strings.Cut(u.Scheme, "+")
	params := storeurl.Parse(u)
	t := &target{user: u.User, path: strings.Trim(u.Path, "/"), query: url.Values{}, tls: params.TLS(base == "rediss")}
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
	rest, err := params.Rest()
	if err != nil {
		return nil, err
	}
	if t.hosts, err = storeurl.Hosts(u, port); err != nil {
		return nil, err
	}
	for name, values := range rest {
		name = strings.ToLower(strings.TrimSpace(name))
		t.query[name] = append(t.query[name], values...)
	}
	if !t.query.Has("read_timeout") && !t.query.Has("write_timeout") && !t.query.Has("context_timeout_enabled") {
		t.sockets = newSockets()
	}
	for name, value := range clientDefaults {
		if !t.query.Has(name) {
			t.query.Set(name, value)
		}
	}
	if err = parse(); err != nil && strings.Contains(err.Error(), "unexpected option") {
		err = fmt.Errorf("%w; the known parameters are env, prefix, replicas, tls_ca, tls_cert, tls_key, tls_server_name "+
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

// transport returns our TLS settings with the skip_verify that go-redis parsed,
// and the dial function, which is nil for go-redis's own.
func (t *target) transport(parsed *tls.Config, dialTimeout time.Duration) (*tls.Config, dialFunc) {
	if t.tls != nil {
		t.tls.InsecureSkipVerify = parsed.InsecureSkipVerify
	}
	if t.sockets == nil {
		return t.tls, nil
	}
	return t.tls, t.sockets.dialer(t.tls, dialTimeout)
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
	o.TLSConfig, o.Dialer = t.transport(o.TLSConfig, o.DialTimeout)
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
	o.TLSConfig, o.Dialer = t.transport(o.TLSConfig, o.DialTimeout)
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
	o.TLSConfig, o.Dialer = t.transport(o.TLSConfig, o.DialTimeout)
	t.newClient = func() goredis.UniversalClient { return goredis.NewFailoverClient(o) }
	return nil
}
