package etcd

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/shedlock-go/shedlock/internal/storeurl"
	"github.com/shedlock-go/shedlock/providers"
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
		Username:             u.User.Username(),
	}
	config.Password, _ = u.User.Password()
	reconnect := grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: params.Duration("dial_timeout", 5*time.Second)}
	// gRPC would wait up to two minutes before it tries a member again.
	reconnect.Backoff.BaseDelay, reconnect.Backoff.MaxDelay = 50*time.Millisecond, 500*time.Millisecond
	config.DialOptions = []grpc.DialOption{grpc.WithConnectParams(reconnect), grpc.WithChainUnaryInterceptor(failFast)}
	// The executor retries. The client needs tries only to renew its token.
	config.MaxUnaryRetries, config.Logger = 3, zap.NewNop()
	if err := params.Done(); err != nil {
		return config, "", err
	}
	switch {
	case u.Path != "" && u.Path != "/":
		return config, "", storeurl.Invalid("an etcd URL takes no path; keep applications apart with ?env=NAME")
	case (config.Username == "") != (config.Password == ""):
		return config, "", storeurl.Invalid("give both a user and a password, as in etcd://user:password@host:2379, or neither")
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
	// The client logs in under the context of its whole life, which ctx may end
	// only until the store is open.
	life, abort := context.WithCancel(context.Background())
	detach := context.AfterFunc(ctx, abort)
	config.Context = life
	p, err := connect(ctx, config, env)
	if detach() && err == nil {
		return p, nil
	}
	abort()
	if err == nil {
		_ = p.Close()
	}
	if err == nil || errors.Is(err, context.Canceled) {
		err = ctx.Err()
	}
	return nil, err
}

func connect(ctx context.Context, config clientv3.Config, env string) (*Provider, error) {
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
// It needs no leader, so that a node can start during an election.
func (p *Provider) probe(ctx context.Context) error {
	local := clientv3.WithSerializable()
	if _, err := p.kv.Txn(ctx).Then(clientv3.OpGet(p.locks, local), clientv3.OpGet(p.ticks, local)).Commit(); err != nil {
		return explain(err)
	}
	return nil
}
