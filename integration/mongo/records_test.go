package mongo_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/integration/servers"
)

const javaHost = "java-host"

// javaLock sends the statement of Java's MongoLockProvider, and reports whether it won.
func (f *fixture) javaLock(name string) bool {
	f.Helper()
	now := time.Now()
	err := f.locks.FindOneAndUpdate(f.ctx,
		bson.M{"_id": name, "lockUntil": bson.M{"$lte": now}},
		bson.M{"$set": bson.M{"lockUntil": now.Add(long), "lockedAt": now, "lockedBy": javaHost}},
		options.FindOneAndUpdate().SetUpsert(true).SetReturnDocument(options.After)).Err()
	if driver.IsDuplicateKeyError(err) {
		return false
	}
	must(f.T, err)
	return true
}

func (f *fixture) javaUnlock(name string) {
	f.Helper()
	must(f.T, f.locks.FindOneAndUpdate(f.ctx, bson.M{"_id": name}, bson.M{"$set": bson.M{"lockUntil": time.Now()}}).Err())
}

// inBatch sends c in a batch with a claim that must win.
func (f *fixture) inBatch(c shedlock.Claim) shedlock.BatchAnswer {
	f.Helper()
	other := newClaim("")
	other.Name = other.Owner
	answers, err := f.AcquireBatch(f.ctx, []shedlock.Claim{c, other})
	must(f.T, err)
	if answers[1].Verdict != shedlock.Granted {
		f.Fatalf("the claim beside %q got %+v", c.Name, answers[1])
	}
	return answers[0]
}

// bothWays runs a test with claims that go alone, and with claims in a batch.
func bothWays(t *testing.T, test func(f *fixture, send func(shedlock.Claim) shedlock.BatchAnswer)) {
	t.Parallel()
	t.Run("alone", func(t *testing.T) {
		f := standalone(t)
		test(f, func(c shedlock.Claim) (a shedlock.BatchAnswer) {
			a.Answer, a.Err = f.Acquire(f.ctx, c)
			return a
		})
	})
	t.Run("batch", func(t *testing.T) {
		f := standalone(t)
		test(f, f.inBatch)
	})
}

func TestDefaultCollectionHasJavasFormat(t *testing.T) {
	t.Parallel()
	f, c := standalone(t), newClaim("")
	c.Name = c.Owner
	_, err := open(t, servers.Shared(t, servers.Mongo).URL).Acquire(f.ctx, c)
	must(t, err)
	f.locks = f.locks.Database().Collection("shedLock")
	d := f.stored(c.Name)
	if d.Lookup("lockUntil").Time().Sub(d.Lookup("lockedAt").Time()) != long || d.Lookup("lockedBy").StringValue() != c.Owner {
		t.Fatalf("claim %+v is stored as %v", c, d)
	}
}

func TestJavasRecords(t *testing.T) {
	bothWays(t, func(f *fixture, send func(shedlock.Claim) shedlock.BatchAnswer) {
		since := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
		f.plant(
			bson.M{"_id": "live", "lockUntil": time.Now().Add(long), "lockedAt": since, "lockedBy": javaHost},
			bson.M{"_id": "expired", "lockUntil": since.Add(time.Minute), "lockedAt": since, "lockedBy": javaHost, "note": "kept"})
		before := f.stored("live")
		for _, tick := range []time.Time{{}, since} {
			if a := send(withTick(newClaim("live"), tick)); a.Verdict != shedlock.Held || !bytes.Equal(f.stored("live"), before) {
				f.Fatalf("a claim on Java's live lock got %+v and left %v", a, f.stored("live"))
			}
		}
		if r := f.inspect("live"); !r.Held || r.Owner != javaHost || !r.Since.Equal(since) || r.Left < long/2 {
			f.Fatalf("Java's live lock shows as %+v", r)
		}
		if a := send(newClaim("expired")); a.Verdict != shedlock.Granted || f.stored("expired").Lookup("note").StringValue() != "kept" {
			f.Fatalf("a claim on Java's expired lock got %+v and left %v", a, f.stored("expired"))
		}
	})
}

func TestTakingTurnsWithJava(t *testing.T) {
	bothWays(t, func(f *fixture, send func(shedlock.Claim) shedlock.BatchAnswer) {
		tick := time.Now().Truncate(time.Second)
		c := withTick(newClaim("job"), tick)
		first := send(c)
		if first.Verdict != shedlock.Granted || f.javaLock("job") {
			f.Fatalf("we got %+v, and Java was not refused", first)
		}
		f.release(grantOf(c))
		eventually(f.T, "Java wins", func() bool { return f.javaLock("job") })

		if r := f.inspect("job"); r.Owner != javaHost || r.Token != 0 || !r.LastTick.Equal(tick) {
			f.Fatalf("Java's lock after ours shows as %+v", r)
		}
		if err := f.Release(f.ctx, shedlock.Release{Grant: grantOf(c), Abandon: true}); !errors.Is(err, shedlock.ErrLost) {
			f.Fatalf("abandoning under Java's lock: %v", err)
		}
		f.javaUnlock("job")
		eventually(f.T, "the lock is free", func() bool { return !f.inspect("job").Held })
		if a := send(withTick(newClaim("job"), tick)); a.Verdict != shedlock.TickDone {
			f.Fatalf("the tick from before Java's turn got %+v", a)
		}
		if a := send(withTick(newClaim("job"), tick.Add(time.Second))); a.Token <= first.Token || !a.LastTick.Equal(tick) {
			f.Fatalf("got %+v after %+v", a, first)
		}

		// A wild tick on a new name must leave nothing that keeps Java out.
		if a := send(withTick(newClaim("new"), tick.Add(48*time.Hour))); a.Verdict != shedlock.TickAhead || !f.javaLock("new") {
			f.Fatalf("a wild tick got %+v, and Java did not win after it", a)
		}
	})
}

