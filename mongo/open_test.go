package mongo

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/shedlock-go/shedlock"
)

func parseText(t *testing.T, text string) (target, error) {
	t.Helper()
	u, err := url.Parse(text)
	if err != nil {
		t.Skip(err)
	}
	return parseURL(u)
}

func TestURL(t *testing.T) {
	got, err := parseText(t, "mongodb://me:p%40ss+%3A%2F@a:1,b:2/my+db/?Collection=locks&replicaSet=rs0&appName=a%20b&tls=true&tls_server_name=c")
	if err != nil {
		t.Fatal(err)
	}
	uri, err := connstring.Parse(got.uri)
	if err != nil {
		t.Fatal(err)
	}
	have := []string{got.database, got.collection, got.options.TLSConfig.ServerName, uri.Password, strings.Join(uri.Hosts, ","), uri.AuthSource, uri.ReplicaSet, uri.AppName}
	if want := "my+db|locks|c|p@ss+:/|a:1,b:2|my+db|rs0|a b"; strings.Join(have, "|") != want {
		t.Errorf("got %q, want %q", have, want)
	}
}

func TestBadURL(t *testing.T) {
	for text, want := range map[string]string{
		"mongodb:///db":                                 "names no host",
		"mongodb://h:99999/db":                          "port",
		"mongodb://h":                                   "HOST/DATABASE",
		"mongodb+srv://h/?w=majority":                   "mongodb+srv://HOST/DATABASE",
		"mongodb://h/db.locks":                          "?collection=",
		"mongodb://h/db?colection=x":                    `unknown parameter "colection"`,
		"mongodb://h/db?collection=":                    "is empty",
		"mongodb://h/db?maxPoolSize=many":               `"maxPoolSize" has a value`,
		"mongodb://h/db?authMechanism=guess":            `"authMechanism" has a value`,
		"mongodb://h/db?tls=false&tls_server_name=h":    `"tls" conflicts`,
		"mongodb://h/db?tlsCAFile=ca&tls_server_name=h": `"tlsCAFile" conflicts`,
	} {
		if _, err := parseText(t, text); !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want one with %q", text, err, want)
		}
	}
}

// FuzzURL checks that the driver reads the same account and database as we do.
func FuzzURL(f *testing.F) {
	f.Add("user", "p@ss:/?#%+ ", "db", "replicaSet=rs0&collection=c")
	f.Add("ü", "", "a+b%&?", "appName=%40")
	f.Fuzz(func(t *testing.T, user, password, database, query string) {
		got, err := parseURL(&url.URL{Scheme: "mongodb", User: url.UserPassword(user, password), Host: "h", Path: "/" + database, RawQuery: query})
		if err != nil {
			return
		}
		if uri, err := connstring.Parse(got.uri); err == nil && (uri.Username != user || uri.Password != password || uri.Database != got.database) {
			t.Errorf("the driver reads %q as %+v", got.uri, uri)
		}
	})
}
