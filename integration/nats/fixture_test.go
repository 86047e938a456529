// Package nats_test tests the NATS provider on real servers.
package nats_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
	"github.com/shedlock-go/shedlock/integration/servers"
	"github.com/shedlock-go/shedlock/nats"
	"github.com/shedlock-go/shedlock/providers"
)

const (
	long = calls.Long
	// patience bounds what should happen soon, on a machine that may be very busy.
	patience = time.Minute
)

// A fixture is a bucket on a server.
type fixture struct {
	calls.T
	server *servers.Server
	// js is a plain client, which plays Java and the operator.
	js     jetstream.JetStream
	bucket string
}

// setUp gives a test a bucket name of its own on the shared server.
func setUp(t *testing.T) *fixture {
	t.Parallel()
	return on(t, servers.Shared(t, servers.NATS), rand.Text())
}

func on(t *testing.T, s *servers.Server, bucket string) *fixture {
	f := &fixture{T: calls.T{T: t}, server: s, bucket: bucket}
	first, _, _ := strings.Cut(s.URL, ",")
	conn, err := natsgo.Connect(first, natsgo.Timeout(patience), natsgo.MaxReconnects(-1), natsgo.ReconnectWait(50*time.Millisecond))
	f.OK(err)
	f.Cleanup(conn.Close)
	f.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	f.OK(err)
	return f
}

// open returns a provider on the fixture's bucket, once that grants claims.
func (f *fixture) open(serverURL string) *nats.Provider {
	f.Helper()
	p := f.openURL(serverURL + "?bucket=" + f.bucket)
	f.inspect(p, "any")
	return p
}

func (f *fixture) openURL(url string) *nats.Provider {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	store, err := providers.Open(ctx, url)
	f.OK(err)
	f.Cleanup(func() { store.Close() })
	return store.(*nats.Provider)
}

func executor(p shedlock.Provider) *shedlock.Executor {
	return shedlock.New(p, shedlock.WithStoreTimeout(patience))
}

func (f *fixture) inspect(p shedlock.Provider, name string) shedlock.Record {
	f.Helper()
	r, err := executor(p).Inspect(f.Context(), name)
	f.OK(err)
	return r
}

// create makes the bucket as somebody else would.
func (f *fixture) create(config jetstream.KeyValueConfig) jetstream.KeyValue {
	f.Helper()
	config.Bucket = f.bucket
	kv, err := f.js.CreateKeyValue(f.Context(), config)
	f.OK(err)
	return kv
}

func (f *fixture) stream() jetstream.Stream {
	f.Helper()
	stream, err := f.js.Stream(f.Context(), "KV_"+f.bucket)
	f.OK(err)
	return stream
}

func (f *fixture) finds(p *nats.Provider, check string, severity shedlock.Severity, detail string) {
	f.Helper()
	findings := p.Check(f.Context())
	for _, found := range findings {
		if found.Check == check && found.Severity == severity && strings.Contains(found.Detail, detail) {
			return
		}
	}
	f.Fatalf("no %s finding on %s with %q among %+v", severity, check, detail, findings)
}

func (f *fixture) eventually(what string, done func() bool) {
	f.Helper()
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > patience {
			f.Fatalf("gave up waiting until %s", what)
		}
	}
}

func tickKey(name string) string {
	return "=shedlock.tick." + base64.RawURLEncoding.EncodeToString([]byte(name))
}

func javaValue(until time.Time) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(until.UnixMilli()))
}

func tickClaim(name string, tick time.Time) shedlock.Claim {
	c := calls.Claim(name, long)
	c.Tick = tick
	return c
}
