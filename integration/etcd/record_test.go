package etcd_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/shedlock-go/shedlock"
	"github.com/shedlock-go/shedlock/etcd"
	"github.com/shedlock-go/shedlock/integration/servers"
)

const javaValue = "ADDED:2026-01-02T03:04:05.000Z@java-host"

func TestRecords(t *testing.T) {
	t.Parallel()
	runAll(t, versions, map[string]serverTest{
		"Java":            testJava,
		"StaleJavaHolder": testStaleJavaHolder,
		"Foreign":         testForeignRecords,
		"Compacted":       testAbandonAfterCompaction,
		"Namespace":       testNamespace,
	})
}

// javaLock does what Java's EtcdLockProvider does to take a lock.
func javaLock(t *testing.T, c *clientv3.Client, name string, seconds int64) (clientv3.LeaseID, bool) {
	t.Helper()
	lease, err := c.Grant(t.Context(), seconds)
	ok(t, err)
	reply, err := c.Txn(t.Context()).If(clientv3.Compare(clientv3.Version(lockKey(name)), "=", 0)).
		Then(clientv3.OpPut(lockKey(name), javaValue, clientv3.WithLease(lease.ID))).Commit()
	ok(t, err)
	return lease.ID, reply.Succeeded
}

func put(t *testing.T, c *clientv3.Client, key, value string, options ...clientv3.OpOption) {
	t.Helper()
	_, err := c.Put(t.Context(), key, value, options...)
	ok(t, err)
}

func get(t *testing.T, c *clientv3.Client, key string) string {
	t.Helper()
	reply, err := c.Get(t.Context(), key)
	ok(t, err)
	if len(reply.Kvs) == 0 {
		return "<none>"
	}
	return string(reply.Kvs[0].Value)
}

func testJava(t *testing.T, s *servers.Server) {
	p, java, name := open(t, s.URL), dial(t, s.URL), unique()
	first := take(t, p, ticked(name, 1))
	if value := get(t, java, lockKey(name)); !regexp.MustCompile(`^ADDED:\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z@` + first.Owner + `$`).MatchString(value) {
		t.Fatalf("our value is %q", value)
	}
	if _, won := javaLock(t, java, name, 60); won {
		t.Fatal("Java took our lock")
	}
	release(t, p, first)

	lease, won := javaLock(t, java, name, 1200)
	if !won {
		t.Fatal("Java was refused a free lock")
	}
	expect(t, p, ticked(name, 2), shedlock.Held)
	is(t, p.Release(t.Context(), shedlock.Release{Grant: first, Abandon: true}), shedlock.ErrLost)
	wantLeft(t, p, name, long)
	seen := inspect(t, p, name)
	if seen.Owner != "java-host" || !seen.Since.Equal(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)) {
		t.Fatalf("Java's lock shows as %+v", seen)
	}
	_, err := java.Revoke(t.Context(), lease)
	ok(t, err)

	// The same host takes it again, and this time lets it expire.
	javaLock(t, java, name, 2)
	if err := p.Unlock(t.Context(), seen, false); inspect(t, p, name).Held || err != nil {
		is(t, err, shedlock.ErrHeld)
	}
	eventually(t, "Java's lock expires", func() bool { return !inspect(t, p, name).Held })
	expect(t, p, ticked(name, 1), shedlock.TickDone)
	if next := take(t, p, ticked(name, 2)); next.Token <= first.Token {
		t.Fatalf("token %d follows %d", next.Token, first.Token)
	}
}

// Java's unlock with a hold overwrites the key, whoever holds it by then.
func testStaleJavaHolder(t *testing.T, s *servers.Server) {
	p, java := open(t, s.URL), dial(t, s.URL)
	g := take(t, p, claim(unique(), long))
	lease, err := java.Grant(t.Context(), 60)
	ok(t, err)
	put(t, java, lockKey(g.Name), javaValue, clientv3.WithLease(lease.ID))
	is(t, p.Extend(t.Context(), shedlock.Extension{Grant: g, For: long}), shedlock.ErrLost)
	is(t, p.Release(t.Context(), shedlock.Release{Grant: g}), shedlock.ErrLost)
	wantLeft(t, p, g.Name, time.Minute)
}

