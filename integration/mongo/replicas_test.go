package mongo_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

// careless are the worst settings that a user's client could have.
const careless = "w=0&readPreference=secondary&readConcernLevel=available"

func TestClientSettingsAreOverruled(t *testing.T) {
	t.Parallel()
	s := servers.Shared(t, servers.MongoReplicaSet)
	var sent []*event.CommandStartedEvent
	monitor := &event.CommandMonitor{Started: func(_ context.Context, e *event.CommandStartedEvent) { sent = append(sent, e) }}
	shouting := bson.NewRegistry()
	shouting.RegisterTypeEncoder(reflect.TypeFor[string](), bson.ValueEncoderFunc(func(_ bson.EncodeContext, w bson.ValueWriter, v reflect.Value) error {
		return w.WriteString(strings.ToUpper(v.String()))
	}))
	f := newFixture(t, with(s.URL, careless), options.Client().SetMonitor(monitor).SetRegistry(shouting))

	g := f.take("job")
	must(t, f.Extend(f.ctx, shedlock.Extension{Grant: g, For: long}))
	f.inBatch(newClaim("other"))
	seen := f.inspect("job")
	if seen.Owner != g.Owner {
		t.Errorf("grant %+v shows as %+v", g, seen)
	}
	f.release(g)
	must(t, f.Unlock(f.ctx, seen, true))
	must(t, f.List(f.ctx, "", func([]shedlock.Record) error { return nil }))

	primary, err := servers.MongoPrimary(f.ctx, s)
	must(t, err)
	if len(sent) < 7 {
		t.Fatalf("saw only %d commands", len(sent))
	}
	for _, e := range sent {
		concern := e.Command.Lookup("writeConcern", "w")
		if e.CommandName == "aggregate" && !strings.Contains(e.Command.String(), "$merge") {
			concern = e.Command.Lookup("readConcern", "level")
		}
		if level, _ := concern.StringValueOK(); level != "majority" || !strings.HasPrefix(e.ConnectionID, primary.Addr) {
			t.Errorf("%s got %v; the primary is %s", e.ConnectionID, e.Command, primary.Addr)
		}
	}
}

func TestLockIsOutsideTheCallersTransaction(t *testing.T) {
	t.Parallel()
	f := newFixture(t, servers.Shared(t, servers.MongoReplicaSet).URL)
	f.release(f.take("job"))
	rollBack := errors.New("roll back")
	session, err := f.locks.Database().Client().StartSession()
	must(t, err)
	defer session.EndSession(f.ctx)
	_, err = session.WithTransaction(f.ctx, func(ctx context.Context) (any, error) {
		if _, err := f.locks.InsertOne(ctx, bson.M{"_id": "the caller's work"}); err != nil {
			return nil, err
		}
		if _, err := executor(f.Provider).Acquire(ctx, shedlock.Config{Name: "job", AtMostFor: long}); err != nil {
			return nil, err
		}
		return nil, rollBack
	})
	if !errors.Is(err, rollBack) {
		t.Fatal(err)
	}
	f.expect(newClaim("job"), shedlock.Held)
}

func TestDocumentInAnOpenTransactionBlocksNoOthers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, servers.Shared(t, servers.MongoReplicaSet).URL)
	f.release(f.take("job0"))
	exec := executor(f.Provider)
	session, err := f.locks.Database().Client().StartSession()
	must(t, err)
	defer session.EndSession(f.ctx)
	var blocked, others sync.WaitGroup
	run := func(name string) {
		if _, err := exec.Run(f.ctx, shedlock.Config{Name: name, AtMostFor: long}, func(context.Context) error { return nil }); err != nil {
			t.Error(err)
		}
	}
	_, err = session.WithTransaction(f.ctx, func(ctx context.Context) (any, error) {
		if _, err := f.locks.UpdateByID(ctx, "job0", bson.M{"$set": bson.M{"note": "edited"}}); err != nil {
			return nil, err
		}
		for i := 1; i <= 40; i++ {
			others.Go(func() { run(fmt.Sprint("job", i)) })
			if i%10 == 5 {
				blocked.Go(func() { run("job0") })
			}
		}
		// The transaction stays open until the others are through.
		others.Wait()
		return nil, nil
	})
	must(t, err)
	blocked.Wait()
	if _, err := f.stored("job0").LookupErr("note"); err != nil {
		t.Fatal("the transaction was not committed")
	}
}

// TestFaults has its subtests take turns on one replica set.
func TestFaults(t *testing.T) {
	t.Parallel()
	s := servers.Private(t, servers.MongoReplicaSet, "--setParameter", "enableTestCommands=1")
	t.Run("NoMajority", func(t *testing.T) { testNoMajority(t, s) })
	t.Run("Imitation", func(t *testing.T) { testImitation(t, s) })
	t.Run("Secondary", func(t *testing.T) { testSecondary(t, s) })
	t.Run("Failover", func(t *testing.T) { testFailover(t, s) })
}

