package hazelcast

import (
	"errors"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/rules"
)

func TestParseURL(t *testing.T) {
	got, err := parseURL(&url.URL{Host: "a,b:5702", User: url.UserPassword("app", "pw"), RawQuery: "Cluster=billing&map=locks"})
	want := Config{Addrs: []string{"a:5701", "b:5702"}, Cluster: "billing", Map: "locks", Username: "app", Password: "pw"}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, error %v", got, err)
	}
}

func TestBadURL(t *testing.T) {
	for rest, want := range map[string]string{
		"":                    "names no host",
		"127.0.0.1:1/billing": "?cluster=NAME",
		"127.0.0.1:1?mpa=x":   "unknown parameter",
		"127.0.0.1:1?map=":    "is empty",
		"app@127.0.0.1:1":     "both a user and a password",
	} {
		_, err := providers.Open(t.Context(), "hazelcast://"+rest)
		if !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want ErrConfig with %q", rest, err, want)
		}
	}
}

// FuzzDecodeLock checks that what can be read is the same after it is written again.
func FuzzDecodeLock(f *testing.F) {
	value, _ := encodeLock("job", rules.Entry{Owner: "a", Token: 1, Until: time.Unix(100, 5), LastTick: time.Unix(90, 0)})
	for size := range len(value) + 1 {
		f.Add([]byte(value[:size]))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		e, _, ok := decodeLock(value)
		if !ok {
			return
		}
		written, _ := encodeLock("job", e)
		if again, java, ok := decodeLock(written); !ok || java || again != e {
			t.Errorf("%+v is read back as %+v", e, again)
		}
	})
}
