package etcd_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

func TestElection(t *testing.T) {
	t.Parallel()
	const hold = 5 * time.Second
	s, ctx := servers.Private(t, servers.EtcdCluster), t.Context()
	p, rival, dead := open(t, s.URL), open(t, s.URL), open(t, s.URL)
	exec := shedlock.New(p, shedlock.WithStoreTimeout(10*time.Second))
	running, err := exec.Acquire(ctx, shedlock.Config{Name: "running", KeepAlive: 15 * time.Second})
	ok(t, err)
	from := time.Now()
	ok(t, p.Release(ctx, shedlock.Release{Grant: take(t, p, claim("hold", long)), Hold: hold}))
	take(t, dead, claim("orphan", hold))
	ok(t, dead.Close())

	time.Sleep(time.Second)
	leader, err := servers.EtcdLeader(ctx, s)
	ok(t, err)
	ok(t, leader.Kill())
	// This call finds no leader, or is passed on to the dead one.
	during, err := exec.Acquire(ctx, shedlock.Config{Name: "during", AtMostFor: long})
	ok(t, err)
	if during.Token() <= running.Token() {
		t.Fatalf("token %d follows %d", during.Token(), running.Token())
	}
	together(2, func(i int) {
		name := []string{"hold", "orphan"}[i]
		l, err := executor(rival).Acquire(ctx, shedlock.Config{Name: name, AtMostFor: long, Wait: patience})
		lasted := time.Since(from)
		if t.Logf("%s of %v lasted %v", name, hold, lasted); err != nil || lasted < hold {
			t.Errorf("got lock %v and error %v", l, err)
		}
	})
	_, err = executor(rival).Acquire(ctx, shedlock.Config{Name: "running"})
	is(t, err, shedlock.ErrHeld)
	ok(t, errors.Join(running.Extend(ctx, long), running.Release(ctx)))

	// Without a quorum a held lock is a store error, not a skip.
	leader, err = servers.EtcdLeader(ctx, s)
	ok(t, err)
	ok(t, leader.Kill())
	_, err = shedlock.New(rival, shedlock.WithStoreTimeout(time.Second)).Acquire(ctx, shedlock.Config{Name: "during"})
	if _, failed := errors.AsType[*shedlock.StoreError](err); !failed {
		t.Fatalf("got %v, want a store error", err)
	}
	ok(t, leader.Restart(ctx))
	recovered, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err = executor(rival).Acquire(recovered, shedlock.Config{Name: "during"})
	is(t, err, shedlock.ErrHeld)
	ok(t, during.Release(ctx))
}
