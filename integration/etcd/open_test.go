package etcd_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

func TestOpen(t *testing.T) {
	t.Parallel()
	runAll(t, versions, map[string]serverTest{
		"Unreachable": testUnreachable,
		"Passwords":   testPasswords,
		"TLS":         testTLS,
	})
}

func refuses(t *testing.T, url, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	_, err := providers.Open(ctx, url)
	mentions(t, err, want)
	if strings.Contains(err.Error(), servers.Password) {
		t.Fatalf("the error shows the password: %v", err)
	}
}

func testUnreachable(t *testing.T, s *servers.Server) {
	closed, err := servers.FreeAddr()
	ok(t, err)
	silent := proxy.New(t, s.Addr)
	silent.Silence()
	for _, account := range []string{"", "app:" + servers.Password + "@"} {
		refuses(t, "etcd://"+account+closed, "connection refused")
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		_, err := providers.Open(ctx, "etcd://"+account+silent.Addr())
		cancel()
		is(t, err, context.DeadlineExceeded)
	}
	// One member that answers is enough, and the store outlives Open's context.
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	store, err := providers.Open(ctx, strings.Replace(s.URL, s.Addr, closed+","+silent.Addr()+","+s.Addr, 1))
	cancel()
	ok(t, err)
	defer store.Close()
	for range 3 {
		release(t, store, take(t, store, claim(unique(), long)))
	}
}

func testPasswords(t *testing.T, shared *servers.Server) {
	s := servers.Private(t, shared.Store, "--bcrypt-cost=4")
	admin, ctx := dial(t, s.URL), t.Context()
	must := func(_ any, err error) { t.Helper(); ok(t, err) }
	// A server that wants no password takes a URL with one.
	early := open(t, "etcd://app:"+servers.Password+"@"+s.Addr)
	for user, prefixes := range map[string][]string{
		"root":   nil,
		"app":    {"shedlock:default:", "shedlock-tick:default:", "shedlock-run:default:"},
		"locker": {"shedlock:default:", "shedlock-tick:default:"},
		"nobody": {"other"},
	} {
		must(admin.UserAdd(ctx, user, servers.Password))
		must(admin.RoleAdd(ctx, user))
		must(admin.UserGrantRole(ctx, user, user))
		for _, prefix := range prefixes {
			must(admin.RoleGrantPermission(ctx, user, prefix, clientv3.GetPrefixRangeEnd(prefix), clientv3.PermissionType(clientv3.PermReadWrite)))
		}
	}
	must(admin.AuthEnable(ctx))
	as := func(user string) string { return "etcd://" + user + ":" + servers.Password + "@" + s.Addr }
	refuses(t, s.URL, "wants a user and a password")
	refuses(t, "etcd://app:x"+servers.Password+"@"+s.Addr, "invalid user ID or password")
	refuses(t, as("nobody"), "readwrite")

	inspect(t, early, "job")
	locker := open(t, as("locker"))
	release(t, locker, take(t, locker, ticked(unique(), 1)))
	_, err := locker.ReadRuns(ctx, []string{"job"})
	is(t, err, errors.ErrUnsupported)
	mentions(t, err, "shedlock-run:default:")

	p := open(t, as("app"))
	largestCycle(t, p)
	for _, f := range executor(p).Doctor(ctx) {
		if f.Severity != shedlock.Healthy {
			t.Errorf("with the documented rights, got %+v", f)
		}
	}
	// The server forgets its tokens, and keeps the lock.
	l, err := executor(p).Acquire(ctx, shedlock.Config{Name: "job", AtMostFor: long})
	ok(t, err)
	ok(t, s.Restart(ctx))
	ok(t, l.Extend(ctx, 2*long))
	// Setting a password voids them too.
	must(dial(t, as("root")).UserChangePassword(ctx, "app", servers.Password))
	ok(t, errors.Join(l.Release(ctx), p.Close()))
}

func testTLS(t *testing.T, shared *servers.Server) {
	c, err := servers.NewCertificate()
	ok(t, err)
	s := servers.Private(t, shared.Store, "--cert-file="+c.CertFile, "--key-file="+c.KeyFile, "--client-cert-auth", "--trusted-ca-file="+c.CAFile)
	trusting := s.URL + "?tls_ca=" + c.CAFile
	mutual := trusting + "&tls_cert=" + c.CertFile + "&tls_key=" + c.KeyFile
	open(t, mutual+"&tls_server_name=localhost")
	p := open(t, mutual)
	release(t, p, take(t, p, claim("job", long)))
	if f := p.Check(t.Context())[0]; f.Severity != shedlock.Healthy {
		t.Errorf("got %+v", f)
	}
	refuses(t, s.URL+"?tls=true", "unknown authority")
	refuses(t, mutual+"&tls_server_name=other.invalid", "other.invalid")
	refuses(t, trusting, "TLS")
	refuses(t, s.URL, "TLS")
}
