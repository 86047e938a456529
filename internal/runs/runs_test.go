package runs

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

const (
	tick Time = 1_800_000_000_000
	hour Time = 3_600_000
)

func owner(n int, claimed Time) string { return "host:1:id-" + strconv.Itoa(n) + Mark(claimed) }

// attempt makes attempt n at tick, if it is admitted at now, and ends it as given.
func attempt(r *Record, p *Policy, n int, now Time, end Run) Verdict {
	run := Run{Tick: tick, Owner: owner(n, 0), Started: now, Manual: end.Manual}
	lastTick := tick
	if len(r.Runs) == 0 {
		lastTick -= hour
	}
	verdict := r.Admit(p, &run, lastTick, now)
	if verdict == Admitted {
		r.Start(p, run, true)
		run.Ended, run.Outcome, run.Shutdown = now, end.Outcome, end.Shutdown
		r.End(run, true)
		r.GiveUp(p, tick, now)
	}
	return verdict
}

func TestWhatALockSaysOfARunThatWroteNothing(t *testing.T) {
	known := Record{Format: format, Floor: tick - hour}
	for name, tc := range map[string]struct {
		record Record
		lock   Lock
		want   Outcome
	}{
		"live":                     {known, Lock{Held: true, Owner: owner(1, tick), LastTick: tick}, Running},
		"ended":                    {known, Lock{Owner: owner(1, tick), LastTick: tick}, Interrupted},
		"abandoned":                {Record{Format: format}, Lock{Owner: owner(1, tick), LastTick: tick - hour}, ""},
		"a retry's claim":          {known, Lock{Owner: owner(1, 0), LastTick: tick}, ""},
		"an older version":         {known, Lock{Owner: "host:1:id-1", LastTick: tick}, ""},
		"an id that starts with t": {known, Lock{Owner: "host:1" + Mark(tick), LastTick: tick}, ""},
		"Java":                     {known, Lock{Owner: "host", LastTick: tick}, ""},
		"the record was lost":      {Record{}, Lock{Owner: owner(1, tick), LastTick: tick}, ""},
		"the run was dropped":      {Record{Format: format, Floor: tick}, Lock{Owner: owner(1, tick), LastTick: tick}, ""},
	} {
		locks := []Lock{tc.lock}
		tc.record.Observe(locks, tick+1)
		var got Outcome
		for _, run := range tc.record.History(locks) {
			got += run.Outcome
		}
		if got != tc.want {
			t.Errorf("%s: outcome %q, want %q", name, got, tc.want)
		}
	}
}

func TestTheDelayDoublesAndAShutdownIsFree(t *testing.T) {
	var r Record
	p := &Policy{Retries: 4, RetryDelay: 20 * time.Minute}
	var waits []time.Duration
	now := tick
	for n := 1; attempt(&r, p, n, now, Run{Outcome: Interrupted, Shutdown: n == 2}) == Admitted; n++ {
		if retry, wait := r.Retry(p, now); retry != 0 {
			waits, now = append(waits, wait), now.Add(wait)
			if wait > 0 && attempt(&r, p, 0, now-1, Run{}) != NotYet {
				t.Fatalf("attempt %d was let in early", n+1)
			}
		}
	}
	if want := []time.Duration{20 * time.Minute, 0, 40 * time.Minute, time.Hour, time.Hour}; !slices.Equal(waits, want) || !r.Runs[5].GivenUp {
		t.Errorf("waits %v, want %v; runs %+v", waits, want, r.Runs)
	}
}

func TestALateEnding(t *testing.T) {
	for name, tc := range map[string]struct {
		retried, holding bool
		want             Outcome
	}{
		"corrects the verdict":              {want: Succeeded},
		"not once a retry has begun":        {retried: true, want: Interrupted},
		"not if the lock was taken from it": {holding: true, want: Interrupted},
	} {
		var r Record
		p, run := &Policy{Retries: 1}, Run{Tick: tick, Attempt: 1, Owner: owner(1, tick), Started: tick}
		r.Start(p, run, true)
		r.Observe([]Lock{{LastTick: tick}}, tick+1)
		if tc.retried {
			attempt(&r, p, 2, tick+2, Run{Outcome: Failed})
		}
		later := slices.Clone(r.Runs[1:])
		run.Outcome = Succeeded
		r.Start(p, run, tc.holding)
		r.End(run, tc.holding)
		if r.Runs[0].Outcome != tc.want || r.Runs[0].Open != tc.holding || !slices.Equal(r.Runs[1:], later) {
			t.Errorf("%s: %+v", name, r.Runs)
		}
	}
}

