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
	"github.com/shedlock-go/shedlock/providers/volatile"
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

func TestMerge(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	now := rules.At(at(100))
	remembered := volatile.Entry{Owner: "a", Token: 5, Since: at(90), Left: time.Minute, LastTick: at(80), OwnsTick: true, PreviousTick: at(70)}
	restored := rules.Entry{Owner: "a", Token: 5, Since: at(90), Until: at(160), LastTick: at(80), PreviousTick: at(70)}
	successor := rules.Entry{Owner: "b", Token: 6, Until: at(200), LastTick: at(95)}
	for name, c := range map[string]struct {
		stored rules.Entry
		entry  volatile.Entry
		want   rules.Entry
	}{
		"nothing stored":         {rules.Entry{}, remembered, restored},
		"its tick came first":    {rules.Entry{Released: true, LastTick: at(80), PreviousTick: at(80)}, remembered, restored},
		"an earlier holder":      {rules.Entry{Owner: "b", Token: 4, Until: at(200)}, remembered, restored},
		"a later holder":         {successor, remembered, successor},
		"an earlier tick":        {successor, volatile.Entry{LastTick: at(80)}, successor},
		"a tick loses its owner": {rules.Entry{Owner: "b", Since: at(1)}, volatile.Entry{Owner: "a", LastTick: at(80)}, rules.Entry{LastTick: at(80), PreviousTick: at(80)}},
	} {
		if got, changed := merge(c.stored, c.entry, now); got != c.want || changed != (c.want != c.stored) {
			t.Errorf("%s: got %+v, changed: %t; want %+v", name, got, changed, c.want)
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
