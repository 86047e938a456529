package dynamodb_test

import (
	"errors"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/internal/calls"
)

func iso(t time.Time) types.AttributeValue { return text(t.UTC().Format("2006-01-02T15:04:05.000Z")) }

func javaItem(name string, until time.Time) attributes {
	return attributes{"_id": text(name), "lockUntil": iso(until), "lockedAt": iso(until.Add(-long)), "lockedBy": text("java-host")}
}

// javaLock makes Java's attempt.
func (f *fixture) javaLock(name string) bool {
	f.Helper()
	_, err := f.client.UpdateItem(f.Context(), &sdk.UpdateItemInput{
		TableName: &f.table, Key: id(name),
		UpdateExpression:          new("set lockUntil = :until, lockedAt = :now, lockedBy = :host"),
		ConditionExpression:       new("lockUntil <= :now or attribute_not_exists(lockUntil)"),
		ExpressionAttributeValues: attributes{":until": iso(time.Now().Add(long)), ":now": iso(time.Now()), ":host": text("java-host")},
	})
	if _, held := errors.AsType[*types.ConditionalCheckFailedException](err); held {
		return false
	}
	f.OK(err)
	return true
}

// javaUnlock makes Java's release, by a clock that is far enough behind for the
// lock to be free at once.
func (f *fixture) javaUnlock(name string) {
	f.Helper()
	_, err := f.client.UpdateItem(f.Context(), &sdk.UpdateItemInput{
		TableName: &f.table, Key: id(name), UpdateExpression: new("set lockUntil = :until"),
		ExpressionAttributeValues: attributes{":until": iso(time.Now().Add(-time.Minute))},
	})
	f.OK(err)
}