func TestUnlockSparesJavasNextRunOnTheSameHost(t *testing.T) {
	t.Parallel()
	f := standalone(t)
	f.plant(bson.M{"_id": "job", "lockUntil": time.Now().Add(long), "lockedAt": time.Now().Add(-time.Hour), "lockedBy": javaHost})
	seen := f.inspect("job")
	f.javaUnlock("job")
	eventually(t, "Java wins again", func() bool { return f.javaLock("job") })
	if err := f.Unlock(f.ctx, seen, false); !errors.Is(err, shedlock.ErrHeld) || !f.inspect("job").Held {
		t.Fatalf("got error %v, and the lock is %+v", err, f.inspect("job"))
	}
}

func TestTokensRiseAheadOfTheClock(t *testing.T) {
	bothWays(t, func(f *fixture, send func(shedlock.Claim) shedlock.BatchAnswer) {
		token := time.Now().Add(time.Hour).UnixMicro()
		// An export to JSON and back can turn a long into a double.
		for name, stored := range map[string]any{"long": token, "double": float64(token)} {
			f.plant(bson.M{"_id": name, "lockUntil": time.Unix(1, 0), "token": stored})
			if a := send(newClaim(name)); a.Token != token+1 {
				f.Fatalf("got %+v after the %s %d", a, name, token)
			}
		}
	})
}

func TestMalformedDocuments(t *testing.T) {
	past := time.Unix(1, 0)
	bothWays(t, func(f *fixture, send func(shedlock.Claim) shedlock.BatchAnswer) {
		for name, d := range map[string]bson.M{
			"text expiry":      {"lockUntil": "1999-01-01T00:00:00.000Z"},
			"number expiry":    {"lockUntil": 0},
			"null expiry":      {"lockUntil": nil},
			"array expiry":     {"lockUntil": bson.A{past}},
			"timestamp expiry": {"lockUntil": bson.Timestamp{T: 1}},
			"foreign":          {"customer": "Ada"},
			"text token":       {"lockUntil": past, "token": "7"},
			"last token":       {"lockUntil": past, "token": int64(math.MaxInt64)},
			"huge token":       {"lockUntil": past, "token": 1e300},
			"text tick":        {"lockUntil": past, "lastTick": "noon"},
		} {
			d["_id"] = name
			f.plant(d)
			before := f.stored(name)
			_, inspectErr := f.Inspect(f.ctx, name)
			for _, err := range []error{inspectErr, send(newClaim(name)).Err, send(withTick(newClaim(name), time.Now().Truncate(time.Second))).Err} {
				if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%q is not a lock", name)) {
					f.Errorf("%s: got error %v", name, err)
				}
			}
			if after := f.stored(name); !bytes.Equal(before, after) {
				f.Errorf("%v became %v", before, after)
			}
		}
	})
}

func TestDollarNamesStayText(t *testing.T) {
	t.Parallel()
	f := standalone(t)
	var claims []shedlock.Claim
	var extensions []shedlock.Extension
	for i, name := range []string{"$name", "$lockedBy", "$$NOW", "$$ROOT", "$", "$_id", "plain"} {
		c := newClaim(name)
		c.For += time.Duration(i) * time.Hour
		claims, extensions = append(claims, c), append(extensions, shedlock.Extension{Grant: grantOf(c), For: c.For + long})
	}
	// The names are new in the first round, and known in the second.
	for range 2 {
		_, err := f.AcquireBatch(f.ctx, claims)
		must(t, err)
		results, err := f.ExtendBatch(f.ctx, extensions)
		must(t, errors.Join(append(results, err)...))
		for _, e := range extensions {
			if r := f.inspect(e.Name); r.Owner != e.Owner || (e.For-r.Left).Abs() > long/2 {
				t.Fatalf("extension %+v shows as %+v", e, r)
			}
			f.release(e.Grant)
		}
	}

	f.plant(bson.M{"_id": "java", "lockUntil": time.Now().Add(long), "lockedBy": javaHost})
	if err := f.Unlock(f.ctx, shedlock.Record{Name: "java", Owner: "$lockedBy"}, false); !errors.Is(err, shedlock.ErrHeld) {
		t.Fatalf("unlocking as owner $lockedBy: %v", err)
	}
}

func TestListPages(t *testing.T) {
	t.Parallel()
	f := standalone(t)
	documents := []any{bson.M{"_id": bson.NewObjectID()}, bson.M{"_id": "job-1000 odd", "lockUntil": "soon"}, bson.M{"_id": "other", "lockUntil": time.Now()}}
	var want []string
	for i := range 2500 {
		want = append(want, fmt.Sprintf("job-%04d", i))
		documents = append(documents, bson.M{"_id": want[i], "lockUntil": time.Now(), "lockedBy": javaHost})
	}
	f.plant(documents...)
	var got []string
	err := f.List(f.ctx, "job-", func(page []shedlock.Record) error {
		if len(page) > 1000 {
			t.Errorf("a page has %d records", len(page))
		}
		for _, r := range page {
			got = append(got, r.Name)
		}
		return nil
	})
	if !slices.Equal(got, want) || err == nil || !strings.Contains(err.Error(), "job-1000 odd") {
		t.Fatalf("listed %d of %d locks, with error %v", len(got), len(want), err)
	}
}
