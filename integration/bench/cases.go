package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/shedlock-go/shedlock/integration/proxy"
)

const bigTable = 100_000

// A workload is what each caller does in a loop.
type workload string

const (
	// lock takes and releases a name that was used before.
	lock workload = "lock"
	// skip asks for a name that another node holds.
	skip workload = "skip"
	// fresh takes and releases a name that was never used.
	fresh workload = "new"
	// ticked is lock with a new tick each time.
	ticked workload = "tick"
)

// The conditions that a case may add.
const (
	delayed = "1ms"
	crowded = "100k"
)

type benchCase struct {
	workload  workload
	callers   int
	condition string
}

func (c benchCase) String() string {
	if c.condition == "" {
		return fmt.Sprintf("%s/%d", c.workload, c.callers)
	}
	return fmt.Sprintf("%s/%d/%s", c.workload, c.callers, c.condition)
}

// The cases that leave many records behind come last.
var (
	smallCases = []benchCase{
		{lock, 1, ""}, {lock, 16, ""}, {lock, 256, ""}, {lock, 4096, ""},
		{skip, 1, ""}, {skip, 16, ""}, {skip, 256, ""}, {skip, 4096, ""},
		{ticked, 1, ""}, {ticked, 256, ""},
		{lock, 1, delayed}, {lock, 16, delayed}, {lock, 256, delayed}, {skip, 256, delayed},
		{fresh, 1, ""}, {fresh, 256, ""},
	}
	bigCases = []benchCase{{lock, 1, crowded}, {lock, 256, crowded}, {skip, 256, crowded}}
)

// goal returns the ratio to the fastest peer that a case should reach, or zero.
func (t *target) goal(c benchCase) float64 {
	switch c {
	case benchCase{lock, 1, ""}, benchCase{skip, 1, ""}:
		return 0.9
	case benchCase{lock, 256, ""}:
		return t.lockGoal
	case benchCase{skip, 256, ""}:
		return t.skipGoal
	}
	return 0
}

func (s *settings) measureStore(ctx context.Context, t *target, rep *report) error {
	server, err := t.server.Start(ctx)
	if err != nil {
		return err
	}
	defer server.Stop() //nolint:errcheck // The figures stand however the server ends.
	o, err := t.openOurs(ctx, server.URL)
	if err != nil {
		return err
	}
	defer o.Close()

	var failures error
	if t.jit {
		_, failures = (&settings{rounds: 5, round: time.Second}).measure(ctx, t, benchCase{lock, 16, ""}, server.URL)
	}
	measure := func(cases []benchCase) {
		for _, c := range cases {
			if !s.cases.MatchString(c.String()) || t.slow && (c.callers > 256 || c.condition == crowded) ||
				c.condition == delayed && (t.direct || server.Addr == "") || c.workload == ticked && o.Traits().NoTicks {
				continue
			}
			r, err := s.measureOverLink(ctx, t, c, server.URL, server.Addr)
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("%v: %w", c, err))
				continue
			}
			rep.rows = append(rep.rows, r)
			log.Print(r.progress(s.verbose))
		}
	}
	measure(smallCases)
	for _, scenario := range scenarios {
		if (!t.slow || !scenario.crowd) && s.cases.MatchString(scenario.name) {
			figure, err := scenario.run(ctx, t, server.URL)
			if err != nil {
				figure, failures = "failed", errors.Join(failures, fmt.Errorf("%s: %w", scenario.name, err))
			}
			rep.note(t.name, scenario.name, figure)
			log.Printf("%s %s: %s", t.name, scenario.name, figure)
		}
	}
	if t.slow || !slices.ContainsFunc(bigCases, func(c benchCase) bool { return s.cases.MatchString(c.String()) }) {
		return failures
	}
	// The scenario that lists 100,000 locks leaves them there.
	if !s.cases.MatchString(bigListing) {
		if err := fill(ctx, o, "big-", bigTable); err != nil {
			return errors.Join(failures, err)
		}
	}
	measure(bigCases)
	return failures
}

func (s *settings) measureOverLink(ctx context.Context, t *target, c benchCase, url, addr string) (row, error) {
	if c.condition == delayed {
		link, err := proxy.Listen(addr)
		if err != nil {
			return row{}, err
		}
		defer link.Close()
		link.Delay(0, time.Millisecond)
		url = link.URL(url)
	}
	return s.measure(ctx, t, c, url)
}
