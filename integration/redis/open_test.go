package redis_test

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

const wrongPassword = "wr0ng-pw"

func refuses(ctx context.Context, t *testing.T, url, want string) error {
	t.Helper()
	_, err := providers.Open(ctx, url)
	says(t, err, want)
	if text := err.Error(); strings.Contains(text, wrongPassword) || strings.Contains(text, servers.Password) {
		t.Errorf("the error shows a password: %v", err)
	}
	return err
}

func TestBadURL(t *testing.T) {
	at := "://:" + wrongPassword + "@" + must(servers.FreeAddr())(t)
	for url, want := range map[string]string{
		"redis://":                                    "names no host",
		"redis" + at + "?evn=prod":                    "evn",
		"redis+cluster" + at + "?evn=prod":            "evn",
		"redis+sentinel" + at + "/m?evn=prod":         "evn",
		"redis" + at + "?env=":                        "is empty",
		"redis" + at + "?env=a%09b":                   "control characters",
		"redis" + at + "?replicas=-1":                 "whole number",
		"redis" + at + "?pool_size=many":              "pool_size",
		"redis" + at + "?family=5":                    "0, 4 or 6",
		"redis" + at + "?ssl_cert_reqs=no":            "none, optional or required",
		"redis+unix" + at:                             "no host",
		"redis" + at + "/locks":                       "database number",
		"redis" + at + ",127.0.0.1:1":                 "redis+cluster://",
		"redis+cluster" + at + "/1":                   "only database 0",
		"redis+sentinel" + at:                         "names no master",
		"redis+sentinel" + at + "/m?route_randomly=1": "need the primary",
	} {
		is(t, refuses(t.Context(), t, url, want), shedlock.ErrConfig)
	}
}

func TestUnreachable(t *testing.T) {
	silent := proxy.New(t, servers.Shared(t, servers.Redis).Addr)
	silent.Silence()
	for _, form := range []string{"redis://*", "redis+cluster://*", "redis+sentinel://*/master"} {
		url := func(addr string) string { return strings.Replace(form, "*", ":"+wrongPassword+"@"+addr, 1) }
		brief, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		if err := refuses(brief, t, url(must(servers.FreeAddr())(t)), "connection refused"); errors.Is(err, shedlock.ErrConfig) {
			t.Errorf("an outage reads as a bad URL: %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_ = refuses(ctx, t, url(silent.Addr()), "check the address")
	}
}

func TestCredentials(t *testing.T) {
	t.Parallel()
	sentinel, cluster := servers.Shared(t, servers.RedisSentinel), servers.Shared(t, servers.RedisCluster)
	wrong := func(url string) string { return strings.Replace(url, servers.Password, wrongPassword, 1) }
	account := ":" + servers.Password + "@"
	for url, want := range map[string]string{
		wrong(sentinel.Members[0].URL):                                 "check the user and password",
		"redis://" + sentinel.Members[0].Addr:                          "check the user and password",
		wrong(cluster.URL):                                             "check the user and password",
		wrong(sentinel.URL):                                            "check the user and password",
		"redis+sentinel://" + account + sentinel.Addr + "/shedlock":    "sentinel_password",
		strings.Replace(sentinel.URL, "/"+servers.Database, "/odd", 1): "no sentinel knows",
		sentinel.Members[3].URL:                                        "redis+sentinel://",
		"redis+cluster://" + account + sentinel.Members[0].Addr:        "cluster support disabled",
	} {
		_ = refuses(t.Context(), t, url, want)
	}

	// The second is go-redis's form, where the account is the sentinels'.
	name := unique()
	expect(t, open(t, strings.Replace(sentinel.URL, "?", "/2?", 1)), claim(name), shedlock.Granted)
	expect(t, open(t, with("redis+sentinel://"+account+sentinel.Addr+"/2", "master_name", servers.Database, "password", servers.Password)), claim(name), shedlock.Held)
	expect(t, open(t, sentinel.URL), claim(name), shedlock.Granted)
}

func TestURLsOfOtherClients(t *testing.T) {
	s := servers.Shared(t, servers.RedisSentinel).Members[0]
	env := unique()
	expect(t, open(t, with(s.URL, "env", env)), claim("job"), shedlock.Granted)
	for _, url := range []string{
		"valkey" + strings.TrimPrefix(s.URL, "redis"),
		with(s.URL, "family", "0"),
		with(s.URL, "family", "4", "ssl", "False", "socket_timeout", "4.5", "decode_responses", "True"),
		with("redis://"+s.Addr, "password", servers.Password),
	} {
		expect(t, open(t, with(url, "env", env)), claim("job"), shedlock.Held)
	}
}

func TestUnixSocket(t *testing.T) {
	s := servers.Private(t, servers.Redis, "--unixsocket", "redis.sock")
	ok(t, connect(t, s).Do(t.Context(), "acl", "setuser", "app", "on", ">pw", "~*", "+@all").Err())
	open(t, "redis+unix://app:pw@"+filepath.Join(s.Dir, "redis.sock")+"?db=2")
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert := must(servers.NewCertificate())(t)
	// start returns a server's TLS address and a client on its plain port.
	start := func(args ...string) (string, goredis.UniversalClient) {
		addr := must(servers.FreeAddr())(t)
		return addr, connect(t, servers.Private(t, servers.Redis, append([]string{
			"--tls-port", addr[len("127.0.0.1:"):], "--tls-replication", "yes", "--tls-cluster", "yes",
			"--tls-ca-cert-file", cert.CAFile, "--tls-cert-file", cert.CertFile, "--tls-key-file", cert.KeyFile,
		}, args...)...))
	}
	server, _ := start()
	nodeArgs := []string{"--cluster-enabled", "yes"}
	if runtime.GOOS == "linux" {
		// The node announces an address that is not in the certificate.
		nodeArgs = append(nodeArgs, "--bind", "127.0.0.1", "127.0.0.2", "--cluster-announce-ip", "127.0.0.2")
	}
	node, client := start(nodeArgs...)
	ok(t, client.Do(t.Context(), "cluster", "addslotsrange", 0, 16383).Err())
	eventually(t, "the cluster is up", func() bool { return strings.Contains(client.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	sentinel, client := start("--sentinel")
	ok(t, client.Do(t.Context(), "sentinel", "monitor", "m", "127.0.0.1", server[len("127.0.0.1:"):], 1).Err())

	for _, url := range []string{"valkeys://" + server, "rediss+cluster://" + node, "rediss+sentinel://" + sentinel + "/m"} {
		url = with(url, "tls_cert", cert.CertFile, "tls_key", cert.KeyFile)
		_ = refuses(t.Context(), t, url, "tls_ca=FILE")
		open(t, with(url, "ssl_cert_reqs", "CERT_NONE"))
		url = with(url, "tls_ca", cert.CAFile)
		_ = refuses(t.Context(), t, with(url, "tls_server_name", "other"), "certificate")
		expect(t, open(t, url), ticked(unique(), 1), shedlock.Granted)
	}
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_ = refuses(brief, t, "redis://"+server, "TLS")
}
