package main

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if os.Getenv(jobVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestTakeOver(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if err := demonstrate("", time.Minute, &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	if text := out.String(); !strings.Contains(text, "dead") || !strings.Contains(text, "none twice; 4 of them after") {
		t.Errorf("no take-over in:\n%s", text)
	}
}

func TestFailures(t *testing.T) {
	// Each process has a memory store of its own, so none excludes another.
	for url, want := range map[string]string{"memory:": "ran twice", "nosuch://": "unknown URL scheme"} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if err := demonstrate(url, time.Minute, new(strings.Builder)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
