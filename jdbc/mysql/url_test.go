package mysql

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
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

func TestURLsOfOtherClients(t *testing.T) {
	for query, want := range map[string]string{
		"reconnect=true&pool=5&encoding=utf8mb4&connection_limit=2&connect_timeout=10": "",
		"ssl-mode=DISABLED":                  "",
		"ssl_mode=preferred":                 "preferred",
		"ssl-mode=REQUIRED":                  "skip-verify",
		"sslaccept=accept_invalid_certs":     "skip-verify",
		"sslaccept=strict":                   "true",
		"sslMode=VERIFY_IDENTITY":            "true",
		`ssl={"rejectUnauthorized":true}`:    "true",
		"ssl-mode=REQUIRED&sslaccept=strict": "true",
		"ssl=false&ssl_verify_identity=True": "true",
	} {
		c, _, err := parse(urltest.Parse(t, "mysql://u@h/db?"+query))
		if err != nil || c.TLSConfig != want || len(c.Params) != 1 {
			t.Errorf("%s: got %+v, %v; want tls=%s", query, c, err, want)
		}
	}
}

func TestVerifyCAChecksTheSignerAndNotTheName(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for query, accepted := range map[string]bool{
		"ssl-mode=VERIFY_CA":                    false,
		"ssl-mode=VERIFY_CA&ssl-ca=" + ca:       true,
		"ssl-mode=REQUIRED&ssl-ca=" + ca:        true,
		"ssl-mode=VERIFY_IDENTITY&ssl-ca=" + ca: false,
		"ssl_ca=" + ca:                          false,
	} {
		c, _, err := parse(urltest.Parse(t, "mysql://u@h/db?"+query))
		if err != nil {
			t.Fatal(err)
		}
		// The driver would set this name, which is not the certificate's.
		config := c.TLS.Clone()
		config.ServerName = "h"
		conn, err := tls.Dial("tcp", server.Listener.Addr().String(), config)
		if err == nil {
			conn.Close()
		}
		if (err == nil) != accepted {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestSocket(t *testing.T) {
	for _, u := range []*url.URL{
		{RawQuery: "unix_socket=/tmp/my.sock"}, {Host: "localhost", RawQuery: "socket=%2Ftmp%2Fmy.sock"},
		{RawQuery: "socketPath=/tmp/my.sock"}, {Host: "%2Ftmp%2Fmy.sock"},
	} {
		u.Path = "/db"
		if c, _, err := parse(u); err != nil || c.Net != "unix" || c.Addr != "/tmp/my.sock" {
			t.Errorf("%s: got %+v, %v", u, c, err)
		}
	}
}

var badURLs = map[string]string{
	"mysql://h/db?ssl-mode=sometimes":          "sslmode=disable",
	"mysql://h/db?ssl-mode=REQUIRED&tls=false": "either",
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
