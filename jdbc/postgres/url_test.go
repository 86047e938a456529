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

func TestURLsOfOtherClients(t *testing.T) {
	for query, want := range map[string]string{
		"pgbouncer=true&connection_limit=1&pool_timeout=0&supa=base-pooler.x&sslmode=disable": "",
		"serverVersion=16&charset=utf8&keepalives=1&gssencmode=disable&sslmode=require":       "sslmode=require",
		"schema=App":                        `table="App".shedlock`,
		"schema=app&Table=locks":            `table="app".locks`,
		"schema=public&table=app.locks":     "table=app.locks",
		"currentSchema=a,b":                 "search_path=a,b",
		"ssl=true":                          "sslmode=verify-full",
		"ssl=require":                       "sslmode=require",
		"sslmode=no-verify":                 "sslmode=require",
		"sslmode=require&sslaccept=strict":  "sslmode=verify-full",
		"ssl-mode=VERIFY_CA&ssl=false":      "sslmode=verify-ca",
		"channel_binding=require&ssl=false": "channel_binding=require",
	} {
		u := urltest.Parse(t, "postgres://u@h/db?"+query)
		c, _, err := parse(u)
		if err != nil || len(c.RuntimeParams) > strings.Count(want, "search_path") {
			t.Errorf("%s: got %v, or a parameter goes to the server", query, err)
		}
		ours, _ := translate(u)
		if key, value, _ := strings.Cut(want, "="); ours.Query().Get(key) != value {
			t.Errorf("%s becomes %s, want %s", query, ours.RawQuery, want)
		}
	}
}

func TestSocketInTheHost(t *testing.T) {
	for host, port := range map[string]uint16{"%2Ftmp%2Fdir": 5432, "%2ftmp%2fdir:5433": 5433} {
		c, _, err := parse(&url.URL{Scheme: "postgres", Host: host, Path: "/db"})
		if err != nil || c.Host != "/tmp/dir" || c.Port != port {
			t.Errorf("%s: got %+v, %v", host, c, err)
		}
	}
}

var badURLs = map[string]string{
	"postgres://h/db?gssencmode=require":                "GSSAPI",
	"postgres://h/db?schema=a%22b":                      "table=SCHEMA.TABLE",
	"postgres:///db":                                    "no host",
	"postgres://h/db?loginTimeout=1":                    "unknown parameter",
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
