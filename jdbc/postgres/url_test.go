package postgres

import (
	"net/url"
	"strings"
	"testing"

	"github.com/shedlock-go/shedlock/jdbc/internal/urltest"
)

const goodURL = "postgres://app:p%40ss%2Fw%3Ard@one.example,two.example:6432/jobs?timezone=UTC&search_path=a,%20b&tls_server_name=db.example"

func TestParse(t *testing.T) {
	u := urltest.Parse(t, strings.Replace(goodURL, "one.example,", "", 1))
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

func FuzzParse(f *testing.F) {
	urltest.Fuzz(f, goodURL, badURLs, func(t *testing.T, u *url.URL) error {
		c, _, err := parse(u)
		if err == nil && c.RuntimeParams["table"] != "" {
			t.Errorf("%s hands our parameter to the server", u)
		}
		return err
	})
}
