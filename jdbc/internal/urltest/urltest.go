// Package urltest has what the tests of the URL parsers share.
package urltest

import (
	"net/url"
	"strings"
	"testing"
)

// Parse returns the URL, or ends the test.
func Parse(t *testing.T, address string) *url.URL {
	t.Helper()
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

// Fuzz calls parse with any URL, starting from good and the keys of bad. It
// wants each of those keys refused with an error that has the key's value in it.
func Fuzz(f *testing.F, good string, bad map[string]string, parse func(*testing.T, *url.URL) error) {
	f.Add(good)
	for address := range bad {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		u, err := url.Parse(address)
		// Some parameters name files to read, which must stay in this folder.
		if err == nil && !strings.Contains(u.Query().Encode(), "%2F") {
			err = parse(t, u)
		}
		if want, ok := bad[address]; ok && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want an error with %q", address, err, want)
		}
	})
}