// timeOf reads an attribute that must have Java's format.
func (f *fixture) timeOf(name, attribute string) time.Time {
	f.Helper()
	value, _ := f.get(id(name))[attribute].(*types.AttributeValueMemberS)
	if value == nil || !regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$`).MatchString(value.Value) {
		f.Fatalf("Java cannot use %s %+v", attribute, value)
	}
	t, err := time.Parse(time.RFC3339, value.Value)
	f.OK(err)
	return t
}

func TestJavaRecords(t *testing.T) {
	f := setUp(t)
	p := f.open(f.endpoint)
	f.put(javaItem("live", time.Now().Add(long)))
	f.put(javaItem("expired", time.Now().Add(-time.Minute)))
	f.put(attributes{"_id": text("no-fraction"), "lockUntil": text("2020-01-02T03:04:05Z")})
	found, err := f.list(p, "")
	f.OK(err)
	if live := found["live"]; len(found) != 3 || found["expired"].Held || !live.Held || live.Owner != "java-host" || live.Token != 0 {
		t.Errorf("listed %+v", found)
	}
	f.Refused(p, "live")
	for _, name := range []string{"expired", "no-fraction", "new"} {
		before := time.Now()
		g := f.Take(p, name)
		until, since := f.timeOf(name, "lockUntil"), f.timeOf(name, "lockedAt")
		if since.Before(before.Truncate(time.Millisecond)) || since.After(time.Now()) || until.Before(before.Add(long)) || f.javaLock(name) {
			t.Errorf("%s: a lock of %v, taken at %v, lasts for Java until %v", name, long, before, until)
		}
		if f.Release(p, g); !f.javaLock(name) {
			t.Errorf("Java cannot take %s after its release", name)
		}
		f.Refused(p, name)
	}
}

func TestJavaTakesTurns(t *testing.T) {
	f := setUp(t)
	p, ctx := f.open(f.endpoint), t.Context()
	c := calls.Claim("job", long)
	c.Tick = time.Now().Truncate(time.Second)
	stale := f.Expect(p, c, shedlock.Granted)
	f.javaUnlock("job")
	f.Is(p.Extend(ctx, shedlock.Extension{Grant: stale, For: long}), shedlock.ErrLost)
	f.javaLock("job")

	f.Is(p.Extend(ctx, shedlock.Extension{Grant: stale, For: long}), shedlock.ErrLost)
	f.Is(p.Release(ctx, shedlock.Release{Grant: stale}), shedlock.ErrLost)
	f.Is(p.Release(ctx, shedlock.Release{Grant: stale, Abandon: true}), shedlock.ErrLost)
	seen, err := p.Inspect(ctx, "job")
	f.OK(err)
	if !seen.Held || seen.Owner != "java-host" || seen.Token != 0 || !seen.LastTick.Equal(c.Tick) {
		t.Fatalf("Java's lock shows as %+v", seen)
	}

	// The same host takes it again.
	time.Sleep(2 * time.Millisecond)
	f.javaUnlock("job")
	f.javaLock("job")
	f.Is(p.Unlock(ctx, seen, false), shedlock.ErrHeld)
	_, err = shedlock.New(p).Unlock(ctx, "job", true)
	f.OK(err)
	f.Expect(p, c, shedlock.TickDone)
	if next := f.Take(p, "job"); next.Token <= stale.Token {
		t.Errorf("token %d follows %d", next.Token, stale.Token)
	}
}

func TestCorruptItems(t *testing.T) {
	f := setUp(t)
	p := f.open(f.endpoint)
	corrupt := map[string]attributes{
		"empty":     {"lockUntil": text("")},
		"low":       {"lockUntil": text("2020")},
		"high":      {"lockUntil": text("soon")},
		"number":    {"lockUntil": &types.AttributeValueMemberN{Value: "1700000000000"}},
		"plausible": {"lockUntil": text("2020-13-45T00:00:00.000Z")},
		"since":     {"lockUntil": iso(time.Now().Add(-time.Hour)), "lockedAt": text("noon"), "lockedBy": text("host")},
		"token":     {"lockUntil": iso(time.Now().Add(-time.Hour)), "lockToken": text("x")},
	}
	for name, item := range corrupt {
		item["_id"] = text(name)
		f.put(item)
	}
	f.put(attributes{"_id": text("another application's"), "colour": text("red")})
	f.Take(p, "good")
	found, err := f.list(p, "")
	if f.Mentions(err, "is no ShedLock record"); len(found) != 1 {
		t.Errorf("before its error, the listing has %+v", found)
	}
	for name, item := range corrupt {
		_, err := shedlock.New(p).Acquire(t.Context(), shedlock.Config{Name: name, AtMostFor: long})
		f.Mentions(err, `"`+name+`"`)
		if _, failed := errors.AsType[*shedlock.StoreError](err); !failed {
			t.Errorf("%s: got %v, want a store error", name, err)
		}
		if after := f.get(attributes{"_id": text(name)}); !reflect.DeepEqual(after, item) {
			t.Errorf("%s: the item became %v", name, after)
		}
	}
}

func TestCorruptTickIsNeverAWin(t *testing.T) {
	f := setUp(t)
	exec := shedlock.New(f.open(f.endpoint), shedlock.WithStoreTimeout(time.Minute))
	item := javaItem("job", time.Now().Add(-time.Hour))
	item["lastTick"] = &types.AttributeValueMemberN{Value: "1700000000000"}
	f.put(item)
	for range 2 {
		_, err := exec.Acquire(t.Context(), shedlock.Config{Name: "job", AtMostFor: long, Tick: time.Now()})
		f.Mentions(err, "is no ShedLock record")
	}
}

func TestSortKey(t *testing.T) {
	f := setUp(t)
	p := f.open(f.endpoint, "sort_key=sk")
	for _, sortKey := range []string{"job_SortKey", "another application's"} {
		item := javaItem("job", time.Now().Add(long))
		item["sk"] = text(sortKey)
		f.put(item)
	}
	f.Refused(p, "job")
	listed := 0
	f.OK(p.List(t.Context(), "", func(page []shedlock.Record) error { listed += len(page); return nil }))
	if listed != 1 {
		t.Errorf("listed %d locks, want 1", listed)
	}
	f.Take(p, strings.Repeat("x", 1016))
	_, err := p.Acquire(t.Context(), calls.Claim(strings.Repeat("x", 1017), long))
	f.Mentions(err, "the limit is 1016")
	f.Is(err, shedlock.ErrConfig)
}
