package nats_test

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/restarts"
	"github.com/shedlock-go/shedlock/integration/proxy"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

func inMemory(t *testing.T) *fixture {
	t.Parallel()
	f := on(t, servers.Private(t, servers.NATS), "locks")
	f.create(jetstream.KeyValueConfig{Storage: jetstream.MemoryStorage})
	return f
}

func TestRestartOfABucketInMemory(t *testing.T) {
	f := inMemory(t)
	p, ctx, tick := f.open(f.server.URL), t.Context(), time.Now().Truncate(time.Second)
	running, err := executor(p).Acquire(ctx, shedlock.Config{Name: "running", AtMostFor: long})
	f.OK(err)
	f.Release(p, f.Expect(p, tickClaim("done", tick), shedlock.Granted))
	_, err = p.SwapRuns(ctx, []shedlock.RunRecord{{Name: "done", Data: "history"}})
	f.OK(err)
	before, err := p.ReadRuns(ctx, []string{"done"})
	f.OK(err)
	f.OK(executor(p).Pause(ctx, "paused", long))
	defer restarts.LoseTicks(t, func() providers.Store { return f.open(f.server.URL) })()

	f.OK(f.server.Restart(ctx))
	// This node knows nothing, and may be the first to reach the server.
	newcomer := f.openURL(f.server.URL + "?bucket=" + f.bucket)
	f.Refused(newcomer, "running")
	f.Expect(newcomer, tickClaim("done", tick), shedlock.TickDone)
	if r := f.inspect(newcomer, "paused"); !r.Paused() {
		t.Errorf("the pause shows as %+v", r)
	}
	after, err := newcomer.ReadRuns(ctx, []string{"done"})
	if f.OK(err); after[0].Data != "history" || after[0].Version <= before[0].Version {
		t.Errorf("the run record %+v came back as %+v", before, after)
	}
	f.OK(running.Extend(ctx, 2*long))
	f.OK(running.Release(ctx))
	if g := f.Take(newcomer, "running"); g.Token <= running.Token() {
		t.Errorf("token %d follows %d", g.Token, running.Token())
	}
	f.finds(newcomer, "storage", shedlock.Healthy, "on file")
}

// The two holders' locks have the same revision, as each is the first in its bucket.
func TestHolderThatMissedARestartLeavesItsSuccessorAlone(t *testing.T) {
	f := inMemory(t)
	link := proxy.New(t, f.server.Addr)
	cutOff := f.open(link.URL(f.server.URL))
	old := f.Take(cutOff, "job")
	link.Refuse()
	f.OK(f.server.Restart(t.Context()))
	p := f.open(f.server.URL)
	successor := f.Take(p, "job")
	link.Heal()

	var err error
	f.eventually("the release was answered", func() bool {
		err = cutOff.Release(t.Context(), shedlock.Release{Grant: old})
		return err == nil || errors.Is(err, shedlock.ErrLost)
	})
	f.Is(err, shedlock.ErrLost)
	if r := f.inspect(p, "job"); !r.Held || r.Owner != successor.Owner {
		t.Errorf("the successor's lock shows as %+v", r)
	}
}
