package etcd

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/storeurl"
)

func init() { providers.Register("etcd", open) }

// parseURL returns the client's settings and the environment.
func parseURL(u *url.URL) (config clientv3.Config, env string, err error) {
	params := storeurl.Parse(u)
	env = params.String("env", defaultEnv)
	config = clientv3.Config{
		TLS:                  params.TLS(params.Bool("tls", false)),
		AutoSyncInterval:     params.Duration("auto_sync_interval", 0),
		DialKeepAliveTime:    params.Duration("dial_keep_alive_time", 10*time.Second),
		DialKeepAliveTimeout: params.Duration("dial_keep_alive_timeout", 3*time.Second),
		// The executor retries, and reports.
		MaxUnaryRetries: 1,
		Logger:          zap.NewNop(),
	}
	reconnect := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: params.Duration("dial_timeout", 5*time.Second)}
	// gRPC would wait up to two minutes before it tries a member again.
	reconnect.Backoff.BaseDelay, reconnect.Backoff.MaxDelay = 50*time.Millisecond, 500*time.Millisecond
	config.DialOptions = []grpc.DialOption{grpc.WithConnectParams(reconnect), grpc.WithChainUnaryInterceptor(failFast)}
	if err := params.Done(); err != nil {
		return config, "", err
	}
	user := u.User.Username()
	password, _ := u.User.Password()
	switch {
	case u.Path != "" && u.Path != "/":
		return config, "", storeurl.Invalid("an etcd URL takes no path; keep applications apart with ?env=NAME")
	case (user == "") != (password == ""):
		return config, "", storeurl.Invalid("give both a user and a password, as in etcd://user:password@host:2379, or neither")
	case user != "":
		config.DialOptions = append(config.DialOptions, grpc.WithChainUnaryInterceptor(newLogin(user, password).intercept))
	}
	if config.TLS != nil && config.TLS.ServerName != "" {
		// gRPC ignores the name in the TLS settings.
		config.DialOptions = append(config.DialOptions, grpc.WithAuthority(config.TLS.ServerName))
	}
	config.Endpoints, err = storeurl.Hosts(u, "2379")
	return config, env, err
}

// failFast makes a call fail with the reason when no member can be reached,
// instead of waiting in silence for its deadline.
func failFast(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return invoke(ctx, method, request, reply, conn, append(slices.Clip(options), grpc.WaitForReady(false))...)
}

func open(ctx context.Context, u *url.URL) (providers.Store, error) {
	config, env, err := parseURL(u)
	if err != nil {
		return nil, err
	}
	client, err := clientv3.New(config)
	if err != nil {
		return nil, err
	}
	p, err := New(client, WithEnv(env))
	if err == nil {
		err = p.probe(ctx)
	}
	if err != nil {
		_ = client.Close()
		return nil, err
	}
	p.ownsClient = true
	return p, nil
}

// probe checks that a member answers and that the user may read both prefixes.
// The reads need no leader, so that a node can start during an election.
func (p *Provider) probe(ctx context.Context) error {
	local := clientv3.WithSerializable()
	_, err := p.client.Txn(ctx).Then(clientv3.OpGet(p.locks, local), clientv3.OpGet(p.ticks, local)).Commit()
	if err != nil && transient(err) {
		return fmt.Errorf("%w; check the address and, if the server uses TLS, the parameters tls, tls_ca, tls_cert and tls_key", classify(err))
	}
	return classify(err)
}
