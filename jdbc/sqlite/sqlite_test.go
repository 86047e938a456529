package sqlite

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"
)

const goodURL = "sqlite:data/my%20locks%3F.db?table=locks&_journal_mode=WAL"

func TestParse(t *testing.T) {
	for address, want := range map[string]string{goodURL: "data/my locks?.db", "sqlite:/data/a b.db": "/data/a b.db", "sqlite:///data/a.db": "/data/a.db"} {
		u, _ := url.Parse(address)
		want, _ = filepath.Abs(want)
		if path, query, _, err := parse(u); path != want || query.Has("table") || err != nil {
			t.Errorf("%s: got %s, %v, %v", address, path, query, err)
		}
	}
}

var badURLs = map[string]string{
	"sqlite:":                     "sqlite:/absolute",
	"sqlite://data/locks.db":      "sqlite:relative",
	"sqlite:~/locks.db":           "sqlite:/absolute",
	"sqlite::memory:":             "memory:",
	"sqlite:locks.db?mode=memory": "memory:",
	"sqlite:locks.db?nolock=1":    "unknown parameter",
}

func TestBadURLs(t *testing.T) {
	for address, want := range badURLs {
		u, _ := url.Parse(address)
		if _, _, _, err := parse(u); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", address, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(goodURL)
	for address := range badURLs {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		u, err := url.Parse(address)
		if err != nil {
			return
		}
		if path, _, _, err := parse(u); err == nil && !filepath.IsAbs(path) {
			t.Errorf("%q gives the path %q", address, path)
		}
	})
}
