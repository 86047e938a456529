package mongo

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shedlock-go/shedlock"
)

func parseText(t *testing.T, text string) (target, error) {
	t.Helper()
	// Like providers.Open, this keeps the hosts as they were typed.
	u, err := url.Parse(strings.ReplaceAll(text, "%2Ftmp%2F", "%252Ftmp%252F"))
	if err != nil {
		t.Fatal(err)
	}
	return parseURL(u)
}

func TestURL(t *testing.T) {
	got, err := parseText(t, "mongodb://me:p%40ss+%3A%2F@a:1,b:2/my+db/?Collection=locks&replicaSet=rs0&appName=a%20b&tls=true&tls_server_name=c")
	if err != nil {
		t.Fatal(err)
	}
	o := options.Client().ApplyURI(got.uri)
	if err := o.Validate(); err != nil {
		t.Fatal(err)
	}
	have := []string{got.database, got.collection, got.tls.ServerName, o.Auth.Password, strings.Join(o.Hosts, ","), o.Auth.AuthSource, *o.ReplicaSet, *o.AppName}
	if want := "my+db|locks|c|p@ss+:/|a:1,b:2|my+db|rs0|a b"; strings.Join(have, "|") != want {
		t.Errorf("got %q, want %q", have, want)
	}
}

// Parsing asks no DNS, so none of these hosts is looked up.
func TestPlatformURLs(t *testing.T) {
	for text, want := range map[string]string{
		"mongodb+srv://u:p@c.example.invalid/db?retryWrites=true&w=majority&appName=Cluster0": "appname=Cluster0&retrywrites=true&w=majority",
		"mongodb+srv://c.example.invalid/db?srvMaxHosts=2&srvServiceName=locks":               "srvmaxhosts=2&srvservicename=locks",
		"mongodb://u:p@h/db?authMechanism=SCRAM-SHA-256&ssl=True&retrywrites=False":           "authmechanism=SCRAM-SHA-256&retrywrites=false&ssl=true",
		"mongodb://h/db?uuidRepresentation=standard&wtimeoutMS=2500&waitQueueTimeoutMS=100":   "",
		"mongodb://h/db?tls=true&tlsAllowInvalidHostnames=false":                              "tls=true",
		"mongodb://h/db?tls=true&tlsAllowInvalidCertificates=true":                            "tls=true&tlsinsecure=true",
		"mongodb://h/db?tlsInsecure=true":                                                     "tls=true&tlsinsecure=true",
		"mongodb://h/db?tlsInsecure=false":                                                    "tlsinsecure=false",
		"mongodb://%2Ftmp%2Fmongodb-27017.sock/db":                                            "",
	} {
		got, err := parseText(t, text)
		if address, _, _ := strings.Cut(text, "?"); err != nil || got.uri != address+"?"+want {
			t.Errorf("%s: got %q and error %v, want the parameters %q", text, got.uri, err, want)
		}
	}
}

func TestBadURL(t *testing.T) {
	for text, want := range map[string]string{
		"mongodb:///db":                                   "names no host",
		"mongodb://h:99999/db":                            "port",
		"mongodb://h":                                     "HOST/DATABASE",
		"mongodb+srv://h/?w=majority":                     "mongodb+srv://HOST/DATABASE",
		"mongodb://h/db.locks":                            "?collection=",
		"mongodb://h/db?colection=x":                      `unknown parameter "colection"`,
		"mongodb://h/db?collection=":                      "is empty",
		"mongodb://h/db?maxPoolSize=many":                 `"maxPoolSize" has a value`,
		"mongodb://h/db?authMechanism=guess":              `"authMechanism" has a value`,
		"mongodb://h/db?srvMaxHosts=2":                    `"srvMaxHosts" has a value`,
		"mongodb+srv://h/db?srvMaxHosts=some":             "a whole number",
		"mongodb+srv://h/db?srvMaxHosts=2&replicaSet=rs0": "srvMaxHosts",
		"mongodb+srv://h/db?directConnection=true":        "directConnection",
		"mongodb+srv://h:27017/db":                        "no port",
		"mongodb://h/db?tsl=true":                         `unknown parameter "tsl"`,
		"mongodb://h/db?ssl_ca_certs=no-such-file.pem":    "CA file",
		"mongodb://h/db?tlsAllowInvalidHostnames=true":    "tls_server_name",
		"mongodb://h/db?tls=false&tls_server_name=h":      `"tls" conflicts`,
		"mongodb://h/db?tlsCAFile=ca&tls_server_name=h":   `"tlsCAFile" conflicts`,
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
		if lower := strings.ToLower(query); strings.Contains(lower, "tls") || strings.Contains(lower, "ssl") || strings.Contains(lower, "auth") {
			t.Skip("it could read a file, or name another database for the account")
		}
		got, err := parseURL(&url.URL{Scheme: "mongodb", User: url.UserPassword(user, password), Host: "h", Path: "/" + database, RawQuery: query})
		if err != nil {
			return
		}
		if a := options.Client().ApplyURI(got.uri).Auth; a.Username != user || a.Password != password || a.AuthSource != got.database {
			t.Errorf("the driver reads %q as %+v", got.uri, a)
		}
	})
}