func TestAReportIsMadeOnceUnlessItsReporterDies(t *testing.T) {
	var r Record
	attempt(&r, &Policy{}, 1, tick, Run{Outcome: Failed})
	late := tick.Add(reportTime)
	first, repeated, rival := r.TakeReports("a", tick), r.TakeReports("a", tick), r.TakeReports("b", late-1)
	heir := r.TakeReports("b", late)
	if len(first) != 1 || len(repeated) != 1 || len(rival) != 0 || len(heir) != 1 {
		t.Fatalf("taken: %v, %v, %v, %v", first, repeated, rival, heir)
	}
	if r.Reported(heir); len(r.TakeReports("c", late+hour)) > 0 {
		t.Error("a report that was made is taken again")
	}
}

func TestMissedTicksAreTakenOnce(t *testing.T) {
	var r Record
	for i, tc := range []struct {
		reporter           string
		lastTick, to, from Time
	}{{"a", 10, 30, 10}, {"a", 10, 30, 10}, {"b", 10, 30, 30}, {"c", 10, 49, 30}, {"d", 70, 89, 70}, {"e", 50, 69, 50}} {
		if from := r.TakeMissed(tc.reporter, tc.lastTick, tc.to); from != tc.from {
			t.Errorf("step %d: from %d, want %d", i, from, tc.from)
		}
	}
}

func TestAPauseIsNotFinalWhileAReleaseMayUndoIt(t *testing.T) {
	var r Record
	p := &Policy{FixedDelay: time.Hour}
	attempt(&r, p, 1, tick, Run{Outcome: Succeeded})
	r.Release(p, r.Runs[0], p.FixedDelay, tick)
	r.Pause = &Pause{ID: "p", For: 1000}
	l := Lock{Held: true, Owner: owner(1, 0)}
	if step := r.StepPause(l, tick); step != KeepLock || r.HoldFor(tick) != time.Hour {
		t.Fatalf("step %d for %v, want to keep the lock for the longer delay", step, r.HoldFor(tick))
	}
	if r.ConfirmPause("p", l.Owner, l, tick) || !r.ConfirmPause("p", l.Owner, l, tick.Add(ReleaseTime)) {
		t.Error("want it confirmed only after the release's time")
	}
}

func TestARecordStaysSmall(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		return strings.Repeat([]string{"x", `"`, "\u2028", "\x00", "\xff", "界"}[random.IntN(6)], random.IntN(600))
	}
	var r Record
	p := &Policy{Retries: 1, Schedule: strings.Repeat(`"`, 999), CatchUp: true}
	attempt(&r, p, 0, tick, Run{Outcome: Failed})
	for n := 1; n < 100; n++ {
		run := Run{Tick: tick - Time(n), Attempt: 1000, Owner: strings.Repeat("h", 100) + owner(n, tick), Started: tick, Manual: true}
		r.Start(p, run, true)
		run.Outcome, run.Error = Failed, ErrorText(text())
		r.End(run, true)
		r.Pause = &Pause{ID: "p", Reason: clip(text())}

		data := r.Encode()
		decoded, err := Decode(data)
		if err != nil || !reflect.DeepEqual(decoded, r) || len(data) > MaxBytes || !utf8.ValidString(data) || strings.Contains(data, "\x00") {
			t.Fatalf("%d bytes, %v: %s", len(data), err, data)
		}
		if retry, _ := r.Retry(p, tick); len(r.Runs) != min(n+1, MaxRuns) || retry != tick || r.Runs[len(r.Runs)-1].Error != run.Error {
			t.Fatalf("after %d runs: %s", n, data)
		}
	}
}

func TestErrorTextHasNoPasswords(t *testing.T) {
	for text, want := range map[string]string{
		"dial postgres://app:s3c:r@t@db/x: refused": "dial postgres://app:***@db/x: refused",
		"nats://hunter2@queue":                      "nats://***@queue",
		"redis://:hunter2@cache":                    "redis://:***@cache",
		"app:hunter2@tcp(db:3306)/x":                "app:***@tcp(db:3306)/x",
		"host=db Password='a b' user=app":           "host=db Password=*** user=app",
		`{"secret_key": "a b", "n": 1}`:             `{"secret_key": ***, "n": 1}`,
		"GET /x?token=abc&page=2":                   "GET /x?token=***&page=2",
		"psql --password abc\nBearer xyz":           "psql --password *** Bearer ***",
		"http://host:8080/a failed at 12:30":        "http://host:8080/a failed at 12:30",

		strings.Repeat(".", 245) + "a://u:hunter2@db": strings.Repeat(".", 245) + "a://u:***@d",
	} {
		if got := ErrorText(text); got != want {
			t.Errorf("ErrorText(%q) = %q, want %q", text, got, want)
		}
	}
}
