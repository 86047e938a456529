package providers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/shedlock-go/shedlock"
)

func init() {
	// This store is careless: its error quotes all that it was given.
	Register("Leaky", func(ctx context.Context, u *url.URL) (Store, error) {
		if _, limited := ctx.Deadline(); !limited {
			return nil, errors.New("no time limit")
		}
		password, _ := u.User.Password()
		return nil, fmt.Errorf("%w at %s with %s", io.ErrClosedPipe, u, password)
	})
}

func TestOpenReadsURLsAsTyped(t *testing.T) {
	for _, raw := range []string{"memory:", "MEMORY:", " memory:\r\n", "\uFEFFmemory://"} {
		store, err := Open(t.Context(), raw)
		if err != nil || store.Close() != nil {
			t.Errorf("%q: %v", raw, err)
		}
	}
	for raw, want := range map[string]string{
		"etcd://u:p%40@a:1,b:2,[::1]:3?env=x": "u p@ a:1,b:2,[::1]:3 ",
		"mysql://u:p@ss@h/db?user=me@h":       "u p@ss h /db",
		"sqlite:///var/me@h/locks.db":         "   /var/me@h/locks.db",
		"sqlite:///C:/me@h/a b=c.db":          "   /C:/me@h/a b=c.db",
		"postgres:///db?host=/a&user=b:c@d":   "   /db",
		"sqlite:me@h.db":                      "   me@h.db",
	} {
		u, err := parseURL(raw)
		if err != nil {
			t.Fatalf("%q: %v", raw, err)
		}
		password, _ := u.User.Password()
		if got := fmt.Sprint(u.User.Username(), " ", password, " ", u.Host, " ", u.Opaque, u.Path); got != want {
			t.Errorf("%q: got %q, want %q", raw, got, want)
		}
	}
}

var badURLs = map[string][]string{
	"it is empty":              {"", " "},
	"?table=app.shedlock":      {"jdbc:postgresql://h/db?password=hunter2&currentSchema=app", "jdbc:postgresql:db?currentschema=app&password=hunter2"},
	"?search_path=a,b":         {"jdbc:postgresql://h/db?currentSchema=a%2Cb"},
	"without tcp(":             {"mysql://u:hunter2@tcp(h)/db", "mysql://u:hunter2@tcp(h:3306)/db", "mysql://u:hunter2@unix(/tmp/s)/db"},
	"postgres://user":          {"host=h user=u password=hunter2 dbname=db"},
	`jdbc/postgres"`:           {"postgresql+psycopg2://u:hunter2@h/db"},
	"start with a scheme":      {"localhost", "root:hunter2@tcp(localhost)/db", "host=localhost password=hunter2:x", "://u:hunter2@h"},
	"mysql://user:password":    {"jdbc:mysql://h/db?password=hunter2"},
	"known ones are leaky, me": {"nosuch://u:hunter2@h"},
	`shedlock/jdbc/mysql"`:     {"mysql://u:hunter2@h/db", "MySQL2://u:hunter2@h/db"},
	`shedlock/redis"`:          {"redis+cluster://:hunter2@h"},
	"percent-encoded": {
		"leaky://u:hunter2/x@h/db", "leaky://u:1/hunter2@h/db", "leaky://u:1?hunter2@h/db", "leaky://u:hunter2#@h",
		"leaky://u:hunter2%@h", "leaky://u:x@hunter2/x@h", "leaky://u:hunter2 @h", "leaky://h?password=hunter2;x",
	},
	"two slashes":    {"leaky:/u:hunter2@h/db", "leaky:///u:hunter2@h/db", "leaky:/:hunter2/x@h"},
	"start with ?":   {"leaky://h/db;password=hunter2", "leaky://h/db&password=hunter2", "leaky://h&password=hunter2", "leaky://h/db password=hunter2", "leaky:///db;password=hunter2?host=h"},
	"HOST:PORT":      {"leaky://u:hunter2", "leaky://a:1, b:2", "leaky://a,,b"},
	"longer than":    {"leaky://" + strings.Repeat("h", 9000)},
	"no address":     {"memory:?table=x"},
	"closed pipe at": {"leaky://u:hunter2@h", "leaky://u:hunter2%2F%20+@h", "leaky://h?sslPassword=hunter2%26"},
}

func TestOpenExplainsWithoutThePassword(t *testing.T) {
	for want, raws := range badURLs {
		for _, raw := range raws {
			_, err := Open(t.Context(), raw)
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%.40q: got %v, want %q", raw, err, want)
			}
			if outage := want == "closed pipe at"; errors.Is(err, io.ErrClosedPipe) != outage || errors.Is(err, shedlock.ErrConfig) == outage {
				t.Errorf("%.40q: %v wraps the wrong cause", raw, err)
			}
			for ; err != nil; err = errors.Unwrap(err) {
				if strings.Contains(err.Error(), "hunter2") {
					t.Errorf("%q: the password is in %q", raw, err)
				}
			}
		}
	}
}

func TestRegisterRefusesATakenScheme(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Fatal("no panic")
		}
	}()
	Register("MEMORY", openMemory)
}

func FuzzOpen(f *testing.F) {
	f.Add("u", "p", "a:1,b:2/db?x=y")
	f.Add("", "/?#@%", "[::1]")
	f.Fuzz(func(t *testing.T, user, password, rest string) {
		const secret = "hunter2"
		if strings.Contains(user+password+rest, secret) {
			return
		}
		raw := "leaky://" + url.UserPassword(user, password+secret).String() + "@" + rest
		if _, err := Open(t.Context(), raw); err == nil || strings.Contains(err.Error(), secret) {
			t.Fatalf("%q: %v", raw, err)
		}
	})
}
