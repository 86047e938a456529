package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

type records = iter.Seq2[shedlock.Status, error]

func listing(err error, rs ...shedlock.Record) records {
	return func(yield func(shedlock.Status, error) bool) {
		for _, r := range rs {
			if !yield(shedlock.Status{Record: r}, nil) {
				return
			}
		}
		if err != nil {
			yield(shedlock.Status{}, err)
		}
	}
}

func TestTableIsSortedAndAligned(t *testing.T) {
	var out strings.Builder
	at := time.Date(2026, 1, 2, 3, 4, 5, 6e6, time.FixedZone("", 3600))
	err := listTable(&out, listing(nil,
		shedlock.Record{Name: "报表", Held: true, Owner: "web-1", Since: at, Left: 90200 * time.Millisecond, LastTick: at},
		shedlock.Record{Name: "cafe\u0301", Owner: "a\tb\n"},
		shedlock.Record{Name: "long", Held: true, Left: time.Until(time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC))},
	))
	want := "" +
		"NAME  STATE  OWNER           SINCE                 LEFT       LAST TICK                 LAST OUTCOME  REASON\n" +
		"cafe\u0301  free   a\\u0009b\\u000a  -                     -          -                         -             -\n" +
		"long  held   -               -                     unlimited  -                         -             -\n" +
		"报表  held   web-1           2026-01-02T02:04:05Z  1m30s      2026-01-02T02:04:05.006Z  -             -\n"
	if err != nil || out.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &out, want)
	}
}

func TestLastOutcomeIsNotThatOfAnEarlierTick(t *testing.T) {
	tick := time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	s := shedlock.Status{LastTick: tick, Runs: []shedlock.Run{{Tick: tick, Outcome: shedlock.Failed}}}
	if got := lastOutcome(s); got != "failed" {
		t.Errorf("got %q", got)
	}
	if s.LastTick = tick.Add(time.Hour); lastOutcome(s) != "" {
		t.Errorf("a tick that is not recorded shows as %q", lastOutcome(s))
	}
}

func TestControlCharactersAreEscaped(t *testing.T) {
	const hostile = "a\x1b[2J\r\x7f\u009b\u202e\u2028\U000e0001\\z"
	var table, array strings.Builder
	r := shedlock.Record{Name: hostile, Owner: "\x9b\xff"}
	if err := errors.Join(listTable(escapeWriter{&table}, listing(nil, r)), listJSON(escapeWriter{&array}, listing(nil, r))); err != nil {
		t.Fatal(err)
	}
	for _, r := range table.String() + array.String() {
		if r != '\n' && r != '\ufffd' && (r < ' ' || r > '~') {
			t.Errorf("%U reached the output", r)
		}
	}
	var locks []listedLock
	if err := json.Unmarshal([]byte(array.String()), &locks); err != nil || locks[0].Name != hostile {
		t.Errorf("the JSON reads back as %+v, %v", locks, err)
	}
}

type lineCounter struct{ lines int }

func (c *lineCounter) Write(p []byte) (int, error) {
	c.lines += strings.Count(string(p), "\n")
	return len(p), nil
}

func TestListHoldsBackOneChunkAtMost(t *testing.T) {
	const total = 3*listChunk + 1
	for name, list := range map[string]func(io.Writer, records) error{"table": listTable, "json": listJSON} {
		var out lineCounter
		err := list(&out, func(yield func(shedlock.Status, error) bool) {
			for i := 0; i < total && yield(shedlock.Status{Name: fmt.Sprint(i)}, nil); i++ {
				if i-out.lines > listChunk {
					t.Fatalf("%s: %d lines are out after %d records", name, out.lines, i)
				}
			}
		})
		if err != nil || out.lines <= total {
			t.Errorf("%s: %d lines, %v", name, out.lines, err)
		}
	}
}

func TestFailedListIsNotValidJSON(t *testing.T) {
	var out strings.Builder
	failure := errors.New("cut off")
	err := listJSON(&out, listing(failure, shedlock.Record{Name: "first"}))
	if !errors.Is(err, failure) || json.Valid([]byte(out.String())) || !strings.Contains(out.String(), "first") {
		t.Errorf("got %v and %q", err, &out)
	}
}

func TestMask(t *testing.T) {
	for in, want := range map[string]string{
		`unknown command "mysql://app:p@s/s@db/x" for`: `unknown command "mysql://app:***@db/x" for`,
		`"redis://:a\"b@db"`:                           `"redis://:***@db"`,
		`postgres://db/x?Password=abc&sslmode=off`:     `postgres://db/x?Password=***&sslmode=off`,
		`{"a":"redis://db:6379","b":"x@y"}`:            `{"a":"redis://db:6379","b":"x@y"}`,
	} {
		if got := mask(in); got != want {
			t.Errorf("mask(%s) = %s, want %s", in, got, want)
		}
	}
}
