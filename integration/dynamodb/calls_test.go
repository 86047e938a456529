package dynamodb_test

import (
	"bytes"
	"context"
	"errors"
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
	for _, step := range []struct {
		name string
		want int64
		do   func()
	}{
		{"acquire", 2, func() { g = f.Expect(a, c, shedlock.Granted) }},
		{"skip", 1, func() { f.Refused(b, "job") }},
		{"extend", 1, func() { f.OK(a.Extend(t.Context(), shedlock.Extension{Grant: g, For: 2 * long})) }},
		{"release", 1, func() { f.Release(a, g) }},
		{"skip a tick", 1, func() { f.Expect(b, c, shedlock.TickDone) }},
		{"acquire after another node", 2, func() { g = f.Take(b, "job") }},
		{"abandon", 1, func() { f.OK(b.Release(t.Context(), shedlock.Release{Grant: g, Abandon: true})) }},
	} {
		before := service.calls.Load()
		if step.do(); service.calls.Load() != before+step.want {
			t.Errorf("%s takes %d round trips, want %d", step.name, service.calls.Load()-before, step.want)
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
	exec := shedlock.New(p, shedlock.WithStoreTimeout(time.Minute))
	config := shedlock.Config{Name: "job", AtMostFor: long, Tick: time.Now().Truncate(time.Second)}
	loseReply(func() {})
	l, err := exec.Acquire(t.Context(), config)
	f.OK(err)
	if r, err := p.Inspect(t.Context(), "job"); err != nil || r.Token != l.Token() {
		t.Errorf("token %d shows as %+v, error %v", l.Token(), r, err)
	}
	loseReply(func() {})
	f.OK(l.Extend(t.Context(), 2*long))
	loseReply(func() { f.Take(rival, "job") })
	f.OK(l.Release(t.Context()))
	f.Refused(p, "job")

	// Its own first attempt must not spend a tick that nobody ran.
	config.Name = "brief"
	loseReply(func() { f.javaUnlock("brief") })
	_, err = exec.Acquire(t.Context(), config)
	for start := time.Now(); err != nil && time.Since(start) < time.Minute; time.Sleep(20 * time.Millisecond) {
		_, err = exec.Acquire(t.Context(), config)
	}
	f.OK(err)

	// Nor may a run record that was stored read as one that was not.
	loseReply(func() {})
	if swapped, err := p.SwapRuns(t.Context(), []shedlock.RunRecord{{Name: "job", Data: "x"}}); err == nil && !swapped[0] {
		t.Error("a swap that landed is reported as refused")
	}
}

func TestRunRecordsDenied(t *testing.T) {
	f := setUp(t)
	service := f.front()
	p := f.open(service.URL)
	service.handle(func(c call) *reply {
		if bytes.Contains(c.body, []byte(`\truns`)) {
			return failure("AccessDeniedException")
		}
		return service.pass(c)
	})
	_, err := p.ReadRuns(t.Context(), []string{"job"})
	f.Is(err, errors.ErrUnsupported)
	f.Take(p, "job")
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
