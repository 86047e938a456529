package redis

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"
)

// The tests here make clients, but none that connects.

func parse(t *testing.T, raw string) *target {
	t.Helper()
	u, err := url.Parse(raw)
	if err != nil {
		t.Fatal(err)
	}
	target, err := parseURL(u)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func TestServerURL(t *testing.T) {
	client := parse(t, "rediss://me:p%40ss@[::1]/3/?Pool_Size=7&protocol=3&skip_verify=true&tls_server_name=x").newClient()
	defer client.Close()
	o := client.(*goredis.Client).Options()
	if o.Addr != "[::1]:6379" || o.Username != "me" || o.Password != "p@ss" || o.DB != 3 || o.PoolSize != 7 || o.Protocol != 3 ||
		!o.TLSConfig.InsecureSkipVerify || o.TLSConfig.ServerName != "x" {
		t.Errorf("got %+v", o)
	}
}

func TestClusterURL(t *testing.T) {
	client := parse(t, "redis+cluster://127.0.0.1:1/0?addr=127.0.0.1:2").newClient()
	defer client.Close()
	if got := client.(*goredis.ClusterClient).Options().Addrs; !slices.Equal(got, []string{"127.0.0.1:1", "127.0.0.1:2"}) {
		t.Errorf("got addresses %q", got)
	}
}

func TestNewRefuses(t *testing.T) {
	client := goredis.NewClient(&goredis.Options{Addr: "127.0.0.1:1"})
	defer client.Close()
	for want, c := range map[string]struct {
		client goredis.UniversalClient
		option Option
	}{
		"got <nil>":          {nil, WithEnv("e")},
		"got *redis.Client":  {(*goredis.Client)(nil), WithEnv("e")},
		"got *redis.Ring":    {new(goredis.Ring), WithEnv("e")},
		"must not be empty":  {client, WithEnv("")},
		"control characters": {client, WithPrefix("a\t")},
		"negative":           {client, WithReplicas(-1)},
	} {
		if _, err := New(c.client, c.option); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}

func FuzzURL(f *testing.F) {
	f.Add(uint8(0), "h:1", "/2", "env=a&pool_size=3")
	f.Add(uint8(1), "h:1,[::1]", "", "addr=a:1&skip_verify=1")
	f.Add(uint8(2), "h,i", "/master/x", "replicas=-1&route_randomly=1")
	f.Add(uint8(5), "", "/%", "master_name=m&sentinel_password=x")
	schemes := []string{"redis", "redis+cluster", "redis+sentinel", "rediss", "rediss+cluster", "rediss+sentinel"}
	f.Fuzz(func(t *testing.T, scheme uint8, hosts, path, query string) {
		const password = "pw-8c1f03e2"
		u := &url.URL{Scheme: schemes[int(scheme)%len(schemes)], User: url.UserPassword("me", password), Host: hosts, Path: path, RawQuery: query}
		// Those name files, which a test has no business reading.
		for name := range u.Query() {
			if strings.Contains(strings.ToLower(name), "tls_") {
				t.Skip()
			}
		}
		target, err := parseURL(u)
		if err != nil && strings.Contains(err.Error(), password) && !strings.Contains(hosts+path+query, password) {
			t.Errorf("the error shows the password: %v", err)
		}
		if err == nil && (len(target.hosts) == 0 || strings.HasPrefix(u.Scheme, "rediss") != (target.tls != nil)) {
			t.Errorf("got %+v", target)
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add("ADDED:2026-01-02T03:04:05.000Z@host:1:a", int64(5))
	f.Add("ADDED:2026-13-02T03:04:05Z@", int64(1<<62))
	f.Add("", int64(0))
	f.Fuzz(func(t *testing.T, value string, left int64) {
		c := call{key: "the-key", eval: new(eval), reply: []any{max(left, 0), int64(0), "", value}}
		r, err := c.record("name")
		if err != nil && !strings.Contains(err.Error(), c.key) {
			t.Errorf("the error does not name the key: %v", err)
		}
		if err == nil && (r.Held != (value != "") || r.Left < 0 || r.Held && !strings.HasSuffix(value, "@"+r.Owner)) {
			t.Errorf("%q reads as %+v", value, r)
		}
	})
}

func TestTLSIsNeverWeakerThanAsked(t *testing.T) {
	for raw, verifies := range map[string]bool{
		"valkeys://h": true, "redis://h?ssl=True": true, "rediss://h?ssl=false": true, "redis://h?ssl_cert_reqs=required": true,
		"rediss://h?ssl_cert_reqs=optional&ssl_check_hostname=false": true, "rediss://h?ssl_cert_reqs=none": false,
	} {
		if config := parse(t, raw).tls; config == nil || config.InsecureSkipVerify == verifies {
			t.Errorf("%s: got %+v", raw, config)
		}
	}
}

type serverError string

func (e serverError) Error() string { return string(e) }
func (serverError) RedisError()     {}

func TestErrorsThatRedis6Wraps(t *testing.T) {
	const wrapped = "ERR Error running script (call to f_0a1b): @user_script:9: @user_script: 9: "
	for text, transient := range map[string]bool{
		wrapped + "-READONLY You can't write against a read only replica.":   true,
		wrapped + "-NOREPLICAS Not enough good replicas to write.":           true,
		wrapped + "-OOM command not allowed when used memory > 'maxmemory'.": false,
	} {
		if got := hasPrefix(serverError(text), unavailable); got != transient {
			t.Errorf("%q is transient: %t", text, got)
		}
	}
}
