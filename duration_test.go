package shedlock_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
)

var durations = map[string]time.Duration{
	"1h30m": 90 * time.Minute, "1.5h": 90 * time.Minute, "10s": 10 * time.Second, "10S": 10 * time.Second,
	"5M": 5 * time.Minute, "1d": 24 * time.Hour, "1d12h": 36 * time.Hour, "0.5d": 12 * time.Hour, "250ms": 250 * time.Millisecond,
	"7us": 7000, "7µs": 7000, "7ns": 7, "1500": 1500 * time.Millisecond, "0": 0, "+3s": 3 * time.Second, " 3s\r\n": 3 * time.Second,
	"PT20M": 20 * time.Minute, "pt20m": 20 * time.Minute, "P1DT2H": 26 * time.Hour, "P2D": 48 * time.Hour,
	"PT0.5S": 500 * time.Millisecond, "PT0,5S": 500 * time.Millisecond, "PT1H2M3S": 3723 * time.Second, "+PT+1M": time.Minute,
	"9223372036854775807ns": 1<<63 - 1,
}

var badDurations = map[string][]string{
	"write PT1M":    {"P1M", "p1m"},
	"not supported": {"P1Y", "P2W", "P1D30M"},
	"negative":      {"-1s", "-5", "-PT1S", "PT-1S"},
	"too long":      {"9999999999999999999", "106752d", "P106752D", "PT9999999999999H", "2562047h2562047h", "106751d24h"},
	"write it like": {"", "P", "PT", "P1DT", "P1H", "PT1.5M", "1.5", "1h30", "s", ".s", "1..5s", "1w", "5 m", "1e3", "1sd", "NaN", strings.Repeat("1s", 40)},
}

func TestParseDuration(t *testing.T) {
	for text, want := range durations {
		if got, err := shedlock.ParseDuration(text); got != want || err != nil {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
	for want, texts := range badDurations {
		for _, text := range texts {
			if got, err := shedlock.ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, %v; want an error with %q", text, got, err, want)
			}
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := shedlock.ParseDuration(text)
		if goes, goErr := time.ParseDuration(text); goErr == nil && goes > 0 && len(text) <= 64 && (err != nil || d != goes) {
			t.Fatalf("%q: got %v, %v; Go reads %v", text, d, err, goes)
		}
		if err != nil {
			return
		}
		for _, form := range []string{d.String(), fmt.Sprintf("PT%d.%09dS", d/time.Second, d%time.Second)} {
			if again, err := shedlock.ParseDuration(form); d < 0 || err != nil || again != d {
				t.Fatalf("%q is %v, but %q is %v, %v", text, d, form, again, err)
			}
		}
	})
}
