package nats

import (
	"errors"
	"strings"
	"testing"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
)

func TestBadURLs(t *testing.T) {
	for url, want := range map[string]string{
		"nats://":                           "names no host",
		"nats://127.0.0.1:1/locks":          "?bucket=",
		"nats://127.0.0.1:1?bucket=a.b":     "bucket name",
		"nats://127.0.0.1:1?replicas=6":     "1 to 5 replicas",
		"nats://127.0.0.1:1?domain=a.b":     "domain",
		"nats://127.0.0.1:1?buckets=a":      "unknown parameter",
		"nats://127.0.0.1:1?creds=missing":  "creds",
		"nats://127.0.0.1:1?nkey=missing":   "nkey",
		"nats://u:pw@127.0.0.1:1?token=xyz": "only one of",
	} {
		if _, err := providers.Open(t.Context(), url); !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want ErrConfig with %q", url, err, want)
		}
	}
}

func FuzzKeys(f *testing.F) {
	for _, name := range []string{"job", "a.b", "a..b", ".", "a b", "*", ">", `"`, "a\n", "报表", epochKey, lockPrefix + "am9i"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if name == "" {
			return
		}
		key := lockKey(name)
		if back, ok := lockName(key); !ok || back != name || !validKey.MatchString(key) {
			t.Errorf("%q has the key %q, which is read as %q, %t", name, key, back, ok)
		}
		for _, other := range []string{epochKey, encodedKey(tickPrefix, name), encodedKey(runPrefix, name)} {
			if _, ok := lockName(other); ok {
				t.Errorf("%q is taken for a lock", other)
			}
		}
	})
}
