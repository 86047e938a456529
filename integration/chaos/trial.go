package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/providers"
)

// A plan says how hard to try a store.
type plan struct {
	seed                 uint64
	faults, acquisitions int
	soak, grace          time.Duration
	binary, keep         string
	broken               bool
	// only, if set, names the kinds of fault to use.
	only []string
	// jobs, if set, replaces the store's own number.
	jobs int
}

// A trial is one plan at work on one store.
type trial struct {
	plan
	store  *store
	server *servers.Server
	traits shedlock.Traits
	// processes are the nodes and then the one that is started again for each one-shot.
	processes, nodes []*process
	history          *history
	recorder
}

func (p plan) try(ctx context.Context, s *store, logf func(string, ...any)) (*outcome, error) {
	server, err := s.server.Start(ctx, s.args...)
	if err != nil {
		return nil, err
	}
	defer server.Stop() //nolint:errcheck // The verdict stands however the server ends.
	t := &trial{plan: p, store: s, server: server}
	if err := retry(ctx, t.probe); err != nil {
		return nil, err
	}
	rng := rand.New(rand.NewPCG(p.seed, 0))
	closeAll, err := t.startNodes(rng)
	defer closeAll()
	if err != nil {
		return nil, err
	}
	o := &outcome{history: t.history}
	began := now()
	if _, err := t.awaitWork(ctx, "the start", time.Minute); err != nil {
		return nil, err
	}
	stopOneShots := t.runOneShots(ctx)
	defer stopOneShots() //nolint:errcheck // Where it matters, it is called below.
	var deck []fault
	for len(o.resumptions) < p.faults || t.history.counts[started] < p.acquisitions || now()-began < p.soak {
		if len(deck) == 0 {
			deck = slices.DeleteFunc(t.deck(), func(f fault) bool { return p.only != nil && !slices.Contains(p.only, f.name) })
			if len(deck) == 0 {
				return nil, fmt.Errorf("this store has none of the faults %q", p.only)
			}
			rng.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		f, n := deck[0], len(o.resumptions)+1
		deck = deck[1:]
		name, at := fmt.Sprintf("fault %d (%s)", n, f.name), now()
		if err := f.inject(t, ctx, rng); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		lasted := now() - at
		took, err := t.awaitWork(ctx, name, lease+t.traits.Slack+p.grace)
		if err != nil {
			return nil, err
		}
		if err := t.readRecords(ctx); err != nil {
			return nil, err
		}
		o.resumptions = append(o.resumptions, took)
		logf("%s: %s at %v lasted %v; work resumed in %v; %d acquisitions, %d violations", s.name, name, at.Round(time.Millisecond),
			lasted.Round(time.Millisecond), took.Round(time.Millisecond), t.history.counts[started], len(t.history.violations))
	}
	o.length = now() - began
	if err := errors.Join(stopOneShots(), t.accountForTicks(ctx)); err != nil {
		return nil, err
	}
	if err := errors.Join(forEach(t.nodes, (*process).stop), t.history.catchUp(), t.checkAllFree(ctx)); err != nil {
		return nil, err
	}
	o.finish(p.soak > 0)
	return o, nil
}

func (t *trial) url() string { return t.server.URL + t.store.query }

func (t *trial) startNodes(rng *rand.Rand) (closeAll func(), err error) {
	dir := t.server.Dir
	if t.keep != "" {
		dir = t.keep
	}
	var files []*os.File
	create := func(suffix string) *os.File {
		f, failure := os.Create(filepath.Join(dir, t.store.name+suffix))
		files, err = append(files, f), errors.Join(err, failure)
		return f
	}
	closeAll = func() {
		for _, p := range t.processes {
			p.close()
		}
		for _, f := range files {
			_ = f.Close()
		}
	}
	record := create("-history.jsonl")
	if err == nil {
		t.recorder, err = newRecorder(record.Name())
		files = append(files, t.file)
	}
	if err != nil {
		return closeAll, err
	}
	spec := nodeSpec{URL: t.url(), History: record.Name(), Jobs: cmp.Or(t.jobs, t.store.jobs), Origin: time.Now().Add(-now()), Broken: t.broken}
	t.history = newHistory(makeJobs(spec.Jobs, t.traits), record)
	for i := range nodeCount + 1 {
		p := &process{spec: spec, binary: t.binary, log: create(fmt.Sprintf("-node%d.log", i)), recorder: t.recorder}
		p.spec.Witness, p.spec.OneShot, p.spec.Skew = i == 0, i == nodeCount, t.randomSkew(rng)
		p.spec.Impatient = p.spec.OneShot || i%2 == 1 && !t.store.slowToAccept
		t.processes = append(t.processes, p)
		err = errors.Join(err, p.connect(t.server))
	}
	if t.nodes = t.processes[:nodeCount]; err != nil {
		return closeAll, err
	}
	return closeAll, forEach(t.nodes, (*process).start)
}

// awaitWork returns how long it takes from now until every job has been at work.
// More than limit is a violation, and far more an error.
func (t *trial) awaitWork(ctx context.Context, after string, limit time.Duration) (time.Duration, error) {
	var slowest *jobHistory
	for from := now(); pause(ctx, 50*time.Millisecond); {
		if err := t.history.catchUp(); err != nil {
			return 0, err
		}
		took, idle := t.history.resumed(from)
		if idle == nil {
			if took > limit && slowest != nil {
				t.history.violate(resumption, slowest, "resumed %v after %s", took, after)
			}
			return took, nil
		}
		if slowest = idle; now()-from > limit+time.Minute {
			serverLog := t.server.Log()
			return 0, t.nodes[0].failure(fmt.Errorf("%s has not run since %s; the end of the server's log:\n%s",
				idle.Name, after, serverLog[max(0, len(serverLog)-2000):]))
		}
	}
	return 0, ctx.Err()
}

// withExecutor calls do with a new client that has no proxy in its way.
func (t *trial) withExecutor(ctx context.Context, do func(*shedlock.Executor) error) error {
	store, err := providers.Open(ctx, t.url())
	if err != nil {
		return err
	}
	defer store.Close()
	t.traits = store.Traits()
	return do(shedlock.New(store, shedlock.WithLogger(quiet), shedlock.WithStoreTimeout(time.Minute)))
}

func (t *trial) probe(ctx context.Context) error {
	return t.withExecutor(ctx, func(exec *shedlock.Executor) error {
		c := shedlock.Config{Name: fmt.Sprint("probe-", now().Nanoseconds()), AtMostFor: lease}
		_, err := exec.Try(ctx, c, shedlock.AssertLocked)
		return err
	})
}

// checkAllFree looks for locks that outlast their nodes by more than a lease.
func (t *trial) checkAllFree(ctx context.Context) error {
	stopped := now()
	return t.withExecutor(ctx, func(exec *shedlock.Executor) error {
		for _, j := range t.history.jobs {
			for limit := stopped + max(lease, j.KeepAlive) + t.traits.Slack + t.grace; ; {
				asked := now()
				r, err := exec.Inspect(ctx, j.Name)
				if err != nil {
					return err
				}
				if r.Held && asked > limit {
					t.history.violate(noLeak, j, "still held after all nodes have stopped: %+v", r)
				}
				if !r.Held || asked > limit || !pause(ctx, 50*time.Millisecond) {
					break
				}
			}
		}
		return nil
	})
}
