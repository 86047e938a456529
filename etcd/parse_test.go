package etcd

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/providers"
	"github.com/shedlock-go/shedlock/providers/java"
)

func TestURLSettings(t *testing.T) {
	config, env, err := parseURL(&url.URL{
		Scheme: "etcd", Host: "one,two:12379,[::1]", Path: "/",
		RawQuery: "ENV=billing&tls=true&auto_sync_interval=1m&dial_keep_alive_time=PT30S",
	})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(config.Endpoints, []string{"one:2379", "two:12379", "[::1]:2379"}) || env != "billing" || config.TLS == nil ||
		config.AutoSyncInterval != time.Minute || config.DialKeepAliveTime != 30*time.Second {
		t.Fatalf("got env %q and %+v", env, config)
	}
}

func TestBadURL(t *testing.T) {
	// None of these has a host, so none can be dialled.
	for raw, want := range map[string]string{
		"etcd://":                   "names no host",
		"etcd:///locks":             "?env=",
		"etcd://?evn=x":             `unknown parameter "evn"`,
		"etcd://?tls=maybe":         "true or false",
		"etcd://?dial_timeout=soon": "a duration",
		"etcd://app@":               "both a user and a password",
		"etcd://:hunter2@":          "both a user and a password",
	} {
		_, err := providers.Open(t.Context(), raw)
		if !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want a configuration error with %q", raw, err, want)
		}
	}
}

func TestNewRefuses(t *testing.T) {
	for env, want := range map[string]string{"": "env", strings.Repeat("x", 256): "env", "good": "clientv3.New"} {
		if _, err := New(nil, WithEnv(env)); !errors.Is(err, shedlock.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("env %q: got %v, want a configuration error with %q", env, err, want)
		}
	}
}

func FuzzURL(f *testing.F) {
	f.Add("a:1,b", "", "env=x&tls=true")
	f.Add("[::1]:0,", "/x", "dial_timeout=-1&env=")
	f.Fuzz(func(t *testing.T, host, path, query string) {
		u := &url.URL{Scheme: "etcd", Host: host, Path: path, RawQuery: query}
		for key := range u.Query() {
			if strings.Contains(strings.ToLower(key), "tls_") {
				t.Skip("it would read a file")
			}
		}
		config, env, err := parseURL(u)
		if err == nil && (env == "" || len(config.Endpoints) != strings.Count(host, ",")+1) {
			t.Fatalf("got env %q and endpoints %q", env, config.Endpoints)
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add("ADDED:2026-01-02T03:04:05.000Z@host", "2026-01-02T03:04:05.000Z@host:1:x")
	f.Add("ADDED:2026-01-02T03:04:05Z@", "2026-01-02T03:04:05+09:00@")
	f.Add("", "2026-01-02T03:04:05.000Z")
	f.Fuzz(func(t *testing.T, lock, tick string) {
		e := keys{&mvccpb.KeyValue{Key: []byte("the-key"), Value: []byte(lock)}, &mvccpb.KeyValue{Key: []byte("the-key"), Value: []byte(tick)}}
		r, err := e.record("name")
		if err != nil {
			if !strings.Contains(err.Error(), "the-key") {
				t.Fatalf("error %q does not name the key", err)
			}
			return
		}
		// The server compares ticks as text, and must agree with the parser.
		if !r.Held || tick <= java.Time(r.LastTick) || r.LastTick.Year() < 9999 && tick > java.Time(r.LastTick.Add(time.Millisecond)) {
			t.Fatalf("%q and %q were read as %+v", lock, tick, r)
		}
	})
}
