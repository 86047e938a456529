package nats

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/rules"
	"github.com/shedlock-go/shedlock/providers/volatile"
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

// Processes restore in any order, and must reach the same lock.
func TestMergeInEitherOrder(t *testing.T) {
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	previous, tick, since := at.Add(-time.Hour), at.Add(-time.Minute), at.Add(-time.Second)
	holder := volatile.Entry{Owner: "holder", Token: since.UnixMicro(), Left: time.Minute, LastTick: tick, OwnsTick: true, PreviousTick: previous}
	for name, other := range map[string]volatile.Entry{
		"a node that skipped": {LastTick: tick},
		"an earlier holder":   {Owner: "earlier", Token: previous.UnixMicro(), LastTick: previous},
		"a pause that ended":  {Owner: "pause", Since: previous, Left: time.Hour},
	} {
		for _, order := range [][2]volatile.Entry{{holder, other}, {other, holder}} {
			e := merge(merge(rules.Entry{}, order[0], rules.At(at)), order[1], rules.At(at))
			if !e.HeldBy("holder", rules.At(at)) || !e.Until.Equal(at.Add(time.Minute)) || !e.LastTick.Equal(tick) || !e.PreviousTick.Equal(previous) {
				t.Errorf("with %s, %q first: %+v", name, order[0].Owner, e)
			}
		}
	}
}
