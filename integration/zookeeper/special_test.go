package zookeeper_test

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// TestSpecialServer uses one server for all that the shared one lacks.
func TestSpecialServer(t *testing.T) {
	t.Parallel()
	cert, err := servers.NewCertificate()
	secure, err2 := servers.FreeAddr()
	if err := errors.Join(err, err2); err != nil {
		t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(secure)
	s := servers.Private(t, servers.ZooKeeperAhead, "tickTime=200", "maxSessionTimeout=60000",
		"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
		"secureClientPortAddress=127.0.0.1", "secureClientPort="+port,
		"ssl.keyStore.location="+cert.PairFile, "ssl.trustStore.location="+cert.CAFile)

	t.Run("TLS", func(t *testing.T) {
		f := on(t, s)
		url := "zookeeper://" + secure + f.base
		p := f.open(url + "?session_timeout=40s&acl=creator&tls_ca=" + cert.CAFile + "&tls_cert=" + cert.CertFile + "&tls_key=" + cert.KeyFile)
		f.Release(p, f.Take(p, "job"))
		err := f.openError(url+"?session_timeout=40s&tls=true", time.Minute)
		if f.Mentions(err, "certificate"); strings.Contains(err.Error(), "did not succeed within") {
			t.Errorf("an untrusted certificate was retried: %v", err)
		}
		f.Mentions(f.openError(url+"?session_timeout=40s", 5*time.Second), "TLS")
	})
	t.Run("ServerClock", func(t *testing.T) {
		f := on(t, s)
		p := f.open(f.url)
		f.plant(f.base+"/expired", iso(time.Now().Add(30*time.Minute)))
		f.plant(f.base+"/live", iso(time.Now().Add(90*time.Minute)))
		f.Refused(p, "live")
		c := calls.Claim("expired", long)
		c.Tick = time.Now().Add(time.Hour).Truncate(time.Second)
		f.Expect(p, c, shedlock.Granted)
		f.Refused(f.open(f.url), "expired")
		if until, _ := f.javaUntil("expired"); (time.Until(until) - time.Hour - long).Abs() > time.Minute {
			t.Errorf("the lock lasts until %v", until)
		}
	})
	t.Run("SessionExpiry", func(t *testing.T) {
		f := on(t, s)
		link := proxy.New(t, s.Addr)
		url := withUser(f.url, servers.Password)
		exec, rival := shedlock.New(f.open(link.URL(url)+"?session_timeout=2s"), shedlock.WithStoreTimeout(time.Minute)), f.open(url)
		running, err := exec.Acquire(t.Context(), shedlock.Config{Name: "running", AtMostFor: long})
		f.OK(err)
		_, err = exec.Run(t.Context(), shedlock.Config{Name: "held", AtMostFor: long, AtLeastFor: long}, func(context.Context) error { return nil })
		f.OK(err)

		link.Refuse()
		f.eventually("the session expired", func() bool { return strings.Contains(s.Log(), "timeout of 2000ms exceeded") })
		f.Refused(rival, "running")
		f.Refused(rival, "held")
		link.Heal()
		f.OK(running.Extend(t.Context(), 2*long))
		f.OK(running.Release(t.Context()))
		f.Take(rival, "running")
	})
	t.Run("ClockSteps", func(t *testing.T) {
		f := on(t, s)
		f.plant(f.base+"/watch", iso(time.Now()))
		step := func(offset string, d time.Duration) {
			f.OK(os.WriteFile(s.Dir+"/next", []byte(offset), 0o600))
			f.OK(os.Rename(s.Dir+"/next", s.Dir+"/offset"))
			f.eventually("the clock stepped", func() bool {
				stat, err := f.conn.Set(f.base+"/watch", nil, -1)
				return err == nil && (time.Until(time.UnixMilli(stat.Mtime))-d).Abs() < time.Minute
			})
		}
		holder, taker := f.open(f.url), f.open(f.url)
		step("+2h", 2*time.Hour)
		g := f.Take(holder, "forward")
		if until, _ := f.javaUntil("forward"); time.Until(until) < 2*time.Hour {
			t.Errorf("for Java the lock ends at %v", until)
		}
		if r, err := holder.Inspect(t.Context(), "forward"); err != nil || r.Token != g.Token {
			t.Errorf("grant %+v shows as %+v, error %v", g, r, err)
		}

		// The taker last saw the clock an hour ahead.
		step("+0h", 0)
		f.Take(holder, "back")
		f.Refused(taker, "back")
	})
}
