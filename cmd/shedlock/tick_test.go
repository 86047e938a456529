package main

import (
	"testing"
	"time"
)

func TestStartJustBeforeTickServesIt(t *testing.T) {
	tick := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, test := range []struct {
		schedule      string
		period, early time.Duration
	}{
		{"4s", 4 * time.Second, 400 * time.Millisecond},
		{"*/10 * * * * *", 10 * time.Second, time.Second},
		{"1h", time.Hour, 5 * time.Second},
		{"@daily", 24 * time.Hour, 5 * time.Second},
	} {
		trigger, err := parseOncePer(test.schedule, "")
		if err != nil {
			t.Fatal(err)
		}
		for start, want := range map[time.Duration]time.Duration{-test.early - 1: -test.period, -test.early: 0, 0: 0, test.period / 2: 0} {
			if got := tickToServe(trigger, tick.Add(start)).Sub(tick); got != want {
				t.Errorf("%s: a start at %v from the tick serves the one at %v, want %v", test.schedule, start, got, want)
			}
		}
	}
}
