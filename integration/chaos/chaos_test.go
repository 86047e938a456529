package main

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock/integration/servers"
)

func TestMain(m *testing.M) {
	beNodeIfAsked()
	os.Exit(m.Run())
}

// short is generous about time, which on a busy machine says nothing.
func short(t *testing.T, name string, p plan) *outcome {
	t.Helper()
	s := stores[slices.IndexFunc(stores, func(s *store) bool { return s.name == name })]
	p.seed, p.jobs, p.grace, p.binary = 1, 2*len(kinds), time.Minute, os.Args[0]
	o, err := p.try(t.Context(), s, t.Logf)
	servers.Require(t, err)
	t.Log(o.row(s))
	return o
}

// TestEveryKindOfFault goes once through the whole deck.
func TestEveryKindOfFault(t *testing.T) {
	for _, name := range []string{"postgres", "redis-volatile"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := short(t, name, plan{faults: 17, acquisitions: 500})
			if err := o.verdict(); err != nil {
				t.Fatal(err)
			}
			if _, later, _ := o.retried(); later == 0 {
				t.Error("no tick succeeded on a retry")
			}
		})
	}
}

func TestBrokenProviderIsCaught(t *testing.T) {
	t.Parallel()
	o := short(t, "redis", plan{faults: 8, acquisitions: 1000, broken: true})
	got := o.broken()
	for _, p := range []promise{exclusion, tickOnce, atLeast, fencing, spentTick, ending} {
		if got[p] == 0 || o.verdict() == nil {
			t.Errorf("the checker found %v, and no violation of %q", got, p)
		}
	}
}

func TestEachCheckFires(t *testing.T) {
	type run struct{ sent, start, alive, token, tick int64 }
	first := run{sent: 100, start: 101, alive: 110, token: 5, tick: 5}
	for want, second := range map[string]run{
		"":              {sent: 500, start: 501, alive: 510, token: 6, tick: 6},
		"exclusion":     {sent: 104, start: 105, alive: 120, token: 6, tick: 6},
		"hold":          {sent: 200, start: 201, alive: 210, token: 6, tick: 6},
		"order tick":    {sent: 500, start: 501, alive: 510, token: 6, tick: 5},
		"order":         {sent: 500, start: 501, alive: 510, token: 6, tick: 4},
		"fencing order": {sent: 500, start: 501, alive: 510, token: 5, tick: 6},
	} {
		h := newHistory([]job{{Name: "job", AtLeastFor: hold}}, nil)
		ms := func(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
		id := func(r run) runID { return runID{Job: "job", Sent: ms(r.sent)} }
		for _, r := range []run{first, second} {
			h.add(event{Kind: started, Run: id(r), At: ms(r.start), Token: r.token, Tick: time.Unix(r.tick, 0)})
			h.add(event{Kind: wrote, Run: id(r)})
			h.add(event{Kind: alive, Run: id(r), At: ms(r.alive)})
		}
		h.add(event{Kind: wrote, Run: id(first)})
		o := &outcome{history: h}
		o.finish(false)
		var got []string
		for _, p := range slices.Sorted(maps.Keys(o.broken())) {
			got = append(got, string(p))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v: got %q, want %q", second, got, want)
		}
	}
}

func TestGrowthFailsASoak(t *testing.T) {
	for growth, want := range map[int]int{0: 0, 20: 1} {
		o := &outcome{history: newHistory(nil, nil)}
		for i := range 100 {
			o.add(event{Kind: sampled, Heap: 1000 + growth*i, Goroutines: 50})
		}
		if o.finish(true); o.broken()[noLeak] != want {
			t.Errorf("growth %d: got %v", growth, o.violations)
		}
	}
}
