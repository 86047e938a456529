package nats_test

import (
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
	"github.com/shedlock-go/shedlock/nats"
)

// TestRecords has a plain client do what Java does, in a bucket like Java's. The
// provider is over that client's connection.
func TestRecords(t *testing.T) {
	f := setUp(t)
	kv := f.create(jetstream.KeyValueConfig{Storage: jetstream.MemoryStorage})
	p, err := nats.New(f.js, nats.WithBucket(f.bucket))
	f.OK(err)
	defer p.Close()
	ctx, tick := t.Context(), time.Now().Truncate(time.Second)

	// The wait for a new bucket is longer than this lock, and not taken off it.
	brief, err := executor(p).Acquire(ctx, shedlock.Config{Name: "brief", AtMostFor: 2500 * time.Millisecond})
	f.OK(err)
	f.OK(brief.Release(ctx))

	copied := func(f calls.T, name string, tick time.Time) {
		// A later request on the connection does not overtake the copy's write.
		_, err := kv.PutString(ctx, "=shedlock.flush", "")
		f.OK(err)
		entry, err := kv.Get(ctx, tickKey(name))
		if f.OK(err); string(entry.Value()) != strconv.FormatInt(tick.UnixMilli(), 10) {
			f.Fatalf("the copy of tick %v is %q", tick, entry.Value())
		}
	}
	t.Run("ValueIsJavas", func(t *testing.T) {
		f := calls.T{T: t}
		left := func() time.Duration {
			entry, err := kv.Get(ctx, "billing.v2/run")
			if f.OK(err); len(entry.Value()) != 8 {
				t.Fatalf("the value is %q", entry.Value())
			}
			return time.Until(time.UnixMilli(int64(binary.BigEndian.Uint64(entry.Value()))))
		}
		g := f.Take(p, "billing.v2/run")
		if d := left(); (d - long).Abs() > patience {
			t.Errorf("Java sees %v left of %v", d, long)
		}
		if f.Release(p, g); left() > 0 {
			t.Error("Java sees a released lock as held")
		}
	})
	t.Run("TickSurvivesJava", func(t *testing.T) {
		f := calls.T{T: t}
		first := f.Expect(p, tickClaim("shared", tick), shedlock.Granted)
		f.Release(p, first)
		abandoned := f.Expect(p, tickClaim("shared", tick.Add(time.Second)), shedlock.Granted)
		f.OK(p.Release(ctx, shedlock.Release{Grant: abandoned, Abandon: true}))
		copied(f, "shared", tick)

		free, err := kv.Get(ctx, "shared")
		f.OK(err)
		_, err = kv.Update(ctx, "shared", javaValue(time.Now().Add(long)), free.Revision())
		f.OK(err)
		f.Refused(p, "shared")
		f.OK(kv.Delete(ctx, "shared"))
		f.Expect(p, tickClaim("shared", tick), shedlock.TickDone)
		if next := f.Expect(p, tickClaim("shared", tick.Add(time.Second)), shedlock.Granted); next.Token <= abandoned.Token {
			t.Errorf("token %d follows %d", next.Token, abandoned.Token)
		}
	})
	t.Run("JavaFreesOurLock", func(t *testing.T) {
		f := calls.T{T: t}
		g := f.Take(p, "freed")
		f.OK(kv.Delete(ctx, "freed"))
		f.Is(p.Extend(ctx, shedlock.Extension{Grant: g, For: 2 * long}), shedlock.ErrLost)
	})
	t.Run("DamagedKeyIsNamed", func(t *testing.T) {
		f := calls.T{T: t}
		_, err := kv.PutString(ctx, "damaged", "text")
		f.OK(err)
		_, err = p.Acquire(ctx, calls.Claim("damaged", long))
		f.Mentions(err, "key damaged of bucket")
	})
}

func TestPruneLeavesNothing(t *testing.T) {
	f := setUp(t)
	p, ctx := f.open(f.server.URL), t.Context()
	f.Release(p, f.Expect(p, tickClaim("old job", time.Now().Truncate(time.Second)), shedlock.Granted))
	for _, data := range []string{"run", ""} {
		runs, err := p.ReadRuns(ctx, []string{"old job"})
		f.OK(err)
		runs[0].Data = data
		_, err = p.SwapRuns(ctx, runs)
		f.OK(err)
	}
	_, err := p.Prune(ctx, []shedlock.Record{f.inspect(p, "old job")})
	f.OK(err)
	info, err := f.stream().Info(ctx, jetstream.WithSubjectFilter(">"))
	f.OK(err)
	if left := slices.Collect(maps.Keys(info.State.Subjects)); !slices.Equal(left, []string{"$KV." + f.bucket + ".=shedlock.epoch"}) {
		t.Errorf("the bucket still has %q", left)
	}
}

func TestCheck(t *testing.T) {
	f := setUp(t)
	p := f.openURL(f.server.URL + "?bucket=" + f.bucket)
	f.finds(p, "storage", shedlock.Healthy, "on file")
	f.finds(p, "retention", shedlock.Healthy, "stay")
	f.finds(p, "replicas", shedlock.Warning, "fewer than three")

	f.OK(f.js.DeleteKeyValue(t.Context(), f.bucket))
	f.finds(p, "bucket", shedlock.Danger, "not found")
	f.create(jetstream.KeyValueConfig{Storage: jetstream.MemoryStorage, TTL: time.Hour})
	f.finds(p, "storage", shedlock.Warning, "in memory")
	f.finds(p, "retention", shedlock.Danger, "TTL of 1h")
}

func TestForeignValueHidesNoLock(t *testing.T) {
	f := setUp(t)
	kv := f.create(jetstream.KeyValueConfig{})
	_, err := kv.PutString(t.Context(), "other", "no lock")
	f.OK(err)
	p := f.open(f.server.URL)
	f.Take(p, "job")
	var listed []shedlock.Record
	err = p.List(t.Context(), "", func(page []shedlock.Record) error { listed = append(listed, page...); return nil })
	if len(listed) != 1 || listed[0].Name != "job" || err == nil || !strings.Contains(err.Error(), "key other") {
		t.Errorf("got %+v, %v; want the lock, and an error that names the other key", listed, err)
	}
}
