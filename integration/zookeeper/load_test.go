package zookeeper_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
	"github.com/shedlock-go/shedlock/integration/proxy"
)

func TestRoundTrips(t *testing.T) {
	f := setUp(t)
	link := proxy.New(t, f.server.Addr)
	a, b := f.open(link.URL(f.url)+"?session_timeout=40s"), f.open(link.URL(f.url)+"?session_timeout=40s")
	var g shedlock.Grant
	steps := []struct {
		name string
		want int
		do   func()
	}{
		{"acquire after another node", 2, func() { g = f.Take(a, "job") }},
		{"skip", 1, func() { f.Refused(b, "job") }},
		{"extend", 1, func() { f.OK(a.Extend(t.Context(), shedlock.Extension{Grant: g, For: long})) }},
		{"release", 1, func() { f.Release(a, g) }},
	}
	// A ping counts too, so the best of several tries does.
	best := map[string]int{}
	for try := range 4 {
		a = f.open(link.URL(f.url) + "?session_timeout=40s")
		for _, s := range steps {
			before := link.RoundTrips()
			s.do()
			if n := link.RoundTrips() - before; try == 0 || n < best[s.name] {
				best[s.name] = n
			}
		}
	}
	for _, s := range steps {
		if best[s.name] != s.want {
			t.Errorf("%s takes %d round trips, want %d", s.name, best[s.name], s.want)
		}
	}
}

// takeAll wants one batch to win every name, and returns the releases.
func (f *fixture) takeAll(p shedlock.Batcher, names []string) []shedlock.Release {
	f.Helper()
	claims, releases := make([]shedlock.Claim, len(names)), make([]shedlock.Release, len(names))
	for i, name := range names {
		claims[i] = calls.Claim(name, long)
		releases[i].Name, releases[i].Owner = name, claims[i].Owner
	}
	answers, err := p.AcquireBatch(f.Context(), claims)
	f.OK(err)
	for i, a := range answers {
		if a.Err != nil || a.Verdict != shedlock.Granted {
			f.Fatalf("claim %d: got %+v, want a grant", i, a)
		}
	}
	return releases
}

// A full batch of these is over the server's limit for a request.
func TestBatchOfLongestNames(t *testing.T) {
	f := setUp(t)
	p := f.open(f.url)
	size, _ := p.BatchLimits()
	names := make([]string, size)
	for i := range names {
		names[i] = fmt.Sprintf("%04d%s", i, strings.Repeat("😀", 255))
	}
	errs, err := p.ReleaseBatch(t.Context(), f.takeAll(p, names))
	f.OK(errors.Join(append(errs, err)...))
}

func TestDamagedRunRecordCanBeReplaced(t *testing.T) {
	f := setUp(t)
	p, ctx := f.open(f.url), t.Context()
	_, err := p.SwapRuns(ctx, []shedlock.RunRecord{{Name: "job", Data: "good"}})
	f.OK(err)
	_, err = f.conn.Set(f.base+"/.shedlock-runs/=job", []byte("garbage"), -1)
	f.OK(err)
	records, err := p.ReadRuns(ctx, []string{"job"})
	if f.OK(err); records[0].Data != "garbage" {
		t.Fatalf("got %+v", records)
	}
	if swapped, err := p.SwapRuns(ctx, records); err != nil || !swapped[0] {
		t.Errorf("swapped: %v, error %v", swapped, err)
	}
}

// The names alone are twice the client's initial buffer.
func TestListAmongManyChildren(t *testing.T) {
	f := setUp(t)
	p := f.open(f.url + "?session_timeout=40s")
	const children, step = 100_000, 4000
	for first := 0; first < children; first += step {
		ops := make([]any, step)
		for i := range ops {
			ops[i] = &zk.CreateRequest{Path: fmt.Sprintf("%s/nightly-report-for-tenant-%06d", f.base, (first+i)*4), Data: []byte(iso(time.Now())), Acl: anyone}
		}
		_, err := f.conn.Multi(ops...)
		f.OK(err)
	}
	found, pages := 0, 0
	f.OK(p.List(t.Context(), "nightly-report-for-tenant-07", func(page []shedlock.Record) error {
		found, pages = found+len(page), pages+1
		return nil
	}))
	if found != 2500 || pages < 3 {
		t.Errorf("listed %d locks in %d pages, want 2500 in several", found, pages)
	}
}
