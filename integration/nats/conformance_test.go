package nats_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers/providertest"
)

// conform runs the suite with the nodes spread over the members.
func (f *fixture) conform(members ...*servers.Server) {
	var opened atomic.Int64
	open := func(t *testing.T, url string) shedlock.Provider {
		client := *f
		client.T.T = t
		return client.open(url)
	}
	providertest.Run(f.T.T, func(t *testing.T) shedlock.Provider {
		return open(t, members[int(opened.Add(1))%len(members)].URL)
	}, providertest.Options{
		Strict: true,
		Delete: func(ctx context.Context, name string) error {
			return f.stream().Purge(ctx, jetstream.WithPurgeSubject("$KV."+f.bucket+"."+name))
		},
		OpenThroughLink: func(t *testing.T) (shedlock.Provider, providertest.Link) {
			link := proxy.New(t, members[0].Addr)
			return open(t, link.URL(members[0].URL)), link
		},
	})
}

func TestConformance(t *testing.T) {
	f := setUp(t)
	f.conform(f.server)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	const bucket = "shedlock-locks"
	s := servers.Private(t, servers.NATSCluster)
	on(t, s, bucket).conform(s.Members...)

	t.Run("NoMemberLags", func(t *testing.T) {
		f := on(t, s, bucket)
		nodes := []shedlock.Provider{f.open(s.Members[0].URL), f.open(s.Members[1].URL), f.open(s.Members[2].URL)}
		for i := range 300 {
			g := f.Take(nodes[i%3], "lag")
			f.Release(nodes[i%3], g)
			if r, err := nodes[(i+2)%3].Inspect(t.Context(), "lag"); err != nil || r.Held || r.Token != g.Token {
				t.Fatalf("after the release of %+v, another member shows %+v, error %v", g, r, err)
			}
		}
	})
	t.Run("LeaderDies", func(t *testing.T) {
		f := on(t, s, bucket)
		p := f.open(s.URL)
		f.finds(p, "replicas", shedlock.Healthy, "3 replicas")
		f.finds(p, "storage", shedlock.Healthy, "on file")
		a, b := executor(p), executor(f.open(s.URL))
		c := shedlock.Config{Name: "job", AtMostFor: long}
		first, err := a.Acquire(t.Context(), c)
		f.OK(err)
		leader, err := servers.NATSLeader(t.Context(), s)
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
