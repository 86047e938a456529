package postgres

import (
	"net/url"

	"strings"
	"testing"
)

const goodURL = "postgres://app:p%40ss%2Fw%3Ard@one.example,two.example:6432/jobs?timezone=UTC&search_path=a,%20b&tls_server_name=db.example"

func TestParse(t *testing.T) {
	u, _ := url.Parse(strings.Replace(goodURL, "one.example,", "", 1))
	u.Host = "one.example," + u.Host
	c, _, err := parse(u)
	if err != nil {
		t.Fatal(err)
	}
	if c.Host != "one.example" || c.Port != 5432 || c.Password != "p@ss/w:rd" || c.Database != "jobs" ||
		c.RuntimeParams["search_path"] != "a, b" || c.RuntimeParams["timezone"] != "" || c.TLSConfig.InsecureSkipVerify {
		t.Errorf("got %+v", c.Config)
	}
	if len(c.Fallbacks) != 1 || c.Fallbacks[0].Port != 6432 || c.Fallbacks[0].TLSConfig.ServerName != "db.example" {
		t.Errorf("got fallbacks %+v", c.Fallbacks)
	}
}

var badURLs = map[string]string{
	"postgres:///db":                                    "no host",
	"postgres://h/db?currentSchema=a":                   "unknown parameter",
	"postgres://h/db?sslmode=maybe":                     "sslmode",
	"postgres://h/db?sslmode=disable&tls_server_name=h": "either",
}

func TestBadURLs(t *testing.T) {
	for address, want := range badURLs {
		u, _ := url.Parse(address)
		if _, _, err := parse(u); err == nil || !strings.Contains(err.Error(), want) {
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
		// Some parameters name files to read, which must stay in this folder.
		if err != nil || strings.Contains(u.Query().Encode(), "%2F") {
			return
		}
		if c, _, err := parse(u); err == nil && c.RuntimeParams["table"] != "" {
			t.Errorf("%q hands our parameter to the server", address)
		}
	})
}
