package zookeeper_test

import (
	"context"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

// conform runs the suite with one node on each URL.
func (f *fixture) conform(urls ...string) {
	var opened atomic.Int64
	open := func(t *testing.T, url string) shedlock.Provider {
		client := *f
		client.T.T = t
		return client.open(url + "?session_timeout=40s")
	}
	providertest.Run(f.T.T, func(t *testing.T) shedlock.Provider { return open(t, urls[int(opened.Add(1))%len(urls)]) }, providertest.Options{
		Strict: true,
		Delete: func(_ context.Context, name string) error { return deleteAll(f.conn, f.base+"/"+name) },
		OpenThroughLink: func(t *testing.T) (shedlock.Provider, providertest.Link) {
			u, err := url.Parse(urls[0])
			if err != nil {
				t.Fatal(err)
			}
			link := proxy.New(t, u.Host)
			return open(t, link.URL(urls[0])), link
		},
	})
}

func TestConformance(t *testing.T) {
	f := setUp(t)
	f.conform(f.url)
}

// TestEnsemble has each node on a member of its own.
func TestEnsemble(t *testing.T) {
	t.Parallel()
	s := servers.Private(t, servers.ZooKeeperEnsemble)
	f := on(t, s)
	var urls []string
	for _, m := range s.Members {
		urls = append(urls, "zookeeper://"+m.Addr+f.base)
	}
	f.conform(urls...)

	t.Run("NoMemberLags", func(t *testing.T) {
		f := on(t, s)
		nodes := []shedlock.Provider{f.open(urls[0]), f.open(urls[1]), f.open(urls[2])}
		for i := range 300 {
			g := f.Take(nodes[i%3], "lag")
			f.Release(nodes[i%3], g)
			if r, err := nodes[(i+2)%3].Inspect(t.Context(), "lag"); err != nil || r.Held || r.Token != g.Token {
				t.Fatalf("after the release of %+v, another member shows %+v, error %v", g, r, err)
			}
		}
	})
	t.Run("LeaderDies", func(t *testing.T) {
		f := on(t, s)
		p := f.open(f.url)
		f.finds(p, "ensemble", shedlock.Healthy, "3 members")
		a, b := shedlock.New(p, shedlock.WithStoreTimeout(time.Minute)), shedlock.New(f.open(f.url), shedlock.WithStoreTimeout(time.Minute))
		c := shedlock.Config{Name: "job", AtMostFor: long}
		first, err := a.Acquire(t.Context(), c)
		f.OK(err)
		leader, err := servers.ZooKeeperLeader(t.Context(), s)
		f.OK(err)
		f.OK(leader.Kill())

		_, err = b.Acquire(t.Context(), c)
		f.Is(err, shedlock.ErrHeld)
		f.OK(first.Extend(t.Context(), 2*long))
		f.OK(first.Release(t.Context()))
		second, err := b.Acquire(t.Context(), c)
		if f.OK(err); second.Token() <= first.Token() {
			t.Errorf("token %d follows %d", second.Token(), first.Token())
		}
	})
}