func testForeignRecords(t *testing.T, s *servers.Server) {
	client := dial(t, s.URL)
	for _, key := range []func(string) string{lockKey, tickKey} {
		// These sort before and after every tick.
		for _, value := range []string{"", "zzz"} {
			p, name := open(t, s.URL), unique()
			put(t, client, key(name), value)
			answers, err := p.AcquireBatch(t.Context(), []shedlock.Claim{ticked(name, 1), ticked(unique(), 1)})
			ok(t, err)
			mentions(t, answers[0].Err, key(name))
			if answers[1].Verdict != shedlock.Granted {
				t.Fatalf("a good claim beside it got %+v", answers[1])
			}
			_, err = p.Inspect(t.Context(), name)
			mentions(t, err, key(name))
			take(t, p, claim(name+"-good", time.Minute))
			var listed []shedlock.Record
			err = p.List(t.Context(), name, func(page []shedlock.Record) error {
				listed = append(listed, page...)
				return nil
			})
			if mentions(t, err, key(name)); len(listed) != 1 || listed[0].Name != name+"-good" {
				t.Fatalf("before its error, the listing has %+v", listed)
			}
			got := []string{get(t, client, lockKey(name)), get(t, client, tickKey(name))}
			if get(t, client, key(name)) != value || !slices.Contains(got, "<none>") {
				t.Fatalf("%q in %s became %q", value, key(name), got)
			}
			_, err = client.Delete(t.Context(), key(name))
			ok(t, err)
		}
	}
}

func testAbandonAfterCompaction(t *testing.T, shared *servers.Server) {
	s := servers.Private(t, shared.Store)
	p := open(t, s.URL)
	release(t, p, take(t, p, ticked("job", 1)))
	g := take(t, p, ticked("job", 5))
	_, err := dial(t, s.URL).Compact(t.Context(), g.Token, clientv3.WithCompactPhysical())
	ok(t, err)
	ok(t, p.Release(t.Context(), shedlock.Release{Grant: g, Abandon: true}))
	expect(t, p, ticked("job", 1), shedlock.TickDone)
	take(t, p, ticked("job", 5))
}

func testNamespace(t *testing.T, s *servers.Server) {
	space := "shedlock-test/" + unique() + "/"
	plain, client := dial(t, s.URL), dialInto(t, s.URL, space)
	p, err := etcd.New(client, etcd.WithEnv("billing"))
	ok(t, err)
	takeBatch(t, p, []shedlock.Claim{ticked("a", 1), ticked("b", 1)})
	takeBatch(t, p, []shedlock.Claim{ticked("c", 1), ticked("d", 1)})
	if names := list(t, p, ""); !slices.Equal(names, []string{"a held 1", "b held 1", "c held 1", "d held 1"}) || get(t, plain, space+"shedlock:billing:d") == "<none>" {
		t.Fatalf("the namespace has %q", names)
	}
	ok(t, p.Close())
	if get(t, client, "shedlock:billing:a") == "<none>" {
		t.Fatal("Close ended a lock")
	}
}

// list describes each record by its name, its state and the second of its tick.
func list(t *testing.T, p shedlock.Provider, prefix string) (lines []string) {
	t.Helper()
	for r, err := range executor(p).List(t.Context(), prefix) {
		ok(t, err)
		line := r.Name
		if r.Held && r.Left > 0 {
			line += " held"
		}
		if !r.LastTick.IsZero() {
			line += fmt.Sprint(" ", r.LastTick.Unix()%10)
		}
		lines = append(lines, line)
	}
	return lines
}

// Locks and ticks are paged apart, and their pages end at different names.
func TestListPages(t *testing.T) {
	t.Parallel()
	s := servers.Shared(t, servers.Etcd34)
	client, env := dial(t, s.URL), unique()
	lease, err := client.Grant(t.Context(), 600)
	ok(t, err)
	var ops []clientv3.Op
	var want []string
	for i := range 8000 {
		name := fmt.Sprintf("%04d", i)
		line := name
		if i%3 != 0 {
			ops, line = append(ops, clientv3.OpPut("shedlock:"+env+":"+name, javaValue, clientv3.WithLease(lease.ID))), line+" held"
		}
		if i%3 == 0 || i%5 != 0 {
			ops, line = append(ops, clientv3.OpPut("shedlock-tick:"+env+":"+name, "2026-01-02T03:04:05.000Z@")), line+" 5"
		}
		want = append(want, line)
	}
	for part := range slices.Chunk(ops, 128) {
		_, err := client.Txn(t.Context()).Then(part...).Commit()
		ok(t, err)
	}
	p, err := etcd.New(client, etcd.WithEnv(env))
	ok(t, err)
	if got := list(t, p, ""); !slices.Equal(got, want) {
		t.Fatalf("listed %d records, want %d in order", len(got), len(want))
	}
	if got := list(t, p, "799"); !slices.Equal(got, want[7990:]) {
		t.Fatalf("a prefix lists %q", got)
	}
}
