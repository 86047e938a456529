package zookeeper_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/zookeeper"
)

func withUser(url, password string) string {
	return strings.Replace(url, "://", "://"+servers.User+":"+password+"@", 1)
}

func (f *fixture) openError(url string, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(f.Context(), limit)
	defer cancel()
	store, err := providers.Open(ctx, url)
	if err == nil {
		store.Close()
	}
	return err
}

func (f *fixture) finds(p shedlock.Checker, check string, want shedlock.Severity, detail string) {
	f.Helper()
	for _, got := range p.Check(f.Context()) {
		if got.Check == check && got.Severity == want && strings.Contains(got.Detail, detail) {
			return
		}
	}
	f.Errorf("want %s %s %q among %+v", check, want, detail, p.Check(f.Context()))
}

func TestDigest(t *testing.T) {
	f := setUp(t)
	p := f.open(withUser(f.url, servers.Password))
	f.Release(p, f.Take(p, "job"))
	f.Take(f.open(withUser(f.url, servers.Password)), "job")
	_, err := f.conn.Set(f.base+"/job", nil, -1)
	f.Is(err, zk.ErrNoAuth)
	f.finds(p, "access", shedlock.Healthy, "only known users")

	for _, url := range []string{f.url, withUser(f.url, "wrong-pw")} {
		err := f.openError(url, time.Minute)
		if f.Mentions(err, "check the user, the password"); strings.Contains(err.Error(), "wrong-pw") {
			t.Errorf("the password is in %q", err)
		}
	}
	stranger, err := zookeeper.New(f.conn, zookeeper.WithPath(f.base))
	f.OK(err)
	f.finds(stranger, "access", shedlock.Warning, "not checked")
	_, err = stranger.Acquire(t.Context(), calls.Claim("job", long))
	f.Is(err, zk.ErrNoAuth)
}

func TestOpenToAll(t *testing.T) {
	f := setUp(t)
	p := f.open(withUser(f.url, servers.Password) + "?acl=open")
	if f.Release(p, f.Take(p, "job")); !f.javaLock("job") {
		t.Error("a client without a password cannot take the lock")
	}
	f.finds(p, "access", shedlock.Warning, "anyone")
	f.finds(p, "ensemble", shedlock.Warning, "fewer than three")
}

func TestOwnConnection(t *testing.T) {
	f := setUp(t)
	link := proxy.New(t, f.server.Addr)
	p, err := zookeeper.New(f.connect(link.Addr()), zookeeper.WithPath(f.base+"/not/there/yet"))
	f.OK(err)
	f.Take(p, "job")
	f.OK(p.Close())
	f.OK(deleteAll(f.conn, f.base))
	g := f.Take(p, "job")

	link.Silence()
	for name, call := range map[string]func(context.Context) error{
		"acquire": func(ctx context.Context) error { _, err := p.Acquire(ctx, calls.Claim("other", long)); return err },
		"extend":  func(ctx context.Context) error { return p.Extend(ctx, shedlock.Extension{Grant: g, For: long}) },
		"list":    func(ctx context.Context) error { return p.List(ctx, "", func([]shedlock.Record) error { return nil }) },
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s on a silent server: got %v", name, err)
		}
		cancel()
	}
	link.Heal()
}

func TestUnreachable(t *testing.T) {
	f := setUp(t)
	closed, err := servers.FreeAddr()
	f.OK(err)
	f.Mentions(f.openError(withUser("zookeeper://"+closed, servers.Password), 3*time.Second), "connection refused")

	silent := proxy.New(t, f.server.Addr)
	silent.Silence()
	f.Is(f.openError(silent.URL(f.url), 100*time.Millisecond), context.DeadlineExceeded)
	f.eventually("the failed opener hung up", func() bool { return silent.Open() == 0 })

	// One good server is enough, wherever the client starts.
	f.Take(f.open("zookeeper://"+closed+","+silent.Addr()+","+f.server.Addr+f.base), "job")
}
