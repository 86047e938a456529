package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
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
	if err := demonstrate("", &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	killed := regexp.MustCompile(`(?m)^(\S+) .*KILLED`).FindStringSubmatch(out.String())
	if killed == nil || !regexp.MustCompile(`(?m)^`+killed[1]+` .*ran attempt 2`).MatchString(out.String()) {
		t.Errorf("no node finished the killed one's tick in:\n%s", &out)
	}
}

func TestFailures(t *testing.T) {
	// Each process has a memory store of its own, so none excludes another.
	for url, want := range map[string]string{"memory:": "ran twice", "nosuch://": "unknown URL scheme"} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if err := demonstrate(url, new(strings.Builder)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
