package sqlite

import (
	"net/url"
	"path/filepath"
	"testing"

	"github.com/shedlock-go/shedlock/jdbc/internal/urltest"
)

const goodURL = "sqlite:data/my%20locks%3F.db?table=locks&_journal_mode=WAL"

func TestParse(t *testing.T) {
	for address, want := range map[string]string{goodURL: "data/my locks?.db", "sqlite:/data/a b.db": "/data/a b.db", "sqlite:///data/a.db": "/data/a.db"} {
		want, _ = filepath.Abs(want)
		if path, query, _, err := parse(urltest.Parse(t, address)); path != want || query.Has("table") || err != nil {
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

func FuzzParse(f *testing.F) {
	urltest.Fuzz(f, goodURL, badURLs, func(t *testing.T, u *url.URL) error {
		path, _, _, err := parse(u)
		if err == nil && !filepath.IsAbs(path) {
			t.Errorf("%s gives the path %q", u, path)
		}
		return err
	})
}
