package main

import (
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

// at returns an event of a node about a tick, which it asked for on time.
func at(kind eventKind, pid int, tick int64) event {
	sent := time.Duration(tick) * time.Second
	return event{Kind: kind, Run: runID{"job", pid, sent}, Tick: time.Unix(tick, 0), At: sent + time.Millisecond, Token: 10*tick + int64(pid)}
}

func scheduledHistory(j job, events ...event) *history {
	j.Config, j.period = shedlock.Config{Name: "job"}, time.Second
	h := newHistory([]job{j}, nil)
	for _, e := range events {
		h.add(e)
	}
	return h
}

func TestEveryTickIsAccountedFor(t *testing.T) {
	both, oneShot := at(missed, 1, 2), at(started, 2, 3)
	both.Count, oneShot.OneShot = 2, true
	block := event{Kind: blocked, At: time.Second, Until: 5 * time.Second}
	// Ticks 1 and 4 run.
	for name, c := range map[string]struct {
		events []event
		open   int
	}{
		"silence":                {nil, 2},
		"reported as missed":     {[]event{both}, 0},
		"one reported":           {[]event{at(missed, 1, 2)}, 1},
		"refused":                {[]event{at(asked, 2, 3), at(refused, 2, 3), at(killed, 2, 3)}, 2},
		"killed while asking":    {[]event{at(asked, 2, 3), at(killed, 2, 3)}, 0},
		"killed a tick earlier":  {[]event{at(asked, 2, 2), at(killed, 2, 2)}, 1},
		"shut down while asking": {[]event{at(asked, 2, 3), at(exited, 2, 3)}, 2},
		"a lost reply":           {[]event{at(asked, 2, 3), at(unanswered, 2, 3)}, 0},
		"a claim that was late":  {[]event{at(asked, 2, 3), at(unanswered, 2, 3), block}, 2},
		"a one-shot won":         {[]event{oneShot}, 0},
	} {
		h := scheduledHistory(job{}, append(append([]event{at(started, 1, 1)}, c.events...), at(started, 1, 4))...)
		if open := h.openTicks(time.Unix(4, 0)); len(open) != c.open {
			t.Errorf("%s: got %v, want %d ticks", name, open, c.open)
		}
	}
}

func TestEachRetryCheckFires(t *testing.T) {
	// attempt is an event of that attempt at tick 1, by a node of the same number.
	attempt := func(kind eventKind, n int) event {
		e := at(kind, n, 1)
		e.Attempt, e.Run.Sent, e.At = n, time.Duration(n)*time.Second, time.Duration(n)*time.Second+time.Millisecond
		return e
	}
	first, second := attempt(started, 1), attempt(started, 2)
	twin, lingers := second, attempt(alive, 1)
	twin.Attempt, lingers.At = 1, time.Minute
	pause := event{Kind: paused, Run: runID{Job: "job"}, At: 1500 * time.Millisecond, Until: time.Minute}
	for name, c := range map[string]struct {
		job    job
		events []event
		want   promise
	}{
		"a retry succeeds":          {events: []event{second, attempt(finished, 2), attempt(recorded, 2)}},
		"given up":                  {events: []event{attempt(gaveUp, 1)}},
		"an unrecorded success":     {events: []event{attempt(finished, 1), attempt(succeeded, 1), second}},
		"killed and forgotten":      {events: []event{attempt(killed, 1)}, want: ending},
		"run but called missed":     {events: []event{attempt(missed, 2)}, want: ending},
		"given up with no need":     {job: job{mustSucceed: true}, events: []event{attempt(gaveUp, 1)}, want: ending},
		"a retry after the success": {events: []event{attempt(finished, 1), attempt(recorded, 1), second}, want: lastSuccess},
		"a false success":           {events: []event{attempt(recorded, 1)}, want: lastSuccess},
		"one attempt twice":         {events: []event{twin, attempt(gaveUp, 2)}, want: tickOnce},
		"attempts overlap":          {events: []event{second, attempt(alive, 2), lingers, attempt(gaveUp, 2)}, want: exclusion},
		"a start in a pause":        {events: []event{pause, second, attempt(gaveUp, 2)}, want: pauseHolds},
	} {
		c.job.retries = 3
		h := scheduledHistory(c.job, append([]event{first}, c.events...)...)
		h.check()
		got := append(h.violations, h.openTicks(time.Unix(1, 0))...)
		if c.want == "" && len(got) > 0 || c.want != "" && (len(got) != 1 || got[0].promise != c.want) {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}

func TestOnlyWhatNobodyKnewIsTracedToARestart(t *testing.T) {
	wipe, again := event{Kind: wiped, At: 3 * time.Second, Until: 6 * time.Second}, at(started, 2, 7)
	again.Tick = time.Unix(1, 0)
	for name, c := range map[string]struct {
		events []event
		traced bool
	}{
		"the holder had gone":    {[]event{at(exited, 1, 2), wipe}, true},
		"the holder lived":       {[]event{wipe, at(exited, 1, 7)}, false},
		"no restart":             {[]event{at(exited, 1, 2)}, false},
		"a restart after it all": {[]event{at(exited, 1, 2), {Kind: wiped, At: 8 * time.Second, Until: 9 * time.Second}}, false},
	} {
		h := scheduledHistory(job{}, append(append([]event{at(started, 1, 1)}, c.events...), again)...)
		if h.check(); c.traced != (h.traced == 1) || c.traced != (len(h.violations) == 0) {
			t.Errorf("%s: traced %d, violations %v", name, h.traced, h.violations)
		}
	}
}
