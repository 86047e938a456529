package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// dialTimeout is go-redis's default.
const dialTimeout = 5 * time.Second

// dialer returns the function with which the client connects.
//
// The nodes of a Cluster, and the servers behind Sentinel, are often announced by
// address while their certificate is for the name in the URL. So a certificate
// may be for the host that was dialled, or for one of the URL's.
func (t *target) dialer(timeout time.Duration) func(ctx context.Context, network, addr string) (net.Conn, error) {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		dial := func(config *tls.Config) (net.Conn, error) {
			options := &goredis.Options{TLSConfig: config, DialTimeout: cmp.Or(timeout, dialTimeout)}
			return goredis.NewDialer(options)(ctx, cmp.Or(t.network, network), addr)
		}
		conn, err := dial(t.tls)
		if mismatch, ok := errors.AsType[x509.HostnameError](err); ok && t.tls.ServerName == "" {
			for _, address := range t.hosts {
				if host, _, _ := net.SplitHostPort(address); mismatch.Certificate.VerifyHostname(host) == nil {
					config := t.tls.Clone()
					config.ServerName = host
					return dial(config)
				}
			}
		}
		return conn, err
	}
}
