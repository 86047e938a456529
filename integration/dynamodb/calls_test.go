package dynamodb_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
)

func TestRoundTrips(t *testing.T) {
	f := setUp(t)
	service := f.front()
	a, b := f.open(service.URL), f.open(service.URL)
	c := calls.Claim("job", long)
	c.Tick = time.Now().Truncate(time.Second)
	var g shedlock.Grant
	for i, step := range []func(){
		func() { g = f.Expect(a, c, shedlock.Granted) },
		func() { f.Refused(b, "job") },
		func() { f.Refused(b, "job") },
		func() { f.OK(a.Extend(t.Context(), shedlock.Extension{Grant: g, For: 2 * long})) },
		func() { f.Release(a, g) },
		func() { c.Owner += "-next"; f.Expect(a, c, shedlock.TickDone) },
		func() { g = f.Take(a, "job") },
		func() { f.OK(a.Release(t.Context(), shedlock.Release{Grant: g, Abandon: true})) },
	} {
		before := service.calls.Load()
		if step(); service.calls.Load() != before+1 {
			t.Errorf("step %d takes %d round trips", i, service.calls.Load()-before)
		}
	}
}

func TestRetriesOfTheSDK(t *testing.T) {
	f := setUp(t)
	service := f.front()
	p, rival := f.open(service.URL), f.open(f.endpoint)
	// loseReply lets the next write land, does something and cuts the connection.
	loseReply := func(meanwhile func()) {
		service.once(func(c call) *reply {
			service.pass(c)
			meanwhile()
			return nil
		})
	}
	c := calls.Claim("job", long)
	c.Tick = time.Now().Truncate(time.Second)
	loseReply(func() {})
	g := f.Expect(p, c, shedlock.Granted)
	if r, err := p.Inspect(t.Context(), "job"); err != nil || r.Token != g.Token {
		t.Errorf("grant %+v shows as %+v, error %v", g, r, err)
	}
	loseReply(func() {})
	f.OK(p.Extend(t.Context(), shedlock.Extension{Grant: g, For: 2 * long}))
	loseReply(func() { f.Take(rival, "job") })
	f.Release(p, g)
	f.Refused(p, "job")

	// Its own first attempt must not read as a tick that another node ran.
	config := shedlock.Config{Name: "brief", AtMostFor: long, Tick: c.Tick}
	loseReply(func() { f.javaUnlock("brief") })
	exec := shedlock.New(p, shedlock.WithStoreTimeout(time.Minute))
	_, err := exec.Acquire(t.Context(), config)
	f.Mentions(err, "ended before")
	for start := time.Now(); err != nil && time.Since(start) < time.Minute; time.Sleep(20 * time.Millisecond) {
		_, err = exec.Acquire(t.Context(), config)
	}
	f.OK(err)
}

func TestLateCopiesChangeNothing(t *testing.T) {
	f := setUp(t)
	service := f.front()
	p := f.open(service.URL)
	copies := make(chan call, 3)
	record := func(c call) *reply { copies <- c; return service.pass(c) }
	service.once(record)
	g := f.Take(p, "job")
	service.once(record)
	f.OK(p.Extend(t.Context(), shedlock.Extension{Grant: g, For: 2 * long}))
	service.once(record)
	f.OK(p.Release(t.Context(), shedlock.Release{Grant: g, Hold: long}))
	// The release comes a minute later.
	service.shift.Store(int64(time.Minute))
	_, err := p.Inspect(t.Context(), "job")
	f.OK(err)
	f.Release(p, g)
	for range cap(copies) {
		service.pass(<-copies)
	}
	f.Take(p, "job")
}

func TestAbandonWithoutTickKeepsTheLastTick(t *testing.T) {
	f := setUp(t)
	p := f.open(f.endpoint)
	tick := time.Now().Truncate(time.Second)
	item := javaItem("job", tick.Add(-time.Hour))
	item["lastTick"], item["previousTick"] = iso(tick), iso(tick.Add(-time.Hour))
	f.put(item)
	f.OK(p.Release(t.Context(), shedlock.Release{Grant: f.Take(p, "job"), Abandon: true}))
	if r, err := p.Inspect(t.Context(), "job"); err != nil || r.Held || !r.LastTick.Equal(tick) {
		t.Errorf("got %+v, error %v; want a free lock with tick %v", r, err, tick)
	}
}

func TestThrottlingIsRetried(t *testing.T) {
	f := setUp(t)
	service := f.front()
	exec := shedlock.New(f.open(service.URL, "max_attempts=1"), shedlock.WithStoreTimeout(time.Minute))
	for _, kind := range []string{"ProvisionedThroughputExceededException", "ThrottlingException", "TransactionConflictException", "ReplicatedWriteConflictException"} {
		service.once(func(call) *reply { return failure(kind) })
		if ran, err := exec.Run(t.Context(), shedlock.Config{Name: "job"}, func(context.Context) error { return nil }); !ran || err != nil {
			t.Errorf("%s: ran: %t, error: %v", kind, ran, err)
		}
	}
}

func TestListPages(t *testing.T) {
	f := setUp(t)
	p := f.open(f.endpoint)
	for first := 0; first < 1100; first += 25 {
		puts := make([]types.WriteRequest, 25)
		for i := range puts {
			puts[i].PutRequest = &types.PutRequest{Item: javaItem(fmt.Sprint((first+i)%2, "-", first+i), time.Now())}
		}
		_, err := f.client.BatchWriteItem(t.Context(), &sdk.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{f.table: puts}})
		f.OK(err)
	}
	for prefix, want := range map[string]int{"": 1100, "1-": 550, "none": 0} {
		found, pages := 0, 0
		f.OK(p.List(t.Context(), prefix, func(page []shedlock.Record) error {
			found, pages = found+len(page), pages+1
			return nil
		}))
		if found != want || pages != 2 {
			t.Errorf("prefix %q lists %d locks in %d pages, want %d in 2", prefix, found, pages, want)
		}
	}
}