// The primary has the writes, but could still lose them in an election.
func testNoMajority(t *testing.T, s *servers.Server) {
	var w watcher
	f := newFixture(t, with(s.URL, careless), w.options())
	held := f.take("held")
	f.release(f.take("known"))
	replicate := func(on bool) {
		mode := map[bool]string{true: "off", false: "alwaysOn"}[on]
		for _, m := range s.Members {
			admin := connect(t, m.URL).Client().Database("admin")
			must(t, admin.RunCommand(f.ctx, bson.D{{Key: "configureFailPoint", Value: "stopReplProducer"}, {Key: "mode", Value: mode}}).Err())
		}
	}
	briefly := func(call func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(f.ctx, 300*time.Millisecond)
		defer cancel()
		return call(ctx)
	}
	alone := func(c shedlock.Claim) func(context.Context) error {
		return func(ctx context.Context) error { _, err := f.Acquire(ctx, c); return err }
	}
	together := func(cs ...shedlock.Claim) func(context.Context) error {
		return func(ctx context.Context) error { _, err := f.AcquireBatch(ctx, cs); return err }
	}
	plain, ticked, known := newClaim("plain"), withTick(newClaim("ticked"), time.Unix(1, 0)), newClaim("known")

	// An earlier try of a claim lands between the write and the read of its batch.
	late := newClaim("late")
	w.beforeNextRead(func() {
		replicate(false)
		if briefly(alone(late)) == nil {
			t.Error("a claim succeeded")
		}
	})
	ctx, cancel := context.WithTimeout(f.ctx, 2*time.Second)
	defer cancel()
	if answers, err := f.AcquireBatch(ctx, []shedlock.Claim{late}); err == nil {
		t.Errorf("a batch found %+v", answers)
	}
	if w.beforeRead.Swap(nil) != nil {
		replicate(false) // The machine was too slow to reach the read.
	}
	for i, call := range []func(context.Context) error{
		alone(plain), alone(plain), alone(ticked), alone(ticked), together(known), together(known, plain, ticked),
		func(ctx context.Context) error { return f.Extend(ctx, shedlock.Extension{Grant: held, For: 2 * long}) },
	} {
		if err := briefly(call); err == nil || errors.Is(err, shedlock.ErrLost) {
			t.Errorf("call %d: got error %v", i, err)
		}
	}
	replicate(true)
	for _, c := range []shedlock.Claim{plain, ticked, known, late} {
		eventually(t, c.Name+" is granted", func() bool {
			a, _ := f.Acquire(f.ctx, c)
			return a.Verdict == shedlock.Granted
		})
	}
}

// The server answers one client as DocumentDB answers a stage that it lacks.
func testImitation(t *testing.T, s *servers.Server) {
	must(t, connect(t, s.URL).Client().Database("admin").RunCommand(t.Context(), bson.D{
		{Key: "configureFailPoint", Value: "failCommand"}, {Key: "mode", Value: "alwaysOn"},
		{Key: "data", Value: bson.M{"failCommands": bson.A{"aggregate"}, "errorCode": 304, "appName": "imitation"}},
	}).Err())
	storeURL := with(s.URL, "appName=imitation")
	refused(t, patience, storeURL, "DocumentDB")
	f := newFixture(t, storeURL)
	if a, err := f.Acquire(f.ctx, newClaim("job")); !errors.Is(err, shedlock.ErrConfig) {
		t.Errorf("a claim through the user's own client got %+v and error %v", a, err)
	}
}

func testSecondary(t *testing.T, s *servers.Server) {
	primary, err := servers.MongoPrimary(t.Context(), s)
	must(t, err)
	secondary := s.Members[0]
	if secondary == primary {
		secondary = s.Members[1]
	}
	f := newFixture(t, secondary.URL)
	if a, err := f.Acquire(f.ctx, newClaim("job")); err == nil {
		t.Errorf("a secondary answered %+v", a)
	}
	f.finds("replication", shedlock.Danger, "not the primary")
	newFixture(t, s.URL).finds("replication", shedlock.Healthy, "majority")
}

func testFailover(t *testing.T, s *servers.Server) {
	f := newFixture(t, s.URL)
	exec, c := executor(f.Provider), shedlock.Config{Name: "job", AtMostFor: long}
	first, err := exec.Acquire(f.ctx, c)
	must(t, err)
	primary, err := servers.MongoPrimary(f.ctx, s)
	must(t, err)
	must(t, primary.Kill())

	if _, err := exec.Acquire(f.ctx, c); !errors.Is(err, shedlock.ErrHeld) {
		t.Fatalf("a rival across an election: %v", err)
	}
	must(t, errors.Join(first.Extend(f.ctx, 2*long), first.Release(f.ctx)))
	second, err := exec.Acquire(f.ctx, c)
	must(t, err)
	if second.Token() <= first.Token() {
		t.Fatalf("token %d follows %d", second.Token(), first.Token())
	}
}
