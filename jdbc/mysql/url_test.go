package mysql

import (
	"net/url"
	"strings"
	"testing"

	"github.com/shedlock-go/shedlock/jdbc/internal/urltest"
)

const goodURL = "mysql://app:p%40ss%2Fw%3Ard@db.example/my%20jobs?Table=locks&charset=utf8mb4,utf8&time_zone=%27%2B08:00%27&tls=true"

func TestParse(t *testing.T) {
	c, _, err := parse(urltest.Parse(t, goodURL))
	if err != nil {
		t.Fatal(err)
	}
	if c.Addr != "db.example:3306" || c.User != "app" || c.Passwd != "p@ss/w:rd" || c.DBName != "my jobs" || c.TLSConfig != "true" ||
		c.Params["time_zone"] != "'+08:00'" || len(c.Params) != 2 || !strings.Contains(c.FormatDSN(), "charset=utf8mb4,utf8") {
		t.Errorf("got %+v", c)
	}
}

var badURLs = map[string]string{
	"mysql:///db":                  "no host",
	"mysql://h":                    "no database",
	"mysql://h1,h2/db":             "one host",
	"mysql://h/db?useSSL=true":     "unknown parameter",
	"mysql://h/db?strict=true":     "unknown parameter",
	"mysql://h/db?parseTime=maybe": "invalid bool",
	"mysql://h/db?timezone=Mars":   "unknown timezone",
	"mysql://h/db?table=":          "empty",
}

func FuzzParse(f *testing.F) {
	urltest.Fuzz(f, goodURL, badURLs, func(t *testing.T, u *url.URL) error {
		c, _, err := parse(u)
		if err == nil && (c.Addr == "" || c.DBName == "" || c.User != u.User.Username()) {
			t.Errorf("%s gives %+v", u, c)
		}
		return err
	})
}
